import gc
import importlib.util
import os
import random
import signal
import sys
import threading
import time
import traceback
from contextlib import closing

import numpy as np
import psutil
import pytest

from feedline.engine.runtime.workers.base import Resident
from feedline.engine.runtime.workers.processes.pool import ProcessExecutor
from feedline.schema import PipelineError
from tests.processes import eventually, first_time, is_gone


class Function(Resident):
    name = "the stage"

    def __init__(self, function):
        self.function = function


class Call:
    name = "the stage"
    rows = "rows 3-5"

    def __init__(self, function, *arguments):
        self.resident = function if isinstance(function, Resident) else Function(function)
        self.arguments = arguments

    def __call__(self):
        return self.resident.function(*self.arguments)


def run(pool, function, *arguments):
    return pool.submit(Call(function, *arguments)).result(60)


@pytest.fixture(scope="module")
def pool():
    with closing(ProcessExecutor(2, "spawn")) as executor:
        yield executor


@pytest.fixture
def forked():
    with closing(ProcessExecutor(1, "fork")) as executor:
        yield executor


def on_both(pool, folder, function):
    """Each worker's answer: neither job can end before the other has begun."""

    def meet(ours, theirs):
        (folder / ours).touch()
        while not (folder / theirs).exists():
            time.sleep(0.005)
        return function()

    resident = Function(meet)
    futures = [pool.submit(Call(resident, *names)) for names in ("ab", "ba")]
    return [future.result(60) for future in futures]


@pytest.mark.parametrize("size", [0, 10, 3_000, 50_000, 1_000_000])
def test_arrays_travel_both_ways_and_arrive_writable(pool, size):
    array = np.arange(size, dtype=np.float64)
    doubled, strided, text = run(pool, lambda x, y: (x * 2, y[::3], b"a\0"), array, array[::2])
    assert np.array_equal(doubled, array * 2) and np.array_equal(strided, array[::6])
    assert doubled.flags.writeable and doubled.flags.aligned and text == b"a\0"


def test_more_jobs_than_the_queue_holds(pool):
    total = Function(np.sum)
    futures = [pool.submit(Call(total, np.full(3_500, i))) for i in range(200)]
    assert [future.result(60) for future in futures] == [3_500 * i for i in range(200)]


def test_kept_results_hold_no_descriptors(pool):
    ones = Function(np.ones)
    run(pool, ones, 1)
    before = psutil.Process().num_fds()
    kept = [run(pool, ones, 200_000) for _ in range(20)]
    assert psutil.Process().num_fds() <= before
    assert all(array.sum() == 200_000 for array in kept)


def test_a_resident_is_pickled_once_and_loaded_once_by_each_worker(pool):
    pickled = []

    class Counter:
        calls = 0

        def __reduce__(self):
            pickled.append(1)
            return Counter, ()

        def __call__(self):
            self.calls += 1
            return os.getpid(), self.calls

    counter = Function(Counter())
    answers = [run(pool, counter) for _ in range(20)]
    assert len(set(answers)) == 20
    assert len(pickled) == 1


def test_workers_forget_a_resident_that_has_died(pool, tmp_path):
    class Witness:
        def __call__(self):
            self.used = True

        def __del__(self):
            if hasattr(self, "used"):
                (tmp_path / "freed").touch()

    resident = Function(Witness())
    run(pool, resident)
    assert not (tmp_path / "freed").exists()
    del resident
    gc.collect()
    eventually((tmp_path / "freed").exists)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's accounting")
def test_a_large_array_in_a_closure_is_shared(pool, tmp_path):
    def anonymous():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) << 10 for line in status if "RssAnon" in line)

    table = np.ones((2, 4_000_000))[:, ::2]
    (tmp_path / "before").mkdir()
    before = max(on_both(pool, tmp_path / "before", anonymous))
    for total, after in on_both(pool, tmp_path, lambda: (table.sum(), anonymous())):
        assert total == table.size
        assert after - before < table.nbytes / 4


def test_a_mapped_array_is_mapped_again_not_copied(pool, tmp_path):
    writable = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.int64, (100, 10))
    writable[:] = np.arange(1000).reshape(100, 10)
    view = np.load(tmp_path / "a.npy", mmap_mode="r")[90:10:-3, 2:]
    read = Function(lambda: np.array(view))
    assert np.array_equal(run(pool, read), view)
    writable += 1
    assert np.array_equal(run(pool, read), view)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a replaced file")
def test_a_mapped_array_whose_file_was_replaced_keeps_its_values(pool, tmp_path):
    np.save(tmp_path / "old.npy", np.ones(1000))
    np.save(tmp_path / "new.npy", np.zeros(1000))
    mapped = np.load(tmp_path / "old.npy", mmap_mode="r")
    (tmp_path / "new.npy").replace(tmp_path / "old.npy")
    assert run(pool, Function(lambda: float(mapped.sum()))) == 1000


def test_a_module_that_was_loaded_by_its_path_is_found(pool, tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("def answer():\n    return 42\n")
    spec = importlib.util.spec_from_file_location("far_plugin", tmp_path / "plugin.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "far_plugin", module)
    spec.loader.exec_module(module)
    assert run(pool, module.answer) == 42


def test_workers_have_our_path_and_folder_and_one_native_thread(pool):
    def look():
        np.ones((300, 300)) @ np.ones((300, 300))
        import threadpoolctl

        return os.getcwd(), {library["num_threads"] for library in threadpoolctl.threadpool_info()}

    folder, threads = run(pool, look)
    assert folder == os.getcwd() and threads <= {1}


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_global_generators_differ_between_workers(pool, start_method, tmp_path):
    bound_numpy, bound_python = np.random.random, random.random

    def draw():
        return np.random.random(), bound_numpy(), random.random(), bound_python()

    np.random.seed(0)
    with closing(ProcessExecutor(2, "fork")) as forked:
        first, second = on_both(pool if start_method == "spawn" else forked, tmp_path, draw)
    assert len({*first, *second}) == 8


def test_workers_agree_on_the_hash_of_text(pool, tmp_path):
    first, second = on_both(pool, tmp_path, lambda: hash("feature"))
    assert first == second


def test_an_exception_arrives_with_its_traceback(pool):
    def divide():
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        run(pool, divide)
    assert "in divide\n    return 1 / 0" in "".join(traceback.format_exception(caught.value))


def test_what_cannot_be_pickled_is_named(pool):
    lock = threading.Lock()
    with pytest.raises(PipelineError, match=r"variable 'lock' of .*<lambda>, a _thread.lock") as e:
        run(pool, lambda: lock.locked())
    assert e.value.stage == "the stage"
    assert "threads" in str(e.value) and 'start_method("fork")' in str(e.value)
    with pytest.raises(PipelineError, match="rows 3-5 cannot be sent to a worker"):
        run(pool, repr, lock)
    with pytest.raises(PipelineError, match="result for rows 3-5 cannot be sent back"):
        run(pool, lambda: threading.Lock())


def test_what_cannot_be_unpickled_is_an_error_for_that_job_alone(pool):
    class Bomb:
        def __reduce__(self):
            return int, ("not a number",)

    bomb = Bomb()
    with pytest.raises(PipelineError, match=r"cannot unpickle.*not a number"):
        run(pool, lambda: bomb)
    with pytest.raises(ValueError, match="not a number"):
        run(pool, Bomb)
    assert run(pool, abs, -1) == 1


def test_forked_workers_inherit_old_and_new_residents(forked):
    for value in (1, 2):
        lock = threading.Lock()
        assert run(forked, lambda lock=lock, value=value: (lock.locked(), value)) == (False, value)


def test_a_future_runs_only_when_its_job_does_and_a_cancelled_one_never(forked, tmp_path):
    def hold(name):
        (tmp_path / name).touch()
        while not (tmp_path / "go").exists():
            time.sleep(0.005)

    resident = Function(hold)
    first, second, third = (forked.submit(Call(resident, name)) for name in "abc")
    eventually(first.running)
    assert not second.running() and second.cancel()
    (tmp_path / "go").touch()
    third.result(60)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c", "go"]


def test_workers_go_on_while_the_parent_holds_the_gil(forked, tmp_path):
    import ctypes

    touch = Function(lambda i: time.sleep(0.01) or (tmp_path / str(i)).touch())
    run(forked, touch, 0)
    futures = [forked.submit(Call(touch, i)) for i in range(1, 4)]
    libc = ctypes.PyDLL(None)  # Calls through it keep the GIL.
    wait_for_last = (
        f"for i in $(seq 3000); do [ -e '{tmp_path}/3' ] && exit; sleep .01; done; false"
    )
    assert libc.system(wait_for_last.encode()) == 0
    assert not any(future.exception(60) for future in futures)


@pytest.mark.parametrize("die", [lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: os._exit(0)])
def test_a_dead_workers_job_is_redone_with_one_warning(forked, tmp_path, die):
    fragile = Function(lambda i: die() if i == 2 and first_time(tmp_path / "died") else i)
    with pytest.warns(RuntimeWarning, match="the stage.*rows 3-5") as warned:
        futures = [forked.submit(Call(fragile, i)) for i in range(10)]
        assert [future.result(60) for future in futures] == list(range(10))
    assert len([w for w in warned if w.category is RuntimeWarning]) == 1


def test_an_idle_worker_is_replaced(forked):
    pid = run(forked, os.getpid)
    with pytest.warns(RuntimeWarning, match="SIGTERM"):
        os.kill(pid, signal.SIGTERM)
        eventually(lambda: not psutil.pid_exists(pid))
        assert run(forked, os.getpid) != pid


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_three_deaths_fail_one_job_and_not_the_pool(forked):
    with pytest.raises(PipelineError, match=r"the stage: 3 workers died on rows 3-5.*SIGKILL"):
        run(forked, lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert run(forked, abs, -1) == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_workers_that_cannot_start_are_an_error(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with closing(ProcessExecutor(1, "spawn")) as executor:
        future = executor.submit(Call(abs, -1))
        future.exception(60)
    monkeypatch.undo()
    with pytest.raises(PipelineError, match=r"keep dying.*status 1"):
        future.result(0)


def test_close_kills_busy_workers_and_what_they_started(tmp_path):
    def spawn_and_hang():
        pid = os.posix_spawnp("sleep", ["sleep", "600"], os.environ)
        (tmp_path / "part").write_text(f"{os.getpid()} {pid}")
        (tmp_path / "part").rename(tmp_path / "pids")
        time.sleep(600)

    gc.collect()
    descriptors = psutil.Process().num_fds()
    executor = ProcessExecutor(1, "fork")
    futures = [executor.submit(Call(spawn_and_hang)) for _ in range(10)]
    eventually((tmp_path / "pids").exists)
    executor.close()
    executor.close()
    eventually(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "pids").read_text().split()))
    assert all("released" in str(future.exception(60)) for future in futures)
    eventually(lambda: psutil.Process().num_fds() <= descriptors)
    with pytest.raises(RuntimeError, match="released"):
        executor.submit(Call(abs, 1))


def test_an_unknown_start_method_is_refused():
    with pytest.raises(ValueError, match="start_method"):
        ProcessExecutor(1, "clone")
