"""A pool of threads that never keeps the interpreter from exiting.

The standard library's pool joins its threads at exit, so one stuck function would hang it.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from .base import Result
from .future import Future

# How long `close` waits before it abandons a thread that is stuck in user code.
_GRACE_SECONDS = 0.3


class ThreadExecutor:
    task_seconds = 0.04

    def __init__(self, workers: int) -> None:
        self.workers = workers
        # None tells a thread to end.
        self._queue: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._lock = threading.RLock()
        self._threads: list[threading.Thread] = []
        self._unfinished = 0
        self._closed = False

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        with self._lock:
            if self._closed:
                raise RuntimeError("the iterator was released")
            self._unfinished += 1
            if len(self._threads) < min(self._unfinished, self.workers):
                thread = threading.Thread(target=self._serve, name="feedline-worker", daemon=True)
                thread.start()
                self._threads.append(thread)
            # NumPy keeps its allocator and its error state in the caller's context.
            self._queue.put((partial(copy_context().run, job), future))
        return future

    def close(self) -> None:
        with self._lock:
            self._closed = True
            threads, self._threads = self._threads, []
        with suppress(Empty):
            while item := self._queue.get_nowait():
                item[1].cancel()
        self._queue.put(None)
        join_or_abandon(threads)

    def _serve(self) -> None:
        while self._run_next():
            with self._lock:
                self._unfinished -= 1
        self._queue.put(None)

    def _run_next(self) -> bool:
        if (item := self._queue.get()) is None:
            return False
        job, future = item
        if self._closed:
            future.cancel()
        elif future.start():
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)
        return True


def join_or_abandon(threads: Iterable[threading.Thread]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    for thread in threads:
        # The garbage collector may run a finalizer on one of these very threads.
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
