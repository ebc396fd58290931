"""However a loop or a program ends, it ends promptly and leaves nothing."""

import gc
import os
import random
import signal
import time

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from tests.leaks import nothing_left
from tests.processes import eventually, is_gone, running

# Far below the ten minutes for which the workers would sleep, and far above a busy machine's lag.
# benchmarks/worker_exit.py measures the real times.
PROMPT_SECONDS = 20

STUCK = """
    import ctypes, sys, time
    import numpy as np
    import feedline.dataset as ds

    def work(x):
        if x > 0:
            # In a process, hold the GIL as stuck native code would.
            ctypes.PyDLL(None).sleep(600) if place == "processes" else time.sleep(600)
        return np.zeros(1 << 18)

    place, ending = sys.argv[1:]
    data = ds.NumpySlicesDataset(np.arange(99), ["x"], shuffle=False).map(
        work,
        num_parallel_workers=2 if place in ("threads", "processes") else 1,
        python_multiprocessing=place == "processes",
    )
    rows = (data.prefetch() if place == "prefetch" else data).create_tuple_iterator()
    for row in rows:
        print("reading", flush=True)
        if ending == "raise":
            raise KeyError("the step failed")
        if ending == "break":
            break
"""


def workers_of(process):
    assert process.stdout.readline() == "reading\n"
    return [child.pid for child in psutil.Process(process.pid).children(recursive=True)]


def test_workers_go_with_a_killed_parent(tmp_path):
    with running(tmp_path, STUCK, "processes", "carry on") as process:
        workers = workers_of(process)
        process.kill()
        assert len(workers) == 2
        eventually(lambda: all(map(is_gone, workers)), PROMPT_SECONDS)


@pytest.mark.parametrize("place", ["inline", "threads", "processes", "prefetch"])
def test_ctrl_c_while_waiting_gives_one_traceback(tmp_path, place):
    with running(tmp_path, STUCK, place, "carry on") as process:
        workers = workers_of(process)
        time.sleep(random.uniform(0, 0.1))
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=PROMPT_SECONDS)
    assert process.returncode == -signal.SIGINT
    assert errors.count("Traceback") == 1 and errors.endswith("KeyboardInterrupt\n")
    assert all(map(is_gone, workers))


@pytest.mark.parametrize(
    ("place", "ending"), [("processes", "break"), ("threads", "raise"), ("prefetch", "break")]
)
def test_a_program_exits_with_a_live_iterator_and_stuck_workers(tmp_path, place, ending):
    with running(tmp_path, STUCK, place, ending) as process:
        assert process.stdout.readline() == "reading\n"
        # Workers share these pipes, so their end also shows that no worker is left.
        _, errors = process.communicate(timeout=PROMPT_SECONDS)
    if ending == "break":
        assert (process.returncode, errors) == (0, "")
    else:
        assert errors.count("Traceback") == 1 and errors.endswith("'the step failed'\n")


@pytest.mark.parametrize("processes", [False, True])
def test_ctrl_c_at_any_moment_can_be_caught_and_loses_no_row(tmp_path, processes):
    script = """
        import random, signal, sys, threading, time
        import numpy as np, psutil
        import feedline.dataset as ds

        def interrupt(*_):
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        ds.config.set_multiprocessing_start_method("fork")
        data = ds.NumpySlicesDataset(np.arange(100_000), ["x"], shuffle=False)
        data = data.map(abs, num_parallel_workers=2, python_multiprocessing=sys.argv[1] == "True")
        rows = data.batch(10).create_tuple_iterator(output_numpy=True)
        next(rows)
        for _ in range(25):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(0.001, 0.03))
                while True:
                    list(rows)
            except KeyboardInterrupt:
                pass
            # What comes next is what the state says: the iterator has not lost its place.
            twin = data.batch(10).create_tuple_iterator(output_numpy=True)
            twin.load_state_dict(rows.state_dict())
            assert np.array_equal(next(rows, 0), next(twin, 0))
        rows.release(), twin.release()
        while threading.active_count() > 1 or psutil.Process().children():
            time.sleep(0.01)
    """
    with running(tmp_path, script, processes) as process:
        _, errors = process.communicate(timeout=100)
    assert process.returncode == 0, errors


def numbers():
    return ds.NumpySlicesDataset(np.arange(1000), ["x"], shuffle=False)


def test_a_thousand_abandoned_iterators_leave_nothing():
    data = numbers().map(abs, num_parallel_workers=2).prefetch()

    def abandon(count):
        for _ in range(count):
            for _ in data:
                break
        gc.collect()
        return len(gc.get_objects())

    with nothing_left():
        before = abandon(10)
        # The registry of iterators keeps up to 1,000 dead references, and nothing else stays.
        assert abandon(1000) - before < 1500


def test_abandoned_process_workers_go_at_once_without_the_collector():
    ds.config.set_multiprocessing_start_method("fork")
    data = numbers().map(abs, num_parallel_workers=2, python_multiprocessing=True)
    gc.disable()
    try:
        with nothing_left():
            for _ in range(10):
                next(iter(data))
    finally:
        gc.enable()
