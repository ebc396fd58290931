"""Copies segments into their packs, and numbers them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
from .stacking import Stack, UnlikeCells


class Track(NamedTuple):
    """Columns that are packed in step, and so share their segment ids and positions."""

    columns: tuple[str, ...]
    length: int
    prefix: str

    @property
    def added(self) -> tuple[str, str]:
        return f"{self.prefix}segment_ids", f"{self.prefix}positions"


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
    tracks: Sequence[Track], pad_values: Mapping[str, Any], block: Block, segments: Segments
) -> Block:
    count = int(segments.packs[-1]) + 1
    bounds = np.searchsorted(segments.packs, np.arange(count + 1))
    firsts = bounds[segments.packs]
    ids = (np.arange(len(firsts)) - firsts + 1).astype(np.int32)
    errors = {fault.row: fault.error for fault in reversed(block.faults)}
    failed = np.flatnonzero(np.isin(segments.rows, list(errors))).tolist() if errors else []
    faults = [Fault(int(segments.packs[at]), errors[segments.rows[at]]) for at in failed]
    failed_packs = {fault.row for fault in faults}
    columns: dict[str, Column] = {}
    added: dict[str, Column] = {}
    for (names, length, _), added_names, sizes in zip(
        tracks, (track.added for track in tracks), segments.sizes.T, strict=True
    ):
        offsets = offset_math.from_lengths(sizes)
        layout = _Layout(segments, sizes, offsets[:-1] - offsets[firsts], length)
        for name in names:
            column, value = block.columns[name], pad_values.get(name)
            if (whole := layout.all_at_once(column, value)) is not None:
                columns[name] = whole
                continue
            columns[name] = cells = [placeholders(1)] * count
            for pack, (low, high) in enumerate(pairwise(bounds.tolist())):
                try:
                    if pack not in failed_packs:
                        cells[pack] = layout.one(column, low, high, value)
                except ValueError as error:
                    at = low + (error.row if isinstance(error, UnlikeCells) else 0)
                    problem = SchemaError(str(error), column=name)
                    fault = block.fault(segments.rows[at], problem, segments.ordinals[at])
                    faults.append(Fault(pack, fault.error, name))
        added[added_names[0]] = layout.spread(np.repeat(ids, sizes), offsets[:-1])
        added[added_names[1]] = layout.spread(np.arange(length, dtype=np.int32), offsets[:-1] * 0)
    return Block(columns | added, count, faults)


class _Layout(NamedTuple):
    """Where each segment of one track lies within its pack."""

    segments: Segments
    sizes: Array
    slots: Array
    length: int

    def spread(self, items: Any, starts: Array, value: Any = None) -> Column:
        """Every pack, given where in `items` each segment starts."""
        packs = self.segments.packs
        count, slots = int(packs[-1]) + 1, packs * self.length + self.slots
        items = scatter(items, starts, self.sizes, slots, count * self.length, value)
        column: Column = in_rows_of(self.length, items, count)
        return column

    def all_at_once(self, column: Column, value: Any) -> Column | None:
        column = column_math.as_ragged(column)
        if not isinstance(column, Ragged):
            return None
        starts = column.offsets[self.segments.rows] + self.segments.starts
        try:
            return self.spread(column.values, starts, value)
        except ValueError:
            return None  # Each pack will find the error for itself.

    def one(self, column: Column, low: int, high: int, value: Any) -> Any:
        """The pack of the segments from `low` up to `high`."""
        rows, starts = self.segments.rows[low:high], self.segments.starts[low:high]
        sizes, slots = self.sizes[low:high], self.slots[low:high]
        spans = zip(rows.tolist(), starts.tolist(), (starts + sizes).tolist(), strict=True)
        parts = [column_math.cell_at(column, row)[start:stop] for row, start, stop in spans]
        joined = Stack(is_ragged=True).one(parts)
        assert isinstance(joined, Ragged)
        return scatter(joined.values, slots, sizes, slots, self.length, value)
