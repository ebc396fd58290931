"""What workers are sent. A request says where rows lie, and the worker reads them itself."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from ...schema import offsets as offset_math
from ...schema.types import Array
from ..blocks.block import Block, Origin
from ..blocks.gathering import joined_batches
from ..storage import File, read_spans
from .errors import with_origin
from .format import Format, Pick
from .records import Records

# Blocks are sized by what comes out, which a projection can make far less than what is read.
_MOST_BYTES_AT_ONCE = 1 << 25
# Below this, one more call of the decoder costs more than copying the batch.
_LEAST_BYTES_A_COLUMN = 1 << 14


class Spans(NamedTuple):
    """Record `numbers[i]` of `files[which[i]]`, for each `i`."""

    files: Sequence[File]
    which: Array
    numbers: Array
    offsets: Array
    lengths: Array
    lines: Array | None

    def records(self, rows: slice) -> Records:
        found = read_spans(self.files, self.which[rows], self.offsets[rows], self.lengths[rows])
        return self.within(*found, rows)

    def within(self, data: Array, starts: Array, rows: slice = np.s_[:]) -> Records:
        """The records, given their bytes."""
        offsets, lengths = self.offsets[rows], self.lengths[rows].astype(np.int64)
        paths = np.array([file.name for file in self.files], object)[self.which[rows]]
        lines = None if self.lines is None else self.lines[rows].astype(np.int64)
        return Records(data, starts, lengths, offsets, Origin(paths, self.numbers[rows]), lines)


class Picks(NamedTuple):
    """`order` turns the picked rows into those that were asked for."""

    picks: Sequence[Pick]
    order: Array | None


Request: TypeAlias = Spans | Picks | Records


def serve(format: Format, request: Request, batch_rows: int = 0) -> Block:
    """With `batch_rows`, large batches are decoded apart, so that none is copied on delivery."""
    if isinstance(request, Picks):
        block = with_origin(format.pick(request.picks), _origin(request.picks))
        return block if request.order is None else block.take(request.order)
    if isinstance(request, Records):
        batch_bytes = len(request.data) * batch_rows // len(request)
        if batch_bytes >= _LEAST_BYTES_A_COLUMN * len(format.specs) > 0:
            cuts = [*range(0, len(request), batch_rows), len(request)]
            return joined_batches([serve(format, request.slice(*cut)) for cut in pairwise(cuts)])
        return with_origin(format.decode(request), request.origin)
    if request.lengths.sum() <= _MOST_BYTES_AT_ONCE:
        return serve(format, request.records(slice(None)), batch_rows)
    loads = offset_math.from_lengths(request.lengths)[:-1] // _MOST_BYTES_AT_ONCE
    cuts = [0, *(np.flatnonzero(np.diff(loads)) + 1).tolist(), len(loads)]
    return Block.concat([serve(format, request.records(slice(*cut))) for cut in pairwise(cuts)])


def _origin(picks: Sequence[Pick]) -> Origin:
    rows = [pick.numbers() for pick in picks]
    counts = list(map(len, rows))
    paths = np.array([pick.file.name for pick in picks], object).repeat(counts)
    firsts = np.repeat([pick.first_record for pick in picks], counts)
    return Origin(paths, firsts + np.concatenate(rows))
