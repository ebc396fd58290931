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

from .base import Executor, Result
from .future import Future

# `close` waits for rows that are under way: twice as long as any job has taken, within these
# bounds. A thread that needs longer is taken to be stuck in user code, and is abandoned.
_LEAST_GRACE_SECONDS = 1.0
_MOST_GRACE_SECONDS = 10.0


class ThreadExecutor(Executor):
    task_seconds = 0.04

    def __init__(self, workers: int, on_exit: Callable[[], object] = bool) -> None:
        """Each thread calls `on_exit` as it ends."""
        self.workers, self._on_exit = workers, on_exit
        self._longest_job = 0.0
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
                self._threads.append(start_thread(self._serve, "feedline-worker"))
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
        join_or_abandon(threads, 2 * self._longest_job)

    def _serve(self) -> None:
        while self._run_next():
            with self._lock:
                self._unfinished -= 1
        self._queue.put(None)
        self._on_exit()

    def _run_next(self) -> bool:
        if (item := self._queue.get()) is None:
            return False
        job, future = item
        if self._closed:
            future.cancel()
        elif future.start():
            start = time.monotonic()
            try:
                result = job()
            except BaseException as error:
                future.set_exception(error)
            else:
                self._longest_job = max(self._longest_job, time.monotonic() - start)
                future.set_result(result)
        return True


def start_thread(target: Callable[[], object], name: str) -> threading.Thread:
    thread = threading.Thread(target=target, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        # Ctrl-C inside the condition that `start` waits on comes out as an error about its lock.
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        raise
    return thread


def join_or_abandon(threads: Iterable[threading.Thread], seconds: float = 0) -> None:
    deadline = time.monotonic() + min(max(seconds, _LEAST_GRACE_SECONDS), _MOST_GRACE_SECONDS)
    for thread in threads:
        # The garbage collector may run a finalizer on one of these very threads.
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
