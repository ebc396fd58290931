import importlib
import os
import signal
import time

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from feedline.engine.runtime.workers.processes import idle
from tests.leaks import nothing_left
from tests.processes import eventually, is_gone, output_of

pytestmark = pytest.mark.filterwarnings("error")


def mapped(function=lambda x: os.getpid()):
    rows = ds.NumpySlicesDataset({"x": np.arange(8)}, shuffle=False)
    return rows.map(function, num_parallel_workers=2, python_multiprocessing=True)


def values(data):
    return {int(x) for (x,) in data}


def workers():
    return {child.pid for child in psutil.Process().children()}


def test_the_next_loop_has_the_same_workers_and_new_functions_and_they_go_with_the_dataset():
    scale, others = [1], workers()
    with nothing_left():
        data = mapped(lambda x: x * scale[0])
        assert max(values(data)) == 7
        waiting, scale[0] = workers() - others, 10
        assert max(values(data)) == max(values(data())) == 70
        assert len(waiting) == 2 and workers() - others == waiting
        del data
        assert all(map(is_gone, waiting))


def test_a_break_and_the_end_of_an_iterator_leave_nothing():
    data = mapped()
    with nothing_left():
        values(data)
        for _ in data:
            break
    with nothing_left():
        values(data.create_tuple_iterator(num_epochs=1))


def test_the_arrays_of_earlier_loops_do_not_pile_up_in_a_worker():
    def shared_arrays(x):
        cycle[0][0] = 1
        maps = psutil.Process().memory_maps(grouped=False)
        return sum("memfd:" in mapping.path and mapping.size > 2**24 for mapping in maps)

    cycle = [np.zeros(17 << 20, np.uint8)]
    cycle.append(cycle)
    data = mapped(shared_arrays)
    assert [values(data) for _ in range(3)] == [{1}] * 3


def test_workers_wait_only_so_long(monkeypatch):
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0.05)
    data = mapped()
    with nothing_left():
        first = values(data)
    assert first.isdisjoint(values(data))


def test_an_idle_workers_death_is_no_failure():
    data = mapped()
    with nothing_left():
        os.kill(min(values(data)), signal.SIGKILL)
    assert values(data)


def test_a_loop_that_ends_while_user_code_runs_leaves_nothing(tmp_path):
    def stuck_after_the_first(x):
        if x:
            (tmp_path / "running").touch()
            time.sleep(60)
        return x

    data = mapped(stuck_after_the_first).prefetch(4).filter(lambda x: True).take(1)
    with nothing_left():
        for _ in data:
            eventually((tmp_path / "running").exists)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_do_not_wait():
    ds.config.set_multiprocessing_start_method("fork")
    data = mapped()
    with nothing_left():
        values(data)


def test_a_changed_variable_or_a_reloaded_module_is_seen(tmp_path, monkeypatch):
    source = "import os\ndef value(x): return {} + int(os.environ['ADDED'])"
    (tmp_path / "edited.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("ADDED", "0")
    module = importlib.import_module("edited")
    data = mapped(lambda x: module.value(x))
    assert values(data) == {1}
    monkeypatch.setenv("ADDED", "5")
    assert values(data) == {6}
    (tmp_path / "edited.py").write_text(source.format(100))
    importlib.reload(module)
    assert values(data) == {105}


def test_a_fork_starts_workers_of_its_own_and_the_program_ends_without_any(tmp_path):
    script = """
        import os, warnings
        import feedline.dataset as ds

        warnings.simplefilter("ignore", DeprecationWarning)
        rows = ds.NumpySlicesDataset({"x": range(8)})
        data = rows.map(lambda x: os.getpid(), num_parallel_workers=2, python_multiprocessing=True)
        first = {int(x) for (x,) in data}
        if not (child := os.fork()):
            os._exit(len(first & {int(x) for (x,) in data}))
        assert os.waitpid(child, 0)[1] == 0
        assert len(first | {int(x) for (x,) in data}) <= 2
        print(*first)
    """
    pids = list(map(int, output_of(tmp_path, script).split()))
    eventually(lambda: all(map(is_gone, pids)), 5)
