"""Operators that turn each row into one row. They add nothing to the state."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from ...schema.column import ColumnSpec, mismatch
from ...schema.errors import SchemaError
from ...schema.types import Array
from ..blocks import columns as column_math
from ..blocks.block import ORDINALS, Block, Fault
from ..runtime.context import PassContext
from ..runtime.lookahead import ahead, skipping
from ..runtime.task import Place, Stage, Workers
from ..runtime.work import Work, divisible
from .base import ENDLESS, After, Operator, Piece, State, Stream
from .feed import Feed

# A take that is worth more than so many of its executor's tasks is shared, even within one batch.
_USER_TASKS = 2.5
_BUILT_IN_TASKS = 12


@dataclass(frozen=True, eq=False, repr=False)
class RowWise(Operator):
    """Stays indexed on indexed input, so only the rows that are asked for pass through it."""

    reads_on_demand = passes_ids = shares_cursor = True
    # Set by the optimizer, when its blocks on a stream should be whole batches of this size.
    group_rows: int = field(default=0, kw_only=True)

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        """The output for the input rows that have these ordinals."""
        raise NotImplementedError

    @cached_property
    def indexed(self) -> bool:
        return self.source.indexed

    @cached_property
    def varies(self) -> bool:
        return self.source.varies

    @cached_property
    def is_costly(self) -> bool:
        """Whether its blocks on a stream are worth sizing by their cost."""
        return bool(self.stages)

    def identify(self, positions: Array, context: PassContext) -> Array:
        return self.source.identify(positions, context)

    def reach(self, limit: int, context: PassContext) -> int:
        return self.source.reach(limit, context)

    def take(self, positions: Array, context: PassContext) -> Work:
        def whole(part: Array) -> Work:
            return self.apply(self.source.take(part, context), part, context)

        return shared_among_workers(whole, positions, self, context)

    def stream(self, context: PassContext, state: State) -> Stream:
        feed, sizer = Feed(self.source, context, state), context.runtime.sizer(self.name)

        def part(piece: Piece, first: int, start: int, stop: int) -> Work:
            start, stop = first + start, first + stop
            ordinals = np.asarray(piece.block.columns.get(ORDINALS, piece.ordinals))

            def run(rows: Array) -> Work:
                low, high = int(rows[0]), int(rows[-1]) + 1
                return self.apply(piece.block.slice(low, high), ordinals[low:high], context)

            if not self.group_rows:
                return self.apply(piece.block.slice(start, stop), ordinals[start:stop], context)
            return shared_among_workers(run, np.arange(start, stop), self, context)

        def pull() -> Piece | None:
            if size := self.group_rows:
                return feed.gather(max(1, min(feed.fill(size), sizer.rows) // size) * size)
            return feed.pull_about(sizer.most_uncut if self.is_costly else ENDLESS)

        def requests(piece: Piece) -> Iterator[tuple[Work, After]]:
            try:
                yield divisible(len(piece.block), partial(part, piece, 0)), piece.after
            except Exception:
                # The rows before the one that cannot be asked for are still delivered.
                for row in range(len(piece.block)):
                    work = divisible(1, partial(part, piece, row))
                    yield work, partial(skipping, piece.after, row)

        return ahead(chain.from_iterable(map(requests, iter(pull, None))), context, sizer)


def shared_among_workers(
    take: Callable[[Array], Work], positions: Array, operator: Operator, context: PassContext
) -> Work:
    """`take(positions)`, cut into several tasks if one would keep the other workers waiting."""
    wanted = max((_tasks(stage, positions, context) for stage in operator.stages), default=1)
    parts = min(len(positions), wanted)
    if parts < 2:
        return take(positions)
    join = Stage(f"{operator.name} (joining)", _join, Place.CALLER)
    return context.work(join, *map(take, np.array_split(positions, parts)))


def _tasks(stage: Stage, positions: Array, context: PassContext) -> int:
    executor, totals = context.executor(stage), context.runtime.meter.totals[stage.name]
    workers, is_user_code = executor.workers, isinstance(stage.place, Workers)
    if workers < 2 or not totals.task_rows:
        return workers if is_user_code else 1
    cost = totals.task_cost / totals.task_rows * len(positions)
    most = executor.task_seconds * (_USER_TASKS if is_user_code else _BUILT_IN_TASKS)
    return math.ceil(cost / most)


def _join(*blocks: Block) -> Block:
    return Block.concat(blocks)


@dataclass(frozen=True, eq=False, repr=False)
class Project(RowWise):
    names: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.names

    def check(self) -> None:
        self.require(self.names)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return self.names

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, names=tuple(name for name in self.names if name in wanted))

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        return context.work(self._stage, rows)

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, partial(Block.select, names=self.names), Place.GLUE)


@dataclass(frozen=True, eq=False, repr=False)
class Rename(RowWise):
    new_names: Mapping[str, str]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.new_names.get(name, name) for name in self.source.columns)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        old = self.source.declared
        pairs = zip(self.source.columns, self.columns, strict=True)
        return {new: replace(old[name], name=new) for name, new in pairs if name in old}

    def check(self) -> None:
        self.require(self.new_names)
        self.refuse_clashes()

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return (name for name in self.source.columns if self.new_names.get(name, name) in wanted)

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        return context.work(self._stage, rows)

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, partial(_rename, self.new_names), Place.GLUE)


def _rename(new_names: Mapping[str, str], block: Block) -> Block:
    columns = {new_names.get(name, name): column for name, column in block.columns.items()}
    faults = (
        f._replace(column=f.column and new_names.get(f.column, f.column)) for f in block.faults
    )
    return Block(columns, len(block), faults, block.origin)


@dataclass(frozen=True, eq=False, repr=False)
class Validate(RowWise):
    specs: tuple[ColumnSpec, ...]

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {**self.source.declared, **{spec.name: spec for spec in self.specs}}

    def check(self) -> None:
        self.require(spec.name for spec in self.specs)

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        return context.work(self._stage, rows, args=(ordinals,))

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, partial(_validate, self.specs), Place.GLUE)


def _validate(specs: tuple[ColumnSpec, ...], block: Block, ordinals: Array) -> Block:
    faults = [
        fault
        for spec in specs
        for fault in cell_faults(block, spec.name, partial(mismatch, spec=spec), ordinals)
    ]
    return block.with_faults(faults).using([spec.name for spec in specs])


def cell_faults(
    block: Block, name: str, problem: Callable[[object], SchemaError | None], ordinals: Array
) -> list[Fault]:
    """A fault for each cell with a problem of type or shape. One cell speaks for all like it."""
    column = block.columns[name]
    if not any(problem(column_math.cell_at(column, row)) for row in column_math.samples(column)):
        return []
    problems = enumerate(map(problem, column_math.views(column)))
    return [block.fault(row, error, ordinals[row], name) for row, error in problems if error]
