"""Reading ahead neither stalls nor keeps budget, however its steps and its reader interleave."""

import gc
import sys
import threading
from contextlib import closing

import pytest

from feedline.engine.runtime.context import Purpose, scratch_context
from feedline.engine.runtime.read_ahead import ReadAhead
from feedline.engine.runtime.settings import Settings
from feedline.engine.runtime.workers.threads import ThreadExecutor


@pytest.fixture
def context():
    with scratch_context(Purpose.ROWS, Settings(memory_budget=2**20, worker_timeout=2)) as made:
        yield made


def test_a_reader_that_comes_back_before_a_step_has_ended_is_served(context):
    """The budget is full, so a step starts only for a reader that waits."""
    runtime, is_waiting = context.runtime, threading.Event()
    account, sleep = runtime.account, runtime.consumer.sleep
    taken = []

    def linger(nbytes):
        if nbytes == 0 and threading.current_thread() is not threading.main_thread():
            is_waiting.wait(5)
        account(nbytes)

    runtime.account = linger
    runtime.consumer.sleep = lambda seconds: (taken and is_waiting.set(), sleep(seconds))
    with closing(ThreadExecutor(1)) as thread:
        items = ReadAhead(iter("abc"), context, "x", threads=thread, size=lambda _: (1, 2**20))
        taken.extend(items)
    assert taken == ["a", "b", "c"]


def test_a_step_that_never_runs_gives_its_bytes_back(context):
    gate = threading.Event()
    with closing(ThreadExecutor(1)) as thread:
        items = ReadAhead(iter("abc"), context, "x", depth=1, threads=thread, size=lambda _: (1, 9))
        next(items)
        thread.submit(bool).result()
        thread.submit(gate.wait)
        next(items)
        items.close()
        has_room = context.runtime.has_room(2**20)
        gate.set()
    assert has_room


def test_one_that_could_not_start_goes_quietly(context, monkeypatch):
    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", ignored.append)
    context.runtime.close()
    with pytest.raises(RuntimeError, match="released"):
        ReadAhead(iter(()), context, "late")
    gc.collect()
    assert not ignored
