"""Advances an iterator in the background, as a series of tasks of which each starts the next."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from .context import PassContext
from .meter import Section
from .task import Place, Stage
from .watch import Watch
from .workers.threads import ThreadExecutor

Item = TypeVar("Item")


def _size(item: Any) -> tuple[int, int]:
    return len(item), item.nbytes


class ReadAhead(Generic[Item]):
    """An iterator over `items`, which starts at once and stays some way ahead of its reader.

    It keeps `depth` items and `rows` rows ready, as far as the memory budget allows; `size` gives
    an item's rows and bytes. Whatever `items` raises comes out in its place. It stops when it is
    closed or dropped.

    The steps run on `threads`, and must not wait for other tasks there. By default they run on the
    threads for built-in work, and their time is counted under `name`. A message about a stuck step
    has `label` in place of that.
    """

    def __init__(
        self,
        items: Iterator[Item],
        context: PassContext,
        name: str,
        *,
        depth: int = 2,
        rows: int = 0,
        threads: ThreadExecutor | None = None,
        size: Callable[[Item], tuple[int, int]] = _size,
        label: str | None = None,
    ) -> None:
        stage = name if threads is None else None
        if threads is None:
            executor = context.executor(Stage(name, next, Place.LOCAL))
            threads = executor if isinstance(executor, ThreadExecutor) else None
        self._name, self._meter, self._watch = name, context.runtime.meter, Watch(context)
        self._label = label or name
        self._steps = _Steps(items, context, stage, depth, rows, threads, size)
        self._steps.go_on()

    def __iter__(self) -> ReadAhead[Item]:
        return self

    def __next__(self) -> Item:
        if not self._steps.ask():
            self._watch.wait_until(self._steps.ask, self._note_sleep, self._patrol)
        return self._steps.pop()

    def close(self) -> None:
        self._steps.close()

    def __del__(self) -> None:
        # The constructor fails if the iterator is released meanwhile.
        if hasattr(self, "_steps"):
            self.close()

    def _note_sleep(self, seconds: float) -> None:
        self._meter.totals[self._name].waited_seconds += seconds

    def _patrol(self, began: float) -> None:
        idle = time.perf_counter() - max(began, self._meter.last_progress)
        self._watch.check(self._label, "its next rows", idle)


class _Steps(Generic[Item]):
    """The part that the tasks refer to, so that they do not keep the `ReadAhead` alive."""

    def __init__(
        self,
        items: Iterator[Item],
        context: PassContext,
        stage: str | None,
        depth: int,
        rows: int,
        threads: ThreadExecutor | None,
        size: Callable[[Item], tuple[int, int]],
    ) -> None:
        self._items, self._stage, self._threads, self._size = items, stage, threads, size
        self._runtime, self._caller = context.runtime, context.reader
        self._depth, self._rows_short = depth, rows
        self._variables = copy_context()
        self._lock = threading.RLock()
        self._ready: deque[tuple[Item, int, int]] = deque()
        self._expected_bytes = self._reserved = 0
        self._is_running = False
        self._ending: BaseException | None = None

    def ask(self) -> bool:
        """Whether `pop` can answer. If not, a step is under way, even if the budget is full."""
        if not self._ready:
            self.go_on(is_awaited=True)
        return bool(self._ready) or self._ending is not None

    def go_on(self, is_awaited: bool = False) -> None:
        """Start the next step, if one is wanted and none is running."""
        with self._lock:
            if self._is_running or self._ending is not None:
                return
            if not (is_awaited and not self._ready) and not self._wants_more():
                return
            self._is_running = True
            self._reserve(self._expected_bytes)
        if self._threads is None:
            self._step()
            return
        try:
            self._variables.copy().run(self._threads.submit, self._step)
        except RuntimeError as released:
            self._ending = released

    def pop(self) -> Item:
        with self._lock:
            if not self._ready:
                assert self._ending is not None
                # A stored `StopIteration` would keep the frames of its reader alive.
                raise StopIteration if type(self._ending) is StopIteration else self._ending
            item, rows, nbytes = self._ready.popleft()
            self._rows_short += rows
            self._runtime.account(-nbytes)
        self.go_on()
        return item

    def close(self) -> None:
        with self._lock:
            self._ending, self._items = StopIteration(), iter(())
            self._reserve(0)
            while self._ready:
                self._runtime.account(-self._ready.pop()[2])

    def _wants_more(self) -> bool:
        is_short = len(self._ready) < self._depth or self._rows_short > 0
        # Half is left for the stages that make the items, and for those that use them.
        fits = self._runtime.has_room(self._expected_bytes, share=0.5)
        return self._threads is not None and is_short and fits

    def _reserve(self, nbytes: int) -> None:
        """Hold so much of the budget for the step that is under way."""
        self._runtime.account(nbytes - self._reserved)
        self._reserved = nbytes

    def _step(self) -> None:
        try:
            with Section(self._runtime.meter, self._stage) if self._stage else nullcontext():
                item = next(self._items)
            rows, self._expected_bytes = self._size(item)
            with self._lock:
                if self._ending is None:
                    self._runtime.account(self._expected_bytes)
                    self._ready.append((item, rows, self._expected_bytes))
                    self._rows_short -= rows
        except BaseException as error:
            has_ended = type(error) is StopIteration
            self._ending = self._ending or (StopIteration() if has_ended else error)
        with self._lock:
            self._reserve(0)
            self._is_running = False
        self._caller.wake()
        self.go_on()
