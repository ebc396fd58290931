import threading

import pytest

from feedline.engine.runtime.workers.future import Cancelled, Future, wait_for_any


def test_the_first_outcome_stands_and_each_callback_runs_once():
    future, calls = Future(), []
    future.add_done_callback(calls.append)
    future.set_result(1)
    future.set_exception(KeyError())
    future.add_done_callback(calls.append)
    assert future.result() == 1 and not future.cancel() and calls == [future, future]


def test_a_job_is_either_started_or_cancelled():
    started, cancelled = Future(), Future()
    assert started.start() and started.running() and not started.cancel()
    assert cancelled.cancel() and cancelled.done() and not cancelled.start()
    with pytest.raises(Cancelled):
        cancelled.result()


def test_a_wait_ends_with_any_future_or_with_its_timeout():
    futures = [Future(), Future()]
    assert not wait_for_any(futures, 0.001)
    with pytest.raises(TimeoutError):
        futures[0].result(0)
    threading.Timer(0.01, futures[1].set_exception, [KeyError("late")]).start()
    assert wait_for_any(futures)
    with pytest.raises(KeyError, match="late"):
        futures[1].result()
