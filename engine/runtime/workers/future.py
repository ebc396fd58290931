"""A future that survives Ctrl-C.

The standard library's takes its locks in Python code. A `KeyboardInterrupt` there leaves one held,
and the worker that needs it then waits for ever. So executors use only what is atomic: `with` on a
plain lock, and `SimpleQueue`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class Cancelled(RuntimeError):
    """The outcome of a job that was given up before it started."""


class Future(Generic[Result]):
    """The part of `concurrent.futures.Future` that the engine needs. The first outcome stands."""

    _result: Result

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._started = self._done = False
        self._error: BaseException | None = None
        self._callbacks: list[Callable[[Future[Result]], object]] = []
        self._bells: list[SimpleQueue[None]] = []

    def running(self) -> bool:
        return self._started and not self._done

    def done(self) -> bool:
        return self._done

    def cancelled(self) -> bool:
        return type(self._error) is Cancelled and not self._started

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not (self._done or wait_for_any([self], timeout)):
            raise TimeoutError
        return self._error

    def result(self, timeout: float | None = None) -> Result:
        if (error := self.exception(timeout)) is not None:
            raise error
        return self._result

    def add_done_callback(self, callback: Callable[[Future[Result]], object]) -> None:
        with self._lock:
            if not self._done:
                self._callbacks.append(callback)
                return
        callback(self)

    def cancel(self) -> bool:
        with self._lock:
            if self._started or self._done:
                return self.cancelled()
            self._error, self._done = Cancelled("the iterator was released"), True
        self._announce()
        return True

    def start(self) -> bool:
        """For the executor: whether the job is still wanted. If so, it cannot be cancelled now."""
        with self._lock:
            self._started = self._started or not self._done
            return not self._done

    def set_result(self, result: Result) -> None:
        self._settle(result, None)

    def set_exception(self, error: BaseException) -> None:
        self._settle(None, error)

    def _settle(self, result: Any, error: BaseException | None) -> None:
        with self._lock:
            if self._done:
                return
            self._result, self._error, self._done = result, error, True
        self._announce()

    def _announce(self) -> None:
        for bell in self._bells.copy():
            bell.put(None)
        while self._callbacks:
            self._callbacks.pop()(self)


def wait_for_any(futures: Sequence[Future[Any]], timeout: float | None = None) -> bool:
    """Whether one of them is done, waiting up to `timeout` seconds for that."""
    bell: SimpleQueue[None] = SimpleQueue()
    for future in futures:
        future._bells.append(bell)
    try:
        if not any(future._done for future in futures):
            bell.get(timeout=timeout)
    except Empty:
        pass  # Not `suppress`: Ctrl-C can land in that, and would print two tracebacks.
    finally:
        for future in futures:
            future._bells.remove(bell)
    return any(future._done for future in futures)
