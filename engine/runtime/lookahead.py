"""Keeps workers busy ahead of the consumer, in order and within the memory budget."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from ..blocks.block import Block
from .block_sizer import BlockSizer
from .context import PassContext
from .meter import Section
from .task import Span
from .watch import POLL_SECONDS, Watch
from .work import Use, Work
from .workers.future import wait_for_any

Tag = TypeVar("Tag")

# An input this slow is not read ahead while a finished block could go out.
_SLOW_INPUT_SECONDS = 0.05
# Until a block has been measured, the budget cannot say how many fit.
_MOST_UNMEASURED = 8


def ahead(
    requests: Iterable[tuple[Work, Tag]], context: PassContext, sizer: BlockSizer | None = None
) -> Iterator[tuple[Block, Tag]]:
    """Each work's block, with its tag. Any error comes after the blocks that precede it.

    `sizer` is told what each block cost, so that `requests` can size the next ones by it.
    """
    window = _Window(iter(requests), context, sizer or BlockSizer(context.runtime.settings))
    try:
        while window.fill():
            yield window.pop()
    finally:
        window.cancel()


def finish(work: Work, context: PassContext) -> Block:
    """Run one work, and wait for its block."""
    return next(ahead([(work, None)], context))[0]


class _Window(Generic[Tag]):
    def __init__(
        self, requests: Iterator[tuple[Work, Tag]], context: PassContext, sizer: BlockSizer
    ) -> None:
        self._requests, self._runtime, self._sizer = requests, context.runtime, sizer
        self._items: deque[tuple[Work, Tag, int]] = deque()
        self._workers = 0
        self._error: Exception | None = None
        self._watch = Watch(context.runtime)

    def fill(self) -> bool:
        """Request as many blocks as are useful, and say whether any is left."""
        while self._error is None and self._wants_more():
            start = time.perf_counter()
            try:
                work, tag = next(self._requests)
            except StopIteration:
                break
            except Exception as error:
                self._error = error
                break
            reserved = self._sizer.expected_bytes or 0
            self._runtime.account(reserved)
            self._items.append((work, tag, reserved))
            self._workers = work.workers
            with Section(self._runtime.meter):
                self._advance([], urgent=False)
                spent = time.perf_counter() - start
                if spent > _SLOW_INPUT_SECONDS and self._wait(patience=spent / 4):
                    break
        if not self._items and self._error is not None:
            raise self._error
        return bool(self._items)

    def pop(self) -> tuple[Block, Tag]:
        with Section(self._runtime.meter):
            self._wait()
        work, tag, reserved = self._items.popleft()
        self._runtime.account(-reserved)
        block, spans = work.outcome().block, work.spans()
        self._runtime.meter.add_tasks(spans)
        cost, size = sum(span.cost for span in spans), _largest_stage(spans)
        self._sizer.observe(
            len(block), cost, size or block.nbytes, work.executors, len(block.columns)
        )
        return block, tag

    def cancel(self) -> None:
        while self._items:
            work, _, reserved = self._items.pop()
            self._runtime.account(-reserved)
            work.cancel()

    def _wants_more(self) -> bool:
        count, workers, size = len(self._items), self._workers, self._sizer.expected_bytes
        if not count or not workers:
            return not count
        if size is None:
            return count < min(workers, _MOST_UNMEASURED)
        # The first works were started before their size was known, and have reserved nothing.
        needed = size * (1 + sum(not reserved for _, _, reserved in self._items))
        return count < workers + max(2, workers // 2) and self._runtime.has_room(needed)

    def _advance(self, waiting: list[Work], urgent: bool) -> bool:
        """Start whatever is ready, oldest first, and say whether the oldest block is done."""
        oldest, *others = (work for work, _, _ in self._items)
        held: set[Use] = set()
        done = oldest.advance(waiting, held, urgent)
        # Also when it is done: nothing hands blocks over while the consumer is away.
        for work in others:
            work.advance(waiting, held, urgent=False)
        return done

    def _wait(self, patience: float = float("inf")) -> bool:
        """Until the oldest block is done, start whatever becomes ready."""
        deadline = time.perf_counter() + patience
        while True:
            self._runtime.ensure_open()
            waiting: list[Work] = []
            if self._advance(waiting, urgent=True):
                return True
            start = time.perf_counter()
            if start >= deadline:
                return False
            unfinished = [work.future for work in waiting if work.future]
            wait_for_any(unfinished, min(POLL_SECONDS, deadline - start))
            self._watch.waited_for(waiting, time.perf_counter() - start)


def _largest_stage(spans: list[Span]) -> int:
    """The most bytes that any one stage made, in however many tasks."""
    totals: dict[str, int] = {}
    for span in spans:
        totals[span.stage] = totals.get(span.stage, 0) + span.nbytes
    return max(totals.values())
