"""`pack`: several sequences in each row of a fixed length."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import Array
from ...blocks import row_ids
from ...blocks.block import Block
from ...kernels.grouping import Packer
from ...runtime.context import PassContext
from ...runtime.lookahead import ahead, skipping
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import After, Operator, Piece, State, Stream
from ..cursors import CursorForm, each, is_count, list_of, optional
from ..feed import Feed
from ..lengths import lengths_of
from .backlog import Backlog, Held
from .leftovers import Cuts, Spans
from .measuring import FAILED, non_scalars
from .tracks import Segments, Track, assemble

_KEEP_SEQUENCES = "name the column in per_segment=, or project() it away"


@dataclass(frozen=True, eq=False, repr=False)
class Pack(Operator):
    """Packs are filled a window at a time. A failed row closes the window, and has one to itself.

    The state is the input's before the window's first row, how many items of that row were "cut"
    off for earlier windows, and how many of the window's packs are "done". For `adapt=True` it may
    also have what `Spans.record` says of the window, and afterwards the `Cuts` that are left.
    """

    # One length for all columns, or one for each.
    length: int | Mapping[str, int]
    # Whether to cut rows so as to fill each pack, rather than to find a pack where they fit.
    concatenate: bool
    overlong: str
    open_packs: int
    pad_value: Any
    # Scalar columns, of which a pack holds one value for each segment.
    per_segment: tuple[str, ...] = ()
    unused: frozenset[str] = frozenset()

    @cached_property
    def tracks(self) -> tuple[Track, ...]:
        names = tuple(name for name in self.source.columns if name not in self.per_segment)
        if isinstance(self.length, int):
            return (Track(names, self.length, "", self.unused),)
        return tuple(
            Track((n,), self.length[n], f"{n}_", self.unused) for n in names if n in self.length
        )

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns + tuple(name for track in self.tracks for name in track.added)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        known = self.source.declared
        specs = {
            name: replace(known[name], shape=(), default=None, rank=None, ragged_rank=1)
            for name in self.per_segment
            if name in known
        }
        for track in self.tracks:
            specs |= {n: _packed(known[n], track.length) for n in track.columns if n in known}
            specs |= {name: ColumnSpec(name, dtype.int32, (track.length,)) for name in track.added}
        return specs

    def check(self) -> None:
        for by_column in (self.length, self.pad_value):
            self.require(by_column if isinstance(by_column, Mapping) else ())
        self.require(self.per_segment)
        packed = [name for track in self.tracks for name in track.columns]
        if self.per_segment and self.source.columns and not packed:
            raise SchemaError("per_segment leaves no column to pack", stage=self.name)
        for name in self.source.columns:
            if name not in (*packed, *self.per_segment):
                message = "the column has no length; give it one, or project it away"
                raise SchemaError(message, stage=self.name, column=name)
        self.refuse_clashes()

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, unused=self.unused.union(self.columns) - wanted)

    def cursor_form(self, state: State) -> CursorForm:
        runs, ids = optional(list_of(each([is_count] * 4))), optional(row_ids.is_encoded)
        record = {"delivered": ids, "waiting": ids, "partly": runs, "cuts": runs}
        return {"input": self.source.accepts, "cut": is_count, "done": is_count, **record}

    def record(self, context: PassContext, state: State, delivered: Array, stop: int) -> State:
        """`Spans.record` of the packs from the state's window up to the ordinal `stop`.

        It reads their rows again. Of the packs after the state, those in `delivered` are out.
        """
        first = state.get("at", 0) - state.get("done", 0)
        found: list[Spans] = []
        for _, _, windows in self._closed_windows(context._replace(tracks_rows=True), state):
            found += [windows.spans] if found else [windows.cut_off(0), windows.spans]
            if first + windows.bounds[-1, 0] >= stop:
                break
        if not found:
            return {}
        spans = Spans.joined(found)
        spans = spans.where(first + spans.packs < stop)
        packs = first + spans.packs
        return spans.record((packs < state.get("at", 0)) | np.isin(packs, delivered))

    def stream(self, context: PassContext, state: State) -> Stream:
        sizer = context.runtime.sizer(self.name)

        def requests(first: int) -> Iterator[tuple[Work, After]]:
            for block, segments, windows in self._closed_windows(context, state):
                end = int(windows.bounds[-1, 0])
                while first < end:
                    stop = min(first + sizer.rows, end)
                    work = context.work(self._stage, block, args=(segments.between(first, stop),))
                    yield work, partial(skipping, windows.state, first)
                    first = stop

        return ahead(requests(state.get("done", 0)), context, sizer)

    def _closed_windows(
        self, context: PassContext, state: State
    ) -> Iterator[tuple[Block, Segments, _Windows]]:
        keeps_record = self.may_be_rechosen or self.is_mapped
        tracking = context._replace(
            tracks_rows=context.tracks_rows or keeps_record or "cuts" in state
        )
        feed = Feed(self.source, tracking, state.get("input", {}))
        backlog, cuts = Backlog(), Cuts(state.get("cuts", ()))
        packed = [name for track in self.tracks for name in track.columns]
        start = np.array([[0, feed.at, state.get("cut", 0)]])
        capacities = [track.length for track in self.tracks]
        packer = Packer(capacities, self.open_packs, self.concatenate, *start[0, 1:])

        def placements() -> Iterator[tuple[Array, Array]]:
            for piece in feed:
                block, lengths = self._measure(cuts.applied(piece, packed))
                backlog.add(piece._replace(block=block), lengths)
                yield packer.add(lengths)
            yield packer.finish()

        waiting: list[Array] = []
        for placed, closed in placements():
            waiting.append(placed)
            if len(closed):
                held, block = backlog.held(), backlog.joined()
                bounds, start = np.concatenate([start, closed]), closed[-1:]
                placed = np.concatenate(waiting)
                is_closed = placed[:, 0] < start[0, 0]
                waiting = [placed[~is_closed]]
                backlog.keep(held.ordinals >= start[0, 1])
                segments = Segments.of(placed[is_closed], held)
                ids = row_ids.NO_IDS if block.ids is None else block.ids
                yield block, segments, _Windows(held, ids, segments, bounds, cuts, keeps_record)

    @property
    def _advice_on_unequal_columns(self) -> str:
        advice = "give each column a length of its own"
        if self.concatenate or self.overlong == "split":
            return f"{advice}, and use method='first_fit' without overlong='split'"
        return advice

    def _measure(self, piece: Piece) -> tuple[Block, Array]:
        """Each row's length in each track, and the block with a fault for each unfit row."""
        block = piece.block.using(self.source.columns)
        lengths, faults = np.empty((len(block), len(self.tracks)), np.int64), []

        def fail(row: int, name: str, problem: str) -> None:
            faults.append(block.fault(row, SchemaError(problem, column=name), piece.start + row))

        for name in self.per_segment:
            for row, found in non_scalars(block.columns[name]):
                fail(row, name, f"expected a scalar, found {found}; take it out of per_segment")
        for number, (names, most, *_) in enumerate(self.tracks):
            measures = [lengths_of(piece, name, _KEEP_SEQUENCES) for name in names]
            faults += [fault for _, unfit in measures for fault in unfit]
            own = measures[0][0]
            for name, (other, _) in zip(names[1:], measures[1:], strict=True):
                for row in np.flatnonzero(other != own).tolist():
                    found = f"{other[row]} items, but {names[0]!r} has {own[row]}"
                    fail(row, name, f"it has {found}; {self._advice_on_unequal_columns}")
            for row in np.flatnonzero(own > most).tolist() if self.overlong == "error" else ():
                # Columns with lengths of their own cannot be split.
                split = "overlong='split' or " if len(self.tracks) == 1 else ""
                advice = f"pass {split}overlong='truncate'"
                fail(row, names[0], f"it has {own[row]} items, but a pack holds {most}; {advice}")
            lengths[:, number] = np.minimum(own, most) if self.overlong == "truncate" else own
        block = block.with_faults(faults)
        lengths[[fault.row for fault in block.faults]] = FAILED
        return block, lengths

    @cached_property
    def _stage(self) -> Stage:
        values = self.pad_value
        if not isinstance(values, Mapping):
            values = dict.fromkeys(self.source.columns, values)
        return Stage(
            self.name, partial(assemble, self.tracks, self.per_segment, values), Place.LOCAL
        )


class _Windows(NamedTuple):
    """Windows that closed together. Packs are counted from where the stream was opened."""

    held: Held
    ids: Array
    segments: Segments
    # Where each window starts, and the last one ends, as (pack, ordinal, cut).
    bounds: Array
    cuts: Cuts
    keeps_record: bool

    @property
    def spans(self) -> Spans:
        packs, rows, _, starts, sizes = self.segments
        return Spans(packs, self.ids[rows], starts, sizes[:, 0], self.held.measures[rows, 0])

    def cut_off(self, number: int) -> Spans:
        """What earlier windows took of that window's first row, if anything, as part of pack -1."""
        _, ordinal, cut = self.bounds[number].tolist()
        rows = np.full(int(cut > 0), ordinal - self.held.ordinals[0])
        packs, starts, sizes = (np.full(len(rows), value) for value in (-1, 0, cut))
        return Spans(packs, self.ids[rows], starts, sizes, self.held.measures[rows, 0])

    def state(self, packs: int) -> State:
        """The state once so many packs are out."""
        number = int(np.searchsorted(self.bounds[:, 0], packs, side="right")) - 1
        first, ordinal, cut = self.bounds[number].tolist()
        state = {"input": self.held.marks.before(ordinal), "cut": cut, "done": packs - first}
        if self.keeps_record and (cut or packs > first):
            stop = self.bounds[number + 1, 0] if packs > first else first
            own = self.spans.where((first <= self.segments.packs) & (self.segments.packs < stop))
            spans = Spans.joined([self.cut_off(number), own])
            state |= spans.record(spans.packs < packs)
        return state | self.cuts.state(ordinal)


def _packed(spec: ColumnSpec, length: int) -> ColumnSpec:
    spec = replace(spec, default=None, rank=None)
    if spec.sparse or spec.ragged_rank > 1:
        return spec
    item = None if spec.shape is None else spec.shape[1 - spec.ragged_rank :]
    return replace(spec, shape=None if item is None else (length, *item), ragged_rank=0)
