"""User code that raises, and workers that die or stick."""

import os
import signal
import threading
import time
import traceback

import numpy as np
import psutil
import pytest

import feedline.dataset as ds
from feedline.engine.runtime import watch
from tests.leaks import nothing_left
from tests.processes import eventually, first_time

INLINE = {}
THREADS = {"num_parallel_workers": 2}
PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}
everywhere = pytest.mark.parametrize(
    "workers", [INLINE, THREADS, PROCESSES], ids=["inline", "threads", "processes"]
)


@pytest.fixture(autouse=True)
def _quick_start():
    ds.config.set_multiprocessing_start_method("fork")
    with nothing_left():
        yield


def numbers(count=100):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)


def start(data):
    return data.create_tuple_iterator(num_epochs=1, output_numpy=True)


def until_error(rows):
    seen = []
    with pytest.raises(ds.PipelineError) as caught:
        for (x,) in rows:
            seen.append(x.tolist())
    return seen, caught.value


@everywhere
@pytest.mark.parametrize("kind", [ValueError, StopIteration])
def test_an_error_comes_after_the_good_rows_and_comes_again(workers, kind):
    def fragile(x):
        if x == 37:
            raise kind("no good")
        return x

    rows = start(numbers().map(fragile, **workers))
    seen, error = until_error(rows)
    assert seen == list(range(37))
    assert "fragile" in error.stage and error.record == 37 and type(error.__cause__) is kind
    assert 'raise kind("no good")' in "".join(traceback.format_exception(error))
    with pytest.raises(ds.PipelineError, match="row 37"):
        next(rows)


@everywhere
def test_a_batch_with_a_failed_row_is_not_delivered(workers):
    seen, error = until_error(
        start(numbers().map(lambda x: x + 0 // int(x - 37), **workers).batch(8))
    )
    assert seen == np.arange(32).reshape(4, 8).tolist() and error.record == 37


@everywhere
def test_a_source_or_predicate_that_raises_names_its_row(workers):
    class Items:
        def __len__(self):
            return 100

        def __getitem__(self, index):
            return (index + 0 // (index - 37),)

    source = ds.GeneratorDataset(
        Items(), ["x"], shuffle=False, **{"python_multiprocessing": False, **workers}
    )
    for data in (source, numbers().filter(lambda x: 1 // int(x - 37) < 9, **workers)):
        seen, error = until_error(start(data))
        assert seen == list(range(37)) and error.record == 37
        assert isinstance(error.__cause__, ZeroDivisionError)


@everywhere
def test_sys_exit_in_user_code_ends_the_program_wherever_it_runs(workers):
    def leave(x):
        raise SystemExit(3)

    with pytest.raises(SystemExit, match="3"):
        next(start(numbers().map(leave, **workers)))


@pytest.mark.parametrize("start_method", ["spawn", "fork"])
def test_a_killed_worker_is_replaced_with_one_warning(tmp_path, start_method):
    def fragile(x):
        if x == 37 and first_time(tmp_path / "died"):
            os.kill(os.getpid(), signal.SIGKILL)
        return x + ds.rng().random()

    ds.config.set_seed(1)
    ds.config.set_multiprocessing_start_method(start_method)
    with pytest.warns(RuntimeWarning, match="fragile.*SIGKILL") as warned:
        found = list(start(numbers().map(fragile, **PROCESSES).batch(10)))
    assert sum(warning.category is RuntimeWarning for warning in warned) == 1
    assert np.array_equal(found, list(start(numbers().map(fragile).batch(10))))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_workers_killed_from_outside_at_any_point_change_nothing():
    data = numbers(300).map(
        lambda x: (np.full(20_000, x), os.getpid()), "x", ["x", "pid"], **PROCESSES
    )
    killed, seen = set(), []
    for x, pid in start(data):
        seen.append(int(x[-1]))
        if len(seen) in (1, 100) and int(pid) not in killed:
            killed.add(int(pid))
            os.kill(pid, signal.SIGKILL)
    assert seen == list(range(300))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_three_deaths_name_the_stage_rows_and_signal_even_under_skip_errors():
    def deadly(x):
        if x == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    seen, error = until_error(start(numbers().map(deadly, **PROCESSES).skip_errors()))
    assert not seen and "deadly" in error.stage
    assert "3 workers died on row 0" in str(error) and "SIGKILL" in str(error)


@pytest.mark.parametrize(
    "place",
    [
        lambda data, function: data.map(function, **THREADS),
        lambda data, function: data.map(function, **PROCESSES),
        lambda data, function: data.map(function).prefetch(),
        lambda data, function: data.map(function).prefetch().take(50),
    ],
    ids=["threads", "processes", "prefetch", "indexed prefetch"],
)
def test_a_stuck_worker_gives_a_warning_and_then_an_error(place):
    over = threading.Event()

    def sticky(x):
        over.wait()
        return x

    ds.config.set_worker_timeout(0.3)
    try:
        with pytest.warns(RuntimeWarning, match="sticky.*may be stuck"):
            _, error = until_error(start(place(numbers(), sticky)))
    finally:
        over.set()
    assert "sticky" in error.stage and "timeout of 0.3 s" in str(error)


def test_workers_that_freeze_between_tasks_time_out_too(monkeypatch):
    data = numbers(5).map(abs, **PROCESSES)
    others = set(psutil.Process().children())
    ds.config.set_worker_timeout(1)
    rows = data.create_tuple_iterator(output_numpy=True)
    list(rows)
    for worker in set(psutil.Process().children()) - others:
        worker.suspend()
        eventually(lambda worker=worker: worker.status() == psutil.STATUS_STOPPED)
    monkeypatch.setattr(watch, "_START_SECONDS", 0)
    with pytest.warns(RuntimeWarning, match="may be stuck"):
        _, error = until_error(rows)
    assert "waiting for a free worker" in str(error)


def test_the_timeout_does_not_count_the_consumers_time():
    ds.config.set_worker_timeout(1)
    rows = start(numbers(20).map(lambda x: time.sleep(0.01) or x, **THREADS))
    next(rows), next(rows)
    time.sleep(1.1)
    assert len(list(rows)) == 18


def test_releasing_from_another_thread_ends_a_wait(tmp_path):
    def sticky(x):
        (tmp_path / "stuck").touch()
        time.sleep(600)

    def release():
        eventually((tmp_path / "stuck").exists)
        rows.release()

    rows = start(numbers().map(sticky, **PROCESSES))
    threading.Thread(target=release).start()
    with pytest.raises(AttributeError, match="released"):
        next(rows)
