"""A block that has been asked for, and the tasks that are making it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..blocks.block import Block
from .task import Outcome, Span, Stage, Task
from .workers.base import INLINE, Executor
from .workers.future import Future

# One use of a stage: its name, and the route to it.
Use = tuple[str, tuple[int, ...]]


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
        route: tuple[int, ...],
    ) -> None:
        self.executor = executor
        self.future: Future[Outcome] | None = None
        self.running_since: float | None = None
        self._stage, self._inputs, self._args, self._rows = stage, inputs, args, rows
        self._handovers: list[Work] = []
        # The stages that run as this work's own task.
        self._uses: tuple[Use, ...] = ()
        for item in inputs:
            if isinstance(item, Work) and item.executor is executor:
                self._handovers += item._handovers
                self._uses += item._uses
            elif isinstance(item, Work):
                self._handovers.append(item)
        self._uses += ((stage.name, route),)

    @property
    def stage_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._uses)

    @property
    def executors(self) -> set[Executor]:
        return {work.executor for work in self._tasks()}

    @property
    def workers(self) -> int:
        """How many workers could be busy with works like this one."""
        return sum(executor.workers for executor in self.executors)

    def advance(self, waiting: list[Work], held: set[Use], urgent: bool) -> bool:
        """Start each task whose inputs are ready, and say whether the block is done.

        Unfinished tasks are added to `waiting`. Those on the caller's thread run only if this work
        is `urgent`, or if a worker needs their result.

        `held` collects the stages that an earlier block has yet to reach. No block overtakes there:
        a function may keep state, and workers stuck on later rows would starve the earlier ones.
        Each use of a stage is held apart, or one branch of a tree would wait for another's workers.
        """
        if self.future is None:
            urgent = urgent or self.executor is not INLINE
            ready = [work.advance(waiting, held, urgent) for work in self._handovers]
            if not (urgent and all(ready) and held.isdisjoint(self._uses)):
                held.update(self._uses)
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
