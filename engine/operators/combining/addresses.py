"""A mix of indexed inputs, as a stream of addresses and a step that reads the rows at them.

That opens no stream for each input. And since the reading is row-wise, a rank can drop other ranks'
rows before it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import Operator, State, Stream, is_plain
from ..order import grouped
from ..rowwise import RowWise
from .mix import Mix

# No user's column can have these names.
_INPUT, _POSITION = "\1input", "\1position"
_FIRST_ROWS, _MOST_ROWS = 2**10, 2**17


def by_address(mix: Mix) -> MixedRows:
    """The same rows and states."""
    return MixedRows(mix.name, (Addresses(f"{mix.name} choices", (), mix), *mix.inputs), mix)


@dataclass(frozen=True, eq=False, repr=False)
class Addresses(Operator):
    """For each row of the mix, its input and its position there."""

    mix: Mix
    passes_ids = True

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return _INPUT, _POSITION

    @cached_property
    def endless(self) -> bool:
        return self.mix.endless

    @cached_property
    def may_be_rechosen(self) -> bool:
        return self.mix.may_be_rechosen

    def reach(self, limit: int, context: PassContext) -> int:
        return self.mix.reach(limit, context)

    def stream(self, context: PassContext, state: State) -> Stream:
        mix, cursors = self.mix, self.mix.unpacked(state.get("inputs"), {})
        if not all(map(is_plain, cursors)):
            # After `adapt=True` an input may have to be read as a stream, so these are real rows.
            yield from mix.stream(context, state)
            return
        progress, count = mix.progress_at(state), _FIRST_ROWS
        taken = np.array([cursor.get("at", 0) for cursor in cursors])
        while len(picks := mix.drawn(progress, count, context)):
            try:
                positions = self._positions(picks, taken, context)
            except Exception:
                if count == 1:
                    raise
                count //= 2  # This closes in on the first row that needs what is broken.
                continue
            if not len(positions):
                if (rest := mix.without(progress, int(picks[0]))) is None:
                    return
                progress = rest
                continue
            picks = picks[: len(positions)]
            block = Block({_INPUT: picks, _POSITION: positions}, len(picks))
            if context.tracks_rows:
                block = block.with_ids(mix.ids_in_inputs(picks, positions, context))
            after = partial(mix.advanced, progress, picks, np.ones_like(picks), context)
            cursors_after = partial(_cursors, taken, picks)
            yield block, partial(mix.state, cursors_after, after, state.get("removed"))
            progress, taken = after(len(picks)), taken + np.bincount(picks, minlength=len(taken))
            count = min(max(_FIRST_ROWS, 8 * len(picks)), 8 * count, _MOST_ROWS)

    def _positions(self, picks: Array, taken: Array, context: PassContext) -> Array:
        """The positions of the picked rows, up to the first that its input does not have."""
        positions, stop = np.empty_like(picks), len(picks)
        for number, turns in grouped(picks, np.arange(len(picks)))[0]:
            first, item = int(taken[number]), self.mix.inputs[number]
            rows = item.reach(first + len(turns), self.mix.input_context(number, context)) - first
            positions[turns] = np.arange(first, first + len(turns))
            if rows < len(turns):
                stop = min(stop, int(turns[max(rows, 0)]))
        return positions[:stop]


def _cursors(taken: Array, picks: Array, rows: int) -> dict[int, State]:
    counts = taken + np.bincount(picks[:rows], minlength=len(taken))
    return {number: {"at": at} if at else {} for number, at in enumerate(counts.tolist())}


@dataclass(frozen=True, eq=False, repr=False)
class MixedRows(RowWise):
    """Its first input gives addresses in the others."""

    mix: Mix

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.mix.columns + self._added

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.mix.declared

    @cached_property
    def endless(self) -> bool:
        return self.mix.endless

    @cached_property
    def is_costly(self) -> bool:
        return True

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        assert isinstance(rows, Block)
        if _INPUT not in rows.columns:
            return context.work(self._stage, rows, args=(rows.select(()),))
        numbers, positions = np.asarray(rows.columns[_INPUT]), np.asarray(rows.columns[_POSITION])
        gathered = self.mix.gathered(numbers, positions, context)
        return context.work(self._stage, gathered, args=(rows.select(self._added),))

    @cached_property
    def _added(self) -> tuple[str, ...]:
        """The columns that a selection of the addresses has added."""
        return tuple(name for name in self.source.columns if name not in (_INPUT, _POSITION))

    @cached_property
    def _stage(self) -> Stage:
        return Stage(f"{self.name} (joining)", _beside, Place.GLUE)


def _beside(rows: Block, addresses: Block) -> Block:
    block = rows.with_columns(addresses.columns)
    return block if addresses.ids is None else block.with_ids(addresses.ids)
