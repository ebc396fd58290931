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
    import ctypes, signal, sys, time
    import numpy as np
    import feedline.dataset as ds

    def work(x):
        if x > 0:
            # In a process, hold the GIL as stuck native code would.
            ctypes.PyDLL(None).sleep(600) if place == "processes" else time.sleep(600)
        return np.zeros(1 << 18)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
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


@pytest.mark.parametrize(("place", "presses"), [("threads", 80), ("prefetch", 80), ("fork", 20)])
def test_ctrl_c_at_any_moment_leaves_no_worker_and_keeps_the_place(tmp_path, place, presses):
    script = """
        import random, signal, sys, threading, time
        import numpy as np, psutil
        import feedline.dataset as ds

        def press(*_):
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)

        def read():  # A function, since Python 3.13.0 leaves a loop's jump outside its `try`.
            global seen
            # Python itself discards an interrupt that lands in a finalizer.
            while not pressed:
                seen = next(rows)[0][0] >> 13

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, press)
        place, presses = sys.argv[1], int(sys.argv[2])
        ds.config.set_multiprocessing_start_method("fork")
        ds.config.set_memory_budget(2**20)  # Small blocks keep the engine busy.
        data = ds.NumpySlicesDataset(np.arange(2**18).reshape(32, -1), ["x"], shuffle=False)
        data = data.map(abs, num_parallel_workers=2, python_multiprocessing=place == "fork")
        data = data.repeat().prefetch() if place == "prefetch" else data.repeat()
        rows = data.create_tuple_iterator(output_numpy=True)
        seen = next(rows)[0][0] >> 13
        for _ in range(presses):
            pressed, longest = [], 0.03 if place == "fork" else 0.003
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(0.0001, longest))
                read()
            except KeyboardInterrupt:
                pass
            # The row that was on its way into `seen` has been delivered.
            before, seen = seen, next(rows)[0][0] >> 13
            assert (seen - before) % 32 in (1, 2)
        rows.release()
        while threading.active_count() > 1 or psutil.Process().children():
            time.sleep(0.01)
    """
    with running(tmp_path, script, place, presses) as process:
        _, errors = process.communicate(timeout=60)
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
