"""A batch as Paddle's trainer saw it: for each slot, a stream with one row for each step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....schema import Ragged, Sparse, offsets, ragged
from ....schema.types import Array
from .samples import Sample
from .slots import InputType


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A CSR matrix, its entries in the order given. `data` is None if the slot is binary."""

    indptr: Array
    indices: Array
    data: Array | None
    shape: tuple[int, ...]

    def row_cols(self, i: int) -> Array:
        """The columns that row `i` stores."""
        return self.indices[offsets.span_of(self.indptr, i)]

    def row_values(self, i: int) -> Array | None:
        """The values at `row_cols(i)`, or None if the slot is binary."""
        return None if self.data is None else self.data[offsets.span_of(self.indptr, i)]


@dataclass(frozen=True, eq=False)
class Stream:
    """One slot of a batch: int64 `ids`, or a `value` that is float32 `[rows, dim]` or `SparseRows`.

    The positions say at which row each sample, and each sub-sequence, starts, and end with the
    number of rows. What the slot does not use is None.
    """

    ids: Array | None
    value: Any
    sequence_start_positions: Array | None
    sub_sequence_start_positions: Array | None


@dataclass(frozen=True, eq=False)
class DataBatch:
    """One stream for each slot. `size` sums the samples' weights. False only after the last."""

    size: int
    streams: list[Stream]

    def get_stream(self, i: int) -> Stream:
        """The stream of slot `i`."""
        return self.streams[i]

    def __bool__(self) -> bool:
        return bool(self.streams)


def assemble(samples: Sequence[Sample], types: Sequence[InputType]) -> DataBatch:
    columns = zip(*(sample.cells for sample in samples), strict=True)
    return DataBatch(sum(sample.weight for sample in samples), list(map(_stream, columns, types)))


def _stream(cells: Sequence[Any], slot: InputType) -> Stream:
    starts = sub_starts = None
    if slot.seq_type:
        rows, starts = ragged.join(cells), offsets.from_lengths([len(cell) for cell in cells])
    else:
        rows = Sparse.from_rows(cells) if isinstance(cells[0], Sparse) else np.array(cells)
    if isinstance(rows, Ragged):
        rows, sub_starts, starts = rows.values, rows.offsets, rows.offsets[starts]
    if slot.kind == "index":
        return Stream(rows, None, starts, sub_starts)
    if isinstance(rows, Sparse):
        data = rows.data if slot.kind == "sparse_float" else None
        rows = SparseRows(rows.indptr, rows.indices, data, rows.shape)
    return Stream(None, rows, starts, sub_starts)
