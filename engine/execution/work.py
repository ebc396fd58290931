"""A block that has been asked for, and the tasks that are making it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..blocks.block import Block
from ..executors.base import INLINE, Executor
from ..executors.future import Future
from .task import Outcome, Span, Stage, Task


class Work:
    """A recipe for a block. Nothing runs until `advance` is called.

    Neighbouring stages that share an executor run as one task. The others hand their blocks over.
    """

    def __init__(
        self,
        stage: Stage,
        inputs: tuple[Work | Block, ...],
        args: tuple[Any, ...],
        executor: Executor,
        rows: str,
    ) -> None:
        self.executor = executor
        self.future: Future[Outcome] | None = None
        self.running_since: float | None = None
        self._stage, self._inputs, self._args, self._rows = stage, inputs, args, rows
        self._handovers: list[Work] = []
        for item in inputs:
            if isinstance(item, Work):
                self._handovers += item._handovers if item.executor is executor else [item]

    @property
    def executors(self) -> set[Executor]:
        return {work.executor for work in self._tasks()}

    @property
    def workers(self) -> int:
        """How many workers could be busy with works like this one."""
        return sum(executor.workers for executor in self.executors)

    def stage_names(self) -> Iterator[str]:
        """The stages that run as this work's own task."""
        for item in self._inputs:
            if isinstance(item, Work) and item.executor is self.executor:
                yield from item.stage_names()
        yield self._stage.name

    def advance(self, waiting: list[Work], urgent: bool) -> bool:
        """Start each task whose inputs are ready, and say whether the block is done.

        Unfinished tasks are added to `waiting`. Those on the caller's thread run only if this work
        is `urgent`, or if a worker needs their result.
        """
        if self.future is None:
            urgent = urgent or self.executor is not INLINE
            ready = [work.advance(waiting, urgent) for work in self._handovers]
            if not (urgent and all(ready)):
                return False
            failed = [w.future for w in self._handovers if w.future and w.future.exception()]
            self.future = failed[0] if failed else self.executor.submit(self.task())
        if self.future.done():
            return True
        waiting.append(self)
        return False

    def task(self) -> Task:
        inputs = tuple(self._input(item) for item in self._inputs)
        return Task(self._stage, inputs, self._args, self._rows)

    def outcome(self) -> Outcome:
        assert self.future is not None
        return self.future.result()

    def spans(self) -> list[Span]:
        return [span for work in self._tasks() for span in work.outcome().spans]

    def cancel(self) -> None:
        for work in self._tasks():
            if work.future is not None:
                work.future.cancel()

    def _input(self, item: Work | Block) -> Task | Block:
        if isinstance(item, Block):
            return item
        return item.task() if item.executor is self.executor else item.outcome().block

    def _tasks(self) -> Iterator[Work]:
        for work in self._handovers:
            yield from work._tasks()
        yield self
