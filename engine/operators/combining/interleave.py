"""`interleave` and `flat_map`: each input row becomes a pipeline, and those are read in turn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError, SchemaError
from ...blocks import cells
from ...blocks.block import Block
from ...runtime.context import Demand, DrawSite, PassContext, Purpose, scratch_context
from ...runtime.draws import RowScope
from ..base import Operator, Piece, State, Stream, stateless
from ..cursors import CursorForm, below, is_count, is_cursor, list_of, of_form
from ..feed import Feed
from ..user_code import user_error
from .weaving import weave

# How many failed rows the search for the output's columns passes over.
_MOST_PROBES = 100


class _Inner(NamedTuple):
    """What the first inner pipeline says about them all."""

    columns: tuple[str, ...]
    declared: Mapping[str, ColumnSpec]
    may_wait: bool


Found: TypeAlias = list[_Inner]


class _Slot(NamedTuple):
    """An open inner pipeline: the input row that made it, and the input's state before that row."""

    row: int
    before: Callable[[], State]
    feed: Feed


@dataclass(frozen=True, eq=False, repr=False)
class Interleave(Operator):
    """Takes `block_length` rows from each of `cycle_length` slots in turn, in tf.data's order.

    A slot that runs out loses its turn, and opens the next input row when its turn comes again.
    """

    function: Callable[..., Any]
    # Turns what the function returned into a checked plan.
    prepare: Callable[[Any, PassContext], Operator]
    cycle_length: int
    block_length: int
    site: DrawSite
    level: int
    # The columns, once found. All plans of one dataset share this, so they are looked for once.
    found: Found = field(compare=False)
    reads_on_demand = True

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self._first_inner().columns

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self._first_inner().declared

    @cached_property
    def may_wait(self) -> bool:
        return bool(self.columns) and self._first_inner().may_wait

    def cursor_form(self, state: State) -> CursorForm:
        slot = of_form({"slot": below(self.cycle_length), "row": is_count, "input": is_cursor})
        turn = below(self.cycle_length * self.block_length)
        return {
            "input": self.source.accepts,
            "opened": is_count,
            "slots": list_of(slot),
            "turn": turn,
        }

    def stream(self, context: PassContext, state: State) -> Stream:
        names, sizer = self.columns, context.runtime.sizer(self.name)
        # Input rows are used one at a time, so a generator is never asked for more.
        outer = Feed(self.source, context._replace(demand=Demand()), state.get("input", {}))
        slots = self._reopen(outer, state, context)
        turn, period = state.get("turn", 0), self.cycle_length * self.block_length
        while slots or outer.fill(1) or outer.failed:
            number = turn // self.block_length
            if number not in slots and (piece := outer.gather(1)):
                slots[number] = self._open(piece, {}, context)
            if number in slots:
                turns = (turn + np.arange(min(sizer.rows, context.rows_wanted))) % period
                picks = turns // self.block_length
                if len(slots) < self.cycle_length:
                    is_open = np.isin(picks, list(slots))
                    # An empty slot is filled on its turn or, once the input has ended, passed over.
                    if outer.fill(1) or outer.failed:
                        is_open = np.logical_and.accumulate(is_open)
                    turns, picks = turns[is_open], picks[is_open]
                feeds = {n: slot.feed for n, slot in slots.items()}
                if woven := weave(feeds, picks, sizer, names):
                    next_turns = (turns + 1) % period
                    yield woven.block, self._after(outer, slots, woven.states, next_turns.item)
                    turn = int(next_turns[len(woven.block) - 1])
                    continue
                del slots[number]
            turn = (number + 1) * self.block_length % period

    def _after(
        self,
        outer: Feed,
        slots: dict[int, _Slot],
        states: Callable[[int], dict[int, State]],
        next_turn: Callable[[int], int],
    ) -> Callable[[int], State]:
        rows = {number: slot.row for number, slot in sorted(slots.items())}
        oldest, opened = min(slots.values(), key=lambda slot: slot.row).before, outer.at

        def after(count: int) -> State:
            inner = states(count)
            listed = [{"slot": n, "row": row, "input": inner[n]} for n, row in rows.items()]
            return {
                "input": oldest(),
                "opened": opened,
                "slots": listed,
                "turn": next_turn(count - 1),
            }

        return after

    def _reopen(self, outer: Feed, state: State, context: PassContext) -> dict[int, _Slot]:
        """Replay the input from the oldest open slot's row, making only the open slots again."""
        saved = {entry["row"]: entry for entry in state.get("slots", ())}
        slots = {}
        while outer.at < state.get("opened", 0) and (piece := outer.gather(1)):
            if entry := saved.get(piece.start):
                slots[entry["slot"]] = self._open(piece, entry["input"], context)
        return slots

    def _open(self, piece: Piece, state: State, context: PassContext) -> _Slot:
        inner = self._expand(piece, context)
        if isinstance(inner, PipelineError):
            inner = _Failed(self.name, (), self.columns, inner)
        elif inner.columns != self.columns and inner.columns:
            message = f"expected the columns {list(self.columns)}, found {list(inner.columns)}"
            raise piece.block.fault(0, SchemaError(message), piece.start).error
        inner_context = context.branch(self.level, piece.start + 1)
        if context.lane is not None:
            # The row is this lane's alone, and so is all of the dataset that it makes.
            inner_context = inner_context.branch(0, context.lane.index + 1)._replace(lane=None)
        return _Slot(piece.start, partial(piece.after, 0), Feed(inner, inner_context, state))

    def _expand(self, piece: Piece, context: PassContext) -> Operator | PipelineError:
        if piece.block.faults:
            return piece.block.faults[0].error
        row = [next(cells.export(column)) for column in piece.block.columns.values()]
        with RowScope(context.key(self.site)) as scope:
            scope.ordinal = piece.start
            try:
                return self.prepare(self.function(*row), context)
            except Exception as error:
                return piece.block.fault(0, user_error(error), piece.start).error

    def _first_inner(self) -> _Inner:
        if not self.found:
            with scratch_context(Purpose.PEEK) as context:
                errors = []
                for inner in islice(self._inners(context), _MOST_PROBES):
                    if isinstance(inner, PipelineError):
                        errors.append(inner)
                    elif inner.columns:
                        self.found.append(_Inner(inner.columns, inner.declared, inner.may_wait))
                        break
                else:
                    if errors:
                        errors[0].stage = errors[0].stage or self.name
                        raise errors[0]
                    return _Inner((), {}, False)
        return self.found[0]

    def _inners(self, context: PassContext) -> Iterator[Operator | PipelineError]:
        outer = Feed(self.source, context._replace(demand=Demand()), {})
        while piece := outer.gather(1):
            yield self._expand(piece, context)


@dataclass(frozen=True, eq=False, repr=False)
class _Failed(Operator):
    """Stands for the pipeline that a failed row would have made."""

    names: tuple[str, ...]
    error: PipelineError

    def stream(self, context: PassContext, state: State) -> Stream:
        if not state:
            yield Block.failed(self.names, self.error), stateless
