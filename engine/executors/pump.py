"""Runs an iterator on a thread of its own, a bounded distance ahead of its consumer."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from .threads import join_or_abandon

Item = TypeVar("Item")


class Pump(Generic[Item]):
    """An iterator over `source()`, which is called, advanced and closed on the pump's thread.

    The thread pauses while the waiting items weigh `capacity` or more. Whatever the source raises
    comes out after the items before it. The owner must call `close`.
    """

    def __init__(
        self,
        source: Callable[[], Iterable[Item]],
        capacity: float,
        weigh: Callable[[Item], float] = lambda item: 1,
    ) -> None:
        self._capacity = capacity
        self._items: deque[tuple[Item, float]] = deque()
        self._load = 0.0
        self._changed = threading.Condition()
        self._ending: BaseException | None = None
        self._closed = False
        self._thread = threading.Thread(
            target=self._fill, args=(source, weigh), name="feedline-pump", daemon=True
        )
        self._thread.start()

    def __iter__(self) -> Pump[Item]:
        return self

    def __next__(self) -> Item:
        with self._changed:
            self._changed.wait_for(self._can_answer)
            if self._closed:
                raise RuntimeError("the iterator was released")
            if self._items:
                item, weight = self._items.popleft()
                self._load = self._load - weight if self._items else 0
                self._changed.notify_all()
                return item
        assert self._ending is not None
        raise self._ending

    def wait(self, timeout: float) -> bool:
        """Whether `next` would return at once, waiting up to `timeout` seconds for that."""
        with self._changed:
            return self._changed.wait_for(self._can_answer, timeout)

    def close(self) -> None:
        with self._changed:
            was_closed, self._closed = self._closed, True
            self._items.clear()
            self._changed.notify_all()
        if not was_closed:
            join_or_abandon([self._thread])

    def _can_answer(self) -> bool:
        return bool(self._items) or self._ending is not None or self._closed

    def _fill(self, source: Callable[[], Iterable[Item]], weigh: Callable[[Item], float]) -> None:
        ending: BaseException = StopIteration()
        try:
            for item in source():
                weight = weigh(item)
                with self._changed:
                    self._items.append((item, weight))
                    self._load += weight
                    self._changed.notify_all()
                    while self._load >= self._capacity and not self._closed:
                        self._changed.wait()
                    if self._closed:
                        break
        except StopIteration as error:
            ending = RuntimeError("the source raised StopIteration")
            ending.__cause__ = error
        except BaseException as error:
            ending = error
        with self._changed:
            self._ending = ending
            self._changed.notify_all()
