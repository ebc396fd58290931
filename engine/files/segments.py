"""The rows that a pass wants of one file, and of each of its parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...schema import offsets
from ...schema.types import Array
from ..operators.base import ENDLESS
from .catalog import Catalog
from .dealing import Portion
from .format import Format, Part, Rows

# Parts whose rows are unknown are dealt whole if there are this many for each lane.
_PARTS_A_LANE = 4


class Segment(NamedTuple):
    """A run of one file's rows. `stop` may lie past the file's end.

    Lanes cannot cut a file into runs if its rows are unknown. Each then has some of its `parts`,
    or the records that are marked in `turns`, a mask that repeats.
    """

    file: int
    start: int = 0
    stop: int = ENDLESS
    parts: slice | None = None
    turns: Array | None = None


class Stretch(NamedTuple):
    """Rows `start` to `stop` of one part, of those that are marked in `turns`."""

    file: int
    part: Part
    start: int
    stop: int
    turns: Array | None

    def runs(self, catalog: Catalog, format: Format) -> Iterator[Rows | None]:
        """Its rows, and None for each run that was passed over without being decoded."""
        if self.start >= self.stop:
            return
        end = 0
        for run in catalog.runs(format, self.file, self.part):
            if self.turns is not None:
                assert run.origin is not None
                run = run.take(np.flatnonzero(self.turns[run.origin.records % len(self.turns)]))
            first, end = end, end + len(run)
            low, high = max(self.start, first), min(self.stop, end)
            yield run.slice(low - first, high - first) if low < high else None
            if end >= self.stop:
                return


def stretches(catalog: Catalog, segment: Segment) -> Iterator[Stretch]:
    number, start, stop, chosen, turns = segment
    parts, first = catalog.parts(number)[chosen or slice(None)], 0
    needs_counts = len(parts) > 1 and (start, stop) != (0, ENDLESS)
    for part in parts:
        if first >= stop:
            return
        rows = catalog.count_part(number, part) if needs_counts else part.rows
        skip, end = max(start - first, 0), stop - first
        if rows is None:
            yield Stretch(number, part, skip, end, turns)
        elif skip < min(end, rows):
            # A part that is wanted whole is read to its very end, where a checksum may be.
            yield Stretch(number, part, skip, end if end < rows else ENDLESS, turns)
        first += rows or 0


def shared(catalog: Catalog, segment: Segment, portion: Portion, is_streamed: bool) -> Segment:
    """One lane's portion of a segment."""
    number, start, stop, *_ = segment
    if portion.is_whole:
        return segment
    if stop < ENDLESS or not is_streamed:
        low, high = portion.span((stop if stop < ENDLESS else catalog.count(number)) - start)
        return Segment(number, start + low, start + high)
    counts = [part.rows for part in catalog.parts(number)]
    if None not in counts:
        bounds = offsets.from_lengths(np.array(counts, np.int64))
        return Segment(number, *portion.span(int(bounds[-1]), bounds))
    if len(counts) >= _PARTS_A_LANE * (len(portion.edges) - 1):
        return Segment(number, parts=slice(*portion.span(len(counts))))
    return Segment(number, turns=portion.turns())


def rows_in(catalog: Catalog, segment: Segment, limit: int) -> int:
    """A segment's rows, or at least `limit` of them."""
    number, start, stop, parts, turns = segment
    if parts is None and turns is None:
        return catalog.count(number, min(stop, start + limit)) - start
    rows = 0
    for stretch in stretches(catalog, segment):
        for run in stretch.runs(catalog, catalog.narrowest):
            if (rows := rows + len(run or ())) >= limit:
                return rows
    return rows
