"""A pool of threads that never keeps the interpreter from exiting.

The standard library's pool joins its threads at exit, so one stuck function would hang it.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import Any

from .base import Result

# How long `close` waits before it abandons a thread that is stuck in user code.
_GRACE_SECONDS = 0.3


class ThreadExecutor:
    task_seconds = 0.04

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._queue: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._idle = 0
        self._closed = False

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        with self._changed:
            if self._closed:
                raise RuntimeError("the iterator was released")
            # NumPy keeps its allocator and its error state in the caller's context.
            self._queue.append((partial(copy_context().run, job), future))
            if len(self._queue) > self._idle and len(self._threads) < self.workers:
                thread = threading.Thread(target=self._serve, name="feedline-worker", daemon=True)
                thread.start()
                self._threads.append(thread)
            self._changed.notify()
        return future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            while self._queue:
                future = self._queue.popleft()[1]
                future.cancel()
                future.set_running_or_notify_cancel()
            threads, self._threads = self._threads, []
            self._changed.notify_all()
        join_or_abandon(threads)

    def _serve(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue or self._closed)
            self._idle -= 1
            if self._closed:
                return False
            job, future = self._queue.popleft()
        if future.set_running_or_notify_cancel():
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
