"""Keeps some of a stream's blocks on their way: enough for the workers, and within the budget."""

from __future__ import annotations

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from ..blocks.block import Block
from . import scheduler
from .block_sizer import BlockSizer
from .context import PassContext
from .control import Control, Oversized, Results, Stopped
from .meter import Section
from .task import Span
from .watch import Watch
from .work import Work, divisible
from .workers.base import INLINE, Executor

Tag = TypeVar("Tag")

# An input this slow is not read ahead while a finished block could go out.
_SLOW_INPUT_SECONDS = 0.05
# Until a block has been measured, the budget cannot say how many fit.
_MOST_UNMEASURED = 8
_MOST_BLOCKS = 4096
# About what it costs to run a stage on no rows.
_STAGE_SECONDS = 5e-5
# A block that grows to this many times the usual limit is given up, and made again in parts.
_OVERSIZE = 4


def ahead(
    requests: Iterable[tuple[Work, Tag]],
    context: PassContext,
    sizer: BlockSizer | None = None,
    rows: int = 0,
) -> Iterator[tuple[Block, Tag]]:
    """Each work's block, with its tag. Any error comes after the blocks that precede it.

    `sizer` is told what each block cost, so that `requests` can size the next ones by it. If the
    works are `divisible`, each tag is a function of how many of the block's rows are consumed, and
    at least `rows` rows are kept on their way.
    """
    window = _Window(iter(requests), context, sizer or BlockSizer(context.runtime.settings), rows)
    try:
        while window.fill():
            if finished := window.pop():
                if rows:
                    window.fill(raises=False)
                yield finished
                del finished
    finally:
        window.cancel()


def finish(work: Work, context: PassContext) -> Block:
    """Run one work, and wait for its block."""
    return next(ahead([(work, None)], context))[0]


class _Item(NamedTuple):
    work: Work
    tasks: list[Work]
    executors: set[Executor]
    tag: Any
    control: Control
    reserved: int


class _Window(Generic[Tag]):
    def __init__(
        self,
        requests: Iterator[tuple[Work, Tag]],
        context: PassContext,
        sizer: BlockSizer,
        rows: int,
    ) -> None:
        self._requests, self._context, self._sizer = requests, context, sizer
        self._runtime, self._caller = context.runtime, context.reader
        self._items: deque[_Item] = deque()
        self._queues: scheduler.Queues = defaultdict(deque)
        self._rows_short = rows
        self._workers = self._unmeasured = 0
        self._error: Exception | None = None
        self._watch = Watch(context)
        # What is left of the blocks that were given up for their size, as (work, tag, next row).
        self._redo: deque[tuple[Work, Any, int]] = deque()
        self._recovered: Results = {}

    def fill(self, raises: bool = True) -> bool:
        """Request as many blocks as are useful, and say whether any is left."""
        while (self._redo or self._error is None) and self._wants_more():
            start = time.perf_counter()
            try:
                request = self._next_part() if self._redo else next(self._requests, None)
            except Exception as error:
                self._error = error
                self._redo.clear()
                break
            if request is None:
                break
            self._submit(*request)
            spent = time.perf_counter() - start
            if spent > _SLOW_INPUT_SECONDS and self._wait(patience=spent / 4):
                break
        if raises and not self._items and self._error is not None:
            raise self._error
        return bool(self._items)

    def pop(self) -> tuple[Block, Tag] | None:
        """The oldest block, or None if it has to be requested again."""
        self._wait()
        work, tasks, executors, tag, control, _ = self._items[0]
        if work.executor is INLINE:
            with Section(self._runtime.meter):
                scheduler.run(work, control)
        assert work.future is not None
        try:
            block, spans = work.future.result()
        except Stopped as stop:
            if not (control.is_oversized or isinstance(stop, Oversized)):
                raise
            block = None
        if block is None:
            self._divide()
            return None
        self._forget(self._items.popleft())
        if len(tasks) > 1:
            spans = [span for task in tasks if task.future for span in task.future.result().spans]
        self._runtime.meter.add_tasks(spans)
        cost, size = _cost_and_size(spans)
        self._sizer.observe(len(block), cost, size or block.nbytes, executors, len(block.columns))
        return block, tag

    def cancel(self) -> None:
        for item in self._items:
            item.control.stopped = True
        while self._items:
            self._forget(item := self._items.pop())
            scheduler.cancel(item.work, item.control)

    def _wants_more(self) -> bool:
        count, workers = len(self._items), self._workers
        if not count or not workers or self._context.demand is not None:
            return not count
        if (size := self._sizer.expected_bytes) is None:
            return count < min(workers, _MOST_UNMEASURED)
        is_short = self._rows_short > 0 and count < _MOST_BLOCKS
        # The first works were started before their size was known, and have reserved nothing.
        needed = size * (1 + self._unmeasured)
        has_idle_workers = count < workers + max(2, workers // 2)
        return (has_idle_workers or is_short) and self._runtime.has_room(needed)

    def _submit(self, work: Work, tag: Tag) -> None:
        tasks, reserved = work.tasks(), self._sizer.expected_bytes or 0
        can_divide = work.length > 1 and not self._runtime.settings.block_rows
        limit = _OVERSIZE * self._sizer.most_bytes if can_divide else math.inf
        control = Control(limit, self._recovered)
        if self._items:
            control.follow(self._items[-1].control)
        executors = {task.executor for task in tasks}
        self._workers = sum([executor.workers for executor in executors])
        self._items.append(_Item(work, tasks, executors, tag, control, reserved))
        self._runtime.account(reserved)
        self._rows_short -= work.length
        self._unmeasured += not reserved
        self._caller.controls.add(control)
        if self._workers:
            self._runtime.scheduler.submit(work, self._queues, self._caller, control)

    def _forget(self, item: _Item) -> None:
        self._caller.controls.discard(item.control)
        self._runtime.account(-item.reserved)
        self._rows_short += item.work.length
        self._unmeasured -= not item.reserved

    def _wait(self, patience: float = math.inf) -> bool:
        """Until the oldest block is finished, or lacks only the task that `pop` runs."""
        tasks = self._items[0].tasks
        if tasks[-1].executor is INLINE:
            tasks = tasks[:-1]
        if not tasks:
            self._context.ensure_open()
            return True
        return self._watch.wait_for_tasks(tasks, self._in_flight, patience)

    def _in_flight(self) -> list[Work]:
        return [task for item in self._items for task in item.tasks]

    def _divide(self) -> None:
        """Give up every block in flight, to request each again in smaller parts."""
        items, tasks = list(self._items), self._in_flight()
        self.cancel()
        # A row that is under way must end first, or its function would be called for it twice.
        if started := [task for task in tasks if task.future is not None]:
            self._watch.wait_for_tasks(started, started.copy, math.inf)
        for item in items:
            for recover in item.control.returned:
                self._recovered |= recover()
        self._queues = defaultdict(deque)
        self._redo.extendleft((item.work, item.tag, 0) for item in reversed(items))
        self._sizer.shrink(items[0].work.length)

    def _next_part(self) -> tuple[Work, Any]:
        work, tag, start = self._redo.popleft()
        stop, part = min(start + self._sizer.rows, work.length), work.part
        assert part is not None
        if stop < work.length:
            self._redo.appendleft((work, tag, stop))
        shifted = divisible(stop - start, lambda low, high: part(start + low, start + high))
        return shifted, partial(skipping, tag, start)


def skipping(after: Any, skipped: int, rows: int) -> Any:
    """The tag of a block that lacks the first rows of the one that `after` describes."""
    return after(skipped + rows)


def _cost_and_size(spans: list[Span]) -> tuple[float, int]:
    """The seconds that grow with a block's rows, and the most bytes that any one stage made.

    Each span's fixed cost is left out, since a block from many inputs has many spans.
    """
    seconds = 0.0
    sizes: dict[str, int] = {}
    for span in spans:
        seconds += max(span.cost - _STAGE_SECONDS, span.cost / 16)
        sizes[span.stage] = sizes.get(span.stage, 0) + span.nbytes
    return seconds, max(sizes.values())
