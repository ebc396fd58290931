"""The recipe for a block: stages, their inputs, and the executor of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..blocks.block import Block
from .task import Outcome, Place, Stage, Task
from .workers.base import Executor
from .workers.future import Future

# One use of a stage: its name, and the input that was taken at each fork on the way to it.
Use: TypeAlias = tuple[str, tuple[int, ...]]


class Work:
    """Nothing runs until it is given to the scheduler.

    Neighbouring stages that share an executor run as one task. The other works that it needs are
    its `handovers`, and each of those is a task of its own.
    """

    # Set by `divisible`.
    length = 0
    part: Callable[[int, int], Work] | None = None
    # Set by the scheduler.
    future: Future[Outcome] | None = None
    running_since: float | None = None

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
        self._stage, self._inputs, self._args, self._rows = stage, inputs, args, rows
        # Both are dicts that serve as ordered sets, since two inputs may share a work.
        self.handovers: dict[Work, None] = {}
        self.uses: dict[Use, None] = {}
        for item in inputs:
            if isinstance(item, Work) and item.executor is executor:
                self.handovers |= item.handovers
                self.uses |= item.uses
            elif isinstance(item, Work):
                self.handovers[item] = None
        if stage.place is not Place.GLUE:
            self.uses[stage.name, route] = None

    @property
    def stage_names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.uses)

    def tasks(self) -> list[Work]:
        """This work and all below it that are tasks of their own, inputs first."""
        found: dict[Work, None] = {}
        self._add_to(found)
        return list(found)

    def stages(self) -> Iterator[Stage]:
        """Those of this work and of all below it."""
        found: list[Work] = [self]
        for work in found:
            yield work._stage
            found += (i for i in work._inputs if isinstance(i, Work) and i not in found)

    def task(self, most_bytes: float | None = None) -> Task:
        """What its executor runs, once all handovers have finished."""
        return self._task({}, most_bytes)

    def _add_to(self, found: dict[Work, None]) -> None:
        for work in self.handovers:
            if work not in found:
                work._add_to(found)
        found[self] = None

    def _task(self, made: dict[Work, Task], most_bytes: float | None = None) -> Task:
        inputs: list[Task | Block] = []
        for item in self._inputs:
            if isinstance(item, Block):
                inputs.append(item)
            elif item.executor is self.executor:
                inputs.append(made.get(item) or item._task(made))
            else:
                assert item.future is not None
                inputs.append(item.future.result().block)
        task = made[self] = Task(self._stage, tuple(inputs), self._args, self._rows, most_bytes)
        return task


def divisible(length: int, part: Callable[[int, int], Work]) -> Work:
    """The work for `length` rows, where `part(start, stop)` can also give that for some of them."""
    work = part(0, length)
    work.length, work.part = length, part
    return work
