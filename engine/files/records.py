"""Records that have been found, and not yet decoded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...schema import offsets as offset_math
from ...schema.types import Array
from ..blocks.block import Origin
from ..kernels.spans import copy_spans
from ..storage import File

# The `data` of frames that are found only for an index.
NO_DATA = np.empty(0, np.uint8)
_BYTES_A_RECORD = 40


class Frames(NamedTuple):
    """Records found in `data`, which is the file's content from byte `offset` on.

    `starts` (within `data`) and `lengths` are int64. Text formats add each record's line number.
    """

    data: Array
    offset: int
    starts: Array
    lengths: Array
    lines: Array | None = None


@dataclass(frozen=True, eq=False)
class Records:
    """Record `i` is `data[starts[i]:][:lengths[i]]`, from byte `offsets[i]` of its file.

    `data` is uint8, and the other arrays are int64. All are contiguous, and may be read-only.
    """

    data: Array
    starts: Array
    lengths: Array
    offsets: Array
    origin: Origin
    lines: Array | None = None

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def nbytes(self) -> int:
        return len(self.data) + _BYTES_A_RECORD * len(self)

    def take(self, rows: Array) -> Records:
        """A copy of some records, which keeps none of the others alive."""
        lengths = self.lengths[rows]
        bounds = offset_math.from_lengths(lengths)
        data = np.empty(bounds[-1], np.uint8)
        copy_spans(self.data, self.starts[rows], lengths, data, bounds[:-1])
        return self._holding(data, bounds[:-1], rows)

    def slice(self, start: int, stop: int) -> Records:
        """A run of records that lie in order, with only their part of the data."""
        first, last = self.starts[start], self.starts[stop - 1] + self.lengths[stop - 1]
        starts = self.starts[start:stop] - first
        return self._holding(self.data[first:last], starts, np.s_[start:stop])

    def _holding(self, data: Array, starts: Array, rows: Any) -> Records:
        origin = Origin(self.origin.paths[rows], self.origin.records[rows])
        lines = None if self.lines is None else self.lines[rows]
        return Records(data, starts, self.lengths[rows], self.offsets[rows], origin, lines)

    @staticmethod
    def framed(frames: Frames, file: File, first_record: int) -> Records:
        origin = origin_of(file, np.arange(first_record, first_record + len(frames.starts)))
        offsets = frames.starts + frames.offset
        return Records(frames.data, frames.starts, frames.lengths, offsets, origin, frames.lines)


def origin_of(file: File, numbers: Array) -> Origin:
    """The origin of these records of one file."""
    return Origin(np.broadcast_to(np.array(file.name, object), len(numbers)), numbers)
