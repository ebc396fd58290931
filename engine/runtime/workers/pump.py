"""Runs an iterator on a thread of its own, a bounded distance ahead of its consumer."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

from .threads import join_or_abandon, start_thread

Item = TypeVar("Item")

_POLL_SECONDS = 0.05
_this_thread = threading.local()


class Pump(Generic[Item]):
    """An iterator over `source()`, which is called, advanced and closed on the pump's thread.

    The thread pauses while the waiting items weigh `capacity` or more; by default each weighs 1.
    Whatever the source raises comes out after the items before it. There is one consumer, and the
    owner must call `close`.
    """

    # There is no lock, which would be slow, and which Ctrl-C could leave held.

    def __init__(
        self,
        source: Callable[[], Iterable[Item]],
        capacity: float,
        weigh: Callable[[Item], float] | None = None,
    ) -> None:
        self._capacity = capacity
        # Each item comes with the total weight up to it. The thread pauses at a total of `_limit`.
        self._items: deque[tuple[Item, float]] = deque()
        self._limit = capacity
        self._consumer, self._producer = _Sleeper(), _Sleeper()
        self._closed = False
        self._ending: BaseException | None = None
        fill = partial(copy_context().run, self._fill, source, weigh)
        self._thread = start_thread(fill, "feedline-pump")

    def __iter__(self) -> Pump[Item]:
        return self

    def __next__(self) -> Item:
        while True:
            try:
                item, total = self._items.popleft()
            except IndexError:
                pass
            else:
                self._limit = total + self._capacity
                if self._producer.sleeps:
                    self._producer.wake()
                return item
            self._await_item()

    def drain(self) -> list[Item]:
        """Like `next`, but takes every waiting item, and frees no room: `allow` does that."""
        self._await_item()
        items = []
        with suppress(IndexError):  # Another thread has closed the pump.
            for _ in range(len(self._items)):
                items.append(self._items.popleft()[0])
        return items

    def allow(self, total: float) -> None:
        """Let the thread run until all its items, taken or not, weigh `total`."""
        self._limit = total
        if self._producer.sleeps:
            self._producer.wake()

    def ready(self) -> bool:
        """Whether an item is waiting."""
        return bool(self._items)

    def wait(self, timeout: float) -> bool:
        """Whether `next` would return at once, waiting up to `timeout` seconds for that."""
        return self._consumer.sleep_until(self._can_answer, timeout)

    def close(self) -> None:
        was_closed, self._closed = self._closed, True
        self._producer.wake()
        self._consumer.wake()
        self._items.clear()
        if not was_closed:
            join_or_abandon([self._thread])

    def _await_item(self) -> None:
        wait_while_wanted(self.wait)
        if self._closed:
            raise RuntimeError("the iterator was released")
        if not self._items and self._ending is not None:
            raise self._ending

    def _can_answer(self) -> bool:
        return bool(self._items) or self._ending is not None or self._closed

    def _await_room(self, total: float) -> None:
        self._producer.sleep_until(lambda: total < self._limit or self._closed)

    def _fill(
        self, source: Callable[[], Iterable[Item]], weigh: Callable[[Item], float] | None
    ) -> None:
        _this_thread.is_unwanted = lambda: self._closed
        ending: BaseException = StopIteration()
        total: float = 0
        try:
            for item in source():
                total += 1 if weigh is None else weigh(item)
                self._items.append((item, total))
                if self._consumer.sleeps:
                    self._consumer.wake()
                if total >= self._limit:
                    self._await_room(total)
                if self._closed:
                    self._items.clear()
                    break
        except StopIteration as error:
            ending = RuntimeError("the source raised StopIteration")
            ending.__cause__ = error
        except BaseException as error:
            ending = error
        self._ending = ending
        self._consumer.wake()


class _Sleeper:
    """One thread's wait. It says that it sleeps and then looks again, so no wake-up is lost."""

    def __init__(self) -> None:
        self.sleeps = False
        self._bell: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        self.sleeps = False
        self._bell.put(None)

    def sleep_until(self, is_ready: Callable[[], bool], timeout: float | None = None) -> bool:
        try:
            while not is_ready():
                self.sleeps = True
                if not is_ready():
                    self._bell.get(timeout=timeout)
        except Empty:
            pass  # Not `suppress`: Ctrl-C can land in that, and would print two tracebacks.
        return is_ready()


def wait_while_wanted(wait: Callable[[float], Item]) -> Item:
    """Call `wait(timeout)` until its result is true. On a pump's thread, raise once that closes.

    So closing a pump also unwinds a source that is itself waiting, for threads or for processes.
    """
    while not (result := wait(_POLL_SECONDS)):
        if getattr(_this_thread, "is_unwanted", bool)():
            raise RuntimeError("the iterator was released")
    return result
