"""Stages, and the tasks that run them. A task is self-contained, so it can run anywhere."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, NamedTuple

from ...schema.errors import as_pipeline_error
from ..blocks.block import Block
from . import process
from .control import CONTROL, Control, Stopped
from .workers.base import Resident


class Place(Enum):
    """Where a stage that has no user code runs."""

    BUILT_IN = "on the built-in workers"
    LOCAL = "on this process's threads"  # It holds data that must not be shipped.
    GLUE = "with its input"  # Too cheap to be worth a hand-over.
    CALLER = "on the caller's thread"


class Workers(NamedTuple):
    """What a stage of user code asked for."""

    number: int | None = None
    processes: bool = False
    seeds_global_rng: bool = False


class Stage(Resident):
    """A step that makes a block: `function(*input_blocks, *args)`."""

    def __init__(self, name: str, function: Callable[..., Block], place: Place | Workers) -> None:
        self.name = name
        self.function = function
        self.place = place


class Span(NamedTuple):
    """One run of one stage.

    `cost` is what grows with the number of rows: wall time for user code, which may sleep, and CPU
    time otherwise, which leaves out waiting for the GIL.
    """

    stage: str
    start: float
    seconds: float
    cost: float
    rows: int
    nbytes: int
    process: int
    thread: int


class Outcome(NamedTuple):
    block: Block
    spans: list[Span]


class Task(NamedTuple):
    """A stage, with the stages before it that run in the same place."""

    stage: Stage
    inputs: tuple[Task | Block, ...]
    args: tuple[Any, ...]
    row_range: str
    # The limit of its block's `Control`, which does not travel to other processes.
    most_bytes: float | None = None

    def __call__(self) -> Outcome:
        spans: list[Span] = []
        if CONTROL.get() is not None or self.most_bytes is None:
            return Outcome(self._run(spans, {}), spans)
        token = CONTROL.set(Control(self.most_bytes))
        try:
            return Outcome(self._run(spans, {}), spans)
        finally:
            CONTROL.reset(token)

    @property
    def name(self) -> str:
        tasks = [task for task in self._walk(set()) if task.stage.place is not Place.GLUE] or [self]
        return " + ".join(dict.fromkeys(task.stage.name for task in tasks))

    @property
    def rows(self) -> str:
        return next((task.row_range for task in self._walk(set()) if task.row_range), "its rows")

    def _walk(self, seen: set[int]) -> Iterator[Task]:
        for task in self.inputs:
            if isinstance(task, Task) and id(task) not in seen:
                seen.add(id(task))
                yield from task._walk(seen)
        yield self

    def _run(self, spans: list[Span], shared: dict[int, Block]) -> Block:
        """`shared` has the blocks of joins, which both branches of a later join may need."""
        if id(self) in shared:
            return shared[id(self)]
        stage = self.stage
        blocks = [i._run(spans, shared) if isinstance(i, Task) else i for i in self.inputs]
        # Reading the CPU clock is a system call, which user code's cost has no use for.
        clock = time.perf_counter if isinstance(stage.place, Workers) else time.thread_time
        start, cost_start = time.perf_counter(), clock()
        try:
            block = stage.function(*blocks, *self.args)
        except Stopped:
            raise
        except Exception as error:
            failure = as_pipeline_error(error, stage.name)
            raise failure from failure.__cause__
        cost, seconds = clock() - cost_start, time.perf_counter() - start
        for fault in block.faults:
            as_pipeline_error(fault.error, stage.name)
        size = 0 if stage.place is Place.GLUE else block.nbytes
        where = process.ID, threading.get_ident()
        spans.append(Span(stage.name, start, seconds, cost, block.length, size, *where))
        if len(self.inputs) > 1:
            shared[id(self)] = block
        return block
