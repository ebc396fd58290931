"""What every operator answers.

An operator is a frozen description; all that changes while it runs lives in the context or in a
generator. An indexed one answers `reach` and `take`. Any other implements `stream`. Consumers call
`open`, which serves both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ...schema.column import ColumnSpec
from ...schema.errors import SchemaError, as_pipeline_error
from ...schema.types import Array
from ..blocks.block import Block
from ..runtime.context import PassContext, Purpose
from ..runtime.lookahead import ahead
from ..runtime.meter import Section
from ..runtime.runtime import RUNNING
from ..runtime.task import Stage
from ..runtime.work import Work, divisible

# A position in a stream, as JSON. `{}` is the start, and "at" counts the rows that came out.
State: TypeAlias = dict[str, Any]
# The state once so many rows of a block are consumed. It must not depend on where blocks end.
After: TypeAlias = Callable[[int], State]
Stream: TypeAlias = Iterator[tuple[Block, After]]

# More rows than any finite pipeline has.
ENDLESS = 2**62


class UnknownLength(Exception):
    """The length cannot be found without running user code."""


class Piece(NamedTuple):
    """Consecutive rows of a stream, from the ordinal `start`."""

    block: Block
    start: int
    after: After

    @property
    def ordinals(self) -> Array:
        return np.arange(self.start, self.start + len(self.block))


def stateless(rows: int) -> State:
    """The `After` of a stream whose row count says everything."""
    return {}


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    name: str
    inputs: tuple[Operator, ...]
    # Whether it can make a stream's rows without reading further than they need.
    reads_on_demand: ClassVar[bool] = False

    @property
    def source(self) -> Operator:
        return self.inputs[0]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The output's columns. Wrong names are left for `check` to find."""
        return self.source.columns

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        """What a schema says about the output's columns, where that still holds."""
        return self.source.declared if self.inputs else {}

    @cached_property
    def indexed(self) -> bool:
        return False

    @cached_property
    def endless(self) -> bool:
        """Whether it never ends, unless it is empty."""
        return any(item.endless for item in self.inputs)

    @cached_property
    def steady(self) -> bool:
        """Whether every pass has the same length, if it is indexed."""
        return all(item.steady for item in self.inputs)

    @cached_property
    def varies(self) -> bool:
        """Whether one pass may differ from another. Only `repeat`'s speed depends on False."""
        return True

    @cached_property
    def may_wait(self) -> bool:
        """Whether its rows come from a generator, which may be waiting for the consumer."""
        return not self.indexed and any(item.may_wait for item in self.inputs)

    @cached_property
    def rows_ahead(self) -> int:
        """How many of its rows a `prefetch` in its indexed input asks to have on their way."""
        return max((item.rows_ahead for item in self.inputs), default=0)

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages whose place `explain()` shows."""
        return ()

    @property
    def remark(self) -> str:
        """Anything else that `explain()` should say."""
        return ""

    def check(self) -> None:
        """Raise if columns are unknown or clash. Called when iteration starts."""

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        """The input columns that it takes to make the `wanted` output columns."""
        return (name for item in self.inputs for name in item.columns)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        """This operator, doing less work if it can since only `wanted` columns are used."""
        return self

    def reach(self, limit: int, context: PassContext) -> int:
        """The smaller of `limit` and the length, found with as little work as possible."""
        if self.endless and limit >= ENDLESS:
            return limit
        if context.purpose is Purpose.LENGTH:
            raise UnknownLength(self.name)
        count = 0
        for piece in self.open(context, {}) if limit else ():
            for fault in piece.block.faults:
                if fault.column is None and count + fault.row < limit:
                    raise fault.error
            count += len(piece.block)
            if count >= limit:
                break
        return min(count, limit)

    def take(self, positions: Array, context: PassContext) -> Work:
        """The rows at one or more int64 positions, all below a `reach`, in any order."""
        raise NotImplementedError

    def stream(self, context: PassContext, state: State) -> Stream:
        """The rows that follow `state`. Each `After` is only asked about 1 row or more."""
        raise NotImplementedError

    def open(self, context: PassContext, state: State) -> Iterator[Piece]:
        """The rows that follow `state`, in non-empty pieces, timed and with errors named."""
        if context.demand is not None and not self._follows_demand(context):
            context = context._replace(demand=None)
        stream = self._scan(context, state) if self.indexed else self.stream(context, state)
        context.runtime.open_streams.add(stream)
        at, prepares = state.get("at", 0), self.indexed and bool(self.inputs)
        while True:
            context.ensure_open()
            with Section(context.runtime.meter, self.name, prepares) as section:
                outer = RUNNING.set(context.runtime)
                try:
                    block, after = next(stream)
                except StopIteration:
                    return
                except Exception as error:
                    failure = as_pipeline_error(error, self.name)
                    raise failure from failure.__cause__
                finally:
                    RUNNING.reset(outer)
                section.rows = len(block)
            for fault in block.faults:
                as_pipeline_error(fault.error, self.name)
            if len(block):
                yield Piece(block, at, partial(_counted, after, at))
                at += len(block)

    def require(self, names: Iterable[str]) -> None:
        """Raise unless the first input has all these columns, or is too empty to know its own."""
        for name in names if self.source.columns else ():
            if name not in self.source.columns:
                message = f"there is no such column; the columns are {list(self.source.columns)}"
                raise SchemaError(message, stage=self.name, column=name)

    def refuse_clashes(self) -> None:
        if len(set(self.columns)) < len(self.columns):
            name = next(name for name in self.columns if self.columns.count(name) > 1)
            message = f"two columns would have this name, in {list(self.columns)}; rename one"
            raise SchemaError(message, stage=self.name, column=name)

    def _follows_demand(self, context: PassContext) -> bool:
        """Workers need rows in advance, so a stage that has them reads ahead after all."""
        has_workers = any(context.executor(stage).workers for stage in self.stages)
        return self.reads_on_demand and self.may_wait and not has_workers

    def _scan(self, context: PassContext, state: State) -> Stream:
        requests = scanning(self, self.reach, self.take, context, state.get("at", 0))
        return ahead(requests, context, context.runtime.sizer(self.name), self.rows_ahead)


def scanning(
    operator: Operator,
    reach: Callable[[int, PassContext], int],
    take: Callable[[Array, PassContext], Work],
    context: PassContext,
    at: int,
) -> Iterator[tuple[Work, After]]:
    """The work for each next block of an indexed operator, from the position `at`."""
    sizer, most = context.runtime.sizer(operator.name), ENDLESS

    def part(first: int, start: int, stop: int) -> Work:
        return take(np.arange(first + start, first + stop), context)

    while True:
        rows = min(sizer.horizon, most)
        try:
            stop = reach(at + rows, context)
            if stop <= at:
                return
            work = divisible(sizer.share_of(stop - at), partial(part, at))
        except Exception:
            if rows == 1:
                raise
            # Close in on the first row that needs what is broken, and deliver the rest.
            most = rows // 2
            continue
        yield work, stateless
        at, most = at + work.length, min(2 * most, ENDLESS)


def walk(root: Operator) -> Iterator[Operator]:
    """Every operator of a plan once, inputs first."""
    seen: set[Operator] = set()

    def visit(operator: Operator) -> Iterator[Operator]:
        if operator not in seen:
            seen.add(operator)
            for item in operator.inputs:
                yield from visit(item)
            yield operator

    return visit(root)


def _counted(after: After, start: int, rows: int) -> State:
    return {**after(rows), "at": start + rows}
