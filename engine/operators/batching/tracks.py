"""Copies segments into their packs, and numbers them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ....schema import offsets as offset_math
from ....schema.errors import SchemaError
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.block import Block, Fault, placeholders
from ...blocks.columns import Column
from .backlog import Held
from .scattering import in_rows_of, scatter
from .stacking import Stack, UnlikeCells, stack


class Track(NamedTuple):
    """Columns that are packed in step, and so share their segment ids and positions."""

    columns: tuple[str, ...]
    length: int
    prefix: str
    # The columns that nothing downstream uses, so that numbering items for them is wasted.
    unused: Set[str]

    @property
    def added(self) -> tuple[str, ...]:
        names = f"{self.prefix}segment_ids", f"{self.prefix}positions"
        return tuple(name for name in names if name not in self.unused)


class Segments(NamedTuple):
    """Runs of items, in the order of their packs. `sizes` has a column for each track."""

    packs: Array
    rows: Array
    ordinals: Array
    starts: Array
    sizes: Array

    @classmethod
    def of(cls, placed: Array, held: Held) -> Segments:
        """From what a `Packer` says about these consecutive rows."""
        packs, ordinals, starts, first_sizes = placed[np.argsort(placed[:, 0], kind="stable")].T
        rows = ordinals - held.ordinals[0]
        sizes = np.maximum(held.measures[rows], 0)
        sizes[:, 0] = first_sizes
        return cls(np.ascontiguousarray(packs), rows, ordinals, starts, sizes)

    def between(self, first: int, stop: int) -> Segments:
        """Those of some packs, which are numbered afresh."""
        low, high = np.searchsorted(self.packs, [first, stop])
        return Segments(self.packs[low:high] - first, *(part[low:high] for part in self[1:]))


def assemble(
    tracks: Sequence[Track],
    per_segment: Sequence[str],
    pad_values: Mapping[str, Any],
    block: Block,
    segments: Segments,
) -> Block:
    count = int(segments.packs[-1]) + 1
    bounds = np.searchsorted(segments.packs, np.arange(count + 1))
    firsts = bounds[segments.packs]
    ids = (np.arange(len(firsts)) - firsts + 1).astype(np.int32)
    # A pack is a batch of its segments' scalars, and fails as a batch does.
    scalars = block.select(per_segment).take(segments.rows)
    carried = stack(scalars, bounds, segments.ordinals, dict.fromkeys(per_segment, Stack()))
    columns, faults = carried.columns, carried.faults
    failed = {fault.row for fault in faults if fault.column is None}
    added: dict[str, Column] = {}
    for track, sizes in zip(tracks, segments.sizes.T, strict=True):
        starts = offset_math.from_lengths(sizes)[:-1]
        layout = _Placement(segments, sizes, starts - starts[firsts], track.length, count)
        for name in track.columns:
            packs = layout.all_at_once(block.columns[name], pad_values.get(name))
            if packs is None:
                packs, unfit = layout.one_by_one(block, name, pad_values.get(name), failed)
                faults += unfit
            columns[name] = packs
        for name in track.added:
            if name.endswith("segment_ids"):
                added[name] = layout.spread(np.repeat(ids, sizes), starts)
            else:
                positions = np.arange(track.length, dtype=np.int32)
                added[name] = layout.spread(positions, np.zeros_like(starts))
    return Block({name: columns[name] for name in block.columns} | added, count, faults)


class _Placement(NamedTuple):
    """Where each segment of one track lies within its pack."""

    segments: Segments
    sizes: Array
    slots: Array
    length: int
    pack_count: int

    def spread(self, items: Any, starts: Array, value: Any = None) -> Column:
        """Every pack, given where in `items` each segment starts."""
        count, slots = self.pack_count, self.segments.packs * self.length + self.slots
        items = scatter(items, starts, self.sizes, slots, count * self.length, value)
        column: Column = in_rows_of(self.length, items, count)
        return column

    def all_at_once(self, column: Column, value: Any) -> Column | None:
        if (sequences := column_math.as_ragged(column)) is None:
            return None
        starts = sequences.offsets[self.segments.rows] + self.segments.starts
        try:
            return self.spread(sequences.values, starts, value)
        except ValueError:
            return None  # Each pack will find the error for itself.

    def one_by_one(
        self, block: Block, name: str, value: Any, failed: Set[int]
    ) -> tuple[Column, list[Fault]]:
        packs, faults = [placeholders(1)] * self.pack_count, []
        bounds = np.searchsorted(self.segments.packs, np.arange(self.pack_count + 1))
        for pack, (low, high) in enumerate(pairwise(bounds.tolist())):
            try:
                if pack not in failed:
                    packs[pack] = self._one(block.columns[name], low, high, value)
            except ValueError as error:
                at = low + (error.row if isinstance(error, UnlikeCells) else 0)
                row, ordinal = self.segments.rows[at], self.segments.ordinals[at]
                fault = block.fault(row, SchemaError(str(error), column=name), ordinal)
                faults.append(Fault(pack, fault.error, name))
        return packs, faults

    def _one(self, column: Column, low: int, high: int, value: Any) -> Any:
        """The pack of the segments from `low` up to `high`."""
        rows, starts = self.segments.rows[low:high], self.segments.starts[low:high]
        sizes, slots = self.sizes[low:high], self.slots[low:high]
        spans = zip(rows.tolist(), starts.tolist(), (starts + sizes).tolist(), strict=True)
        parts = [column_math.cell_at(column, row)[start:stop] for row, start, stop in spans]
        joined = Stack(is_ragged=True).one(parts)
        assert isinstance(joined, Ragged)
        return scatter(joined.values, slots, sizes, slots, self.length, value)
