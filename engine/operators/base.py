"""What every operator answers.

An operator is a frozen description; all that changes while it runs lives in the context or in a
generator. An indexed one answers `reach` and `take`. Any other implements `stream`. Consumers call
`open`, which serves both.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, TypeAlias
from weakref import WeakSet

import numpy as np

from ...schema.column import ColumnSpec
from ...schema.errors import SchemaError, as_pipeline_error, no_such_column
from ...schema.types import Array
from ..blocks import row_ids
from ..blocks.block import Block
from ..runtime.context import PassContext, Purpose
from ..runtime.lookahead import ahead
from ..runtime.meter import Section
from ..runtime.runtime import RUNNING
from ..runtime.task import Stage
from ..runtime.work import Work, divisible
from . import continuation
from .cursors import CursorForm, is_count, is_cursor, list_of, of_form, optional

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
        return np.arange(self.start, self.start + self.block.length)


def stateless(rows: int) -> State:
    """The `After` of a stream whose row count says everything."""
    return {}


def is_plain(state: State) -> bool:
    """Whether a row count is all there is to it. Only such a cursor is a position in an index."""
    return len(state) <= 1


def keeping(after: After, rows: Array) -> After:
    """The `After` of an operator that keeps these rows of a piece, in order."""
    return lambda count: {"input": after(int(rows[count - 1]) + 1)}


@dataclass(frozen=True, eq=False, repr=False)
class Operator:
    name: str
    inputs: tuple[Operator, ...]
    # Whether it can make a stream's rows without reading further than they need.
    reads_on_demand: ClassVar[bool] = False
    # Whether its rows are its inputs' rows, with their ids. Any other operator names its own.
    passes_ids: ClassVar[bool] = False
    # Whether its cursor is simply its input's.
    shares_cursor: ClassVar[bool] = False
    # Set on the last operator of a file source. It plans that source again, for some of its files
    # and columns.
    replan: Callable[[Sequence[int], Sequence[str]], Operator] | None = field(
        default=None, kw_only=True, compare=False
    )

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
        """Whether one pass may differ from another. True is safe, but makes `repeat` slower."""
        return True

    @cached_property
    def may_wait(self) -> bool:
        """Whether its rows come from a generator, which may be waiting for the consumer."""
        return not self.indexed and any(item.may_wait for item in self.inputs)

    @cached_property
    def may_be_rechosen(self) -> bool:
        """Whether a step that `adapt=True` can remove has a say in which rows there are.

        If so, a window above cannot be read again after a change, and must save its rows' ids.
        """
        return any(item.may_be_rechosen for item in self.inputs)

    @cached_property
    def is_mapped(self) -> bool:
        """Whether a `map`, which `adapt=True` can remove, has a say in the lengths of its cells."""
        return any(item.is_mapped for item in self.inputs)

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

    def identify(self, positions: Array, context: PassContext) -> Array:
        """The ids of the rows at these positions."""
        return row_ids.ids_of(context.source_pass, positions)

    def over_files(self, numbers: Sequence[int]) -> Operator:
        """The same steps over only some files of the one source below."""
        if self.replan is not None:
            return self.replan(numbers, self.columns)
        return replace(self, inputs=(self.source.over_files(numbers),))

    def cursor_form(self, state: State) -> CursorForm:
        """What a cursor of its stream holds besides "at". `state` is the one that is checked."""
        return {}

    def accepts(self, state: Any) -> bool:
        """Whether that is a cursor of this operator."""
        if not is_cursor(state) or not state:
            return is_cursor(state)
        if self.shares_cursor:
            return self.source.accepts(state)
        if "from" in state:
            parts = state.get("parts", [{}])
            form = {"from": is_cursor, "parts": optional(list_of(continuation.is_part))}
            is_sound = of_form({"at": is_count, **form})(state) and bool(parts)
            return is_sound and self._for_part(parts[0]).accepts(state["from"])
        is_position = self.indexed and is_plain(state)
        return is_position or of_form({"at": is_count, **self.cursor_form(state)})(state)

    def open(self, context: PassContext, state: State) -> Iterator[Piece]:
        """The rows that follow `state`, in non-empty pieces, timed and with errors named."""
        pieces = self.pieces(context, state)
        if context.opened is not None:
            context.opened.add(pieces)
        return pieces

    def pieces(self, context: PassContext, state: State) -> Generator[Piece, None, None]:
        """What `open` gives. However it ends, it closes the streams that it has opened.

        Dropping them is not enough, since the traceback of a row's error can keep them alive.
        """
        opened: WeakSet[Generator[Piece, None, None]] = WeakSet()
        demand = context.demand if context.demand and self._follows_demand(context) else None
        context, runtime = context._replace(opened=opened, demand=demand), context.runtime
        is_continued = "from" in state and not self.shares_cursor
        is_scanned = self.indexed and is_plain(state)
        names_rows = (
            context.tracks_rows and not is_continued and (is_scanned or not self.passes_ids)
        )
        identify = self.identify if is_scanned else partial(Operator.identify, self)
        read = self._continued if is_continued else self._scan if is_scanned else self.stream
        stream = read(context._replace(tracks_rows=False) if names_rows else context, state)
        runtime.open_streams.add(stream)
        at, prepares = state.get("at", 0), self.indexed and bool(self.inputs)
        try:
            while True:
                context.ensure_open()
                with Section(runtime.meter, self.name, prepares) as section:
                    outer = RUNNING.set(runtime)
                    try:
                        block, after = next(stream)
                    except StopIteration:
                        return
                    except Exception as error:
                        failure = as_pipeline_error(error, self.name)
                        raise failure from failure.__cause__
                    finally:
                        RUNNING.reset(outer)
                    section.rows = length = block.length
                for fault in block.faults:
                    as_pipeline_error(fault.error, self.name)
                if length:
                    if names_rows:
                        block = block.with_ids(identify(np.arange(at, at + length), context))
                    yield Piece(block, at, partial(_counted, after, at))
                    at += length
        finally:
            runtime.open_streams.discard(stream)
            for reader in (stream, *opened):
                if isinstance(reader, Generator):
                    reader.close()

    def require(self, names: Iterable[str]) -> None:
        """Raise unless the first input has all these columns, or is too empty to know its own."""
        for name in names if self.source.columns else ():
            if name not in self.source.columns:
                raise no_such_column(name, self.source.columns, stage=self.name)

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
        sizer = context.runtime.sizer(self.name)

        def part(first: int, start: int, stop: int) -> Work:
            return self.take(np.arange(first + start, first + stop), context)

        def requests(at: int) -> Iterator[tuple[Work, After]]:
            most = ENDLESS
            while True:
                rows = min(sizer.horizon, most)
                try:
                    stop = self.reach(at + rows, context)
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

        return ahead(requests(state.get("at", 0)), context, sizer, self.rows_ahead)

    def _continued(self, context: PassContext, state: State) -> Stream:
        cursor, parts = state["from"], state.get("parts", [{}])
        while parts:
            delivered = continuation.delivered_in(parts[0])
            own = continuation.context_of(parts[0], context)
            for piece in self._for_part(parts[0]).open(own, cursor):
                block, rows = piece.block, np.arange(len(piece.block))
                if len(delivered) and piece.start <= delivered[-1]:
                    rows = np.flatnonzero(~np.isin(piece.ordinals, delivered))
                    block = block.take(rows)
                yield block, partial(_continued_state, keeping(piece.after, rows), parts, delivered)
            cursor, parts = {}, parts[1:]

    def _for_part(self, part: State) -> Operator:
        return self.over_files(continuation.files_of(part)) if "files" in part else self


def _continued_state(after: After, parts: list[State], delivered: Array, rows: int) -> State:
    return continuation.cursor_after(after(rows)["input"], parts, delivered)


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
