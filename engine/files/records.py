"""Records that have been found, and not yet decoded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...schema.types import Array
from ..blocks.block import Origin
from ..storage import File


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

    def slice(self, start: int, stop: int) -> Records:
        """A run of records that lie in order, with only their part of the data."""
        rows = np.s_[start:stop]
        starts, lengths = self.starts[rows], self.lengths[rows]
        return Records(
            self.data[starts[0] : starts[-1] + lengths[-1]],
            starts - starts[0],
            lengths,
            self.offsets[rows],
            Origin(self.origin.paths[rows], self.origin.records[rows]),
            None if self.lines is None else self.lines[rows],
        )

    @staticmethod
    def framed(frames: Frames, file: File, first_record: int) -> Records:
        origin = origin_of(file, np.arange(first_record, first_record + len(frames.starts)))
        offsets = frames.starts + frames.offset
        return Records(frames.data, frames.starts, frames.lengths, offsets, origin, frames.lines)


def origin_of(file: File, numbers: Array) -> Origin:
    """The origin of these records of one file."""
    return Origin(np.broadcast_to(np.array(file.name, object), len(numbers)), numbers)
