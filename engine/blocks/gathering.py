"""Takes rows from several blocks as if they were one, copying each row once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, cast

import numpy as np

from ...schema import offsets, ragged
from ...schema.ragged import Ragged
from ...schema.types import Array
from ..kernels.gathering import gather_rows, gather_spans
from . import columns as column_math
from .block import Block
from .columns import Column


class Excerpt(Block):
    """`whole.slice(start, stop)`, whose columns are cut only if someone looks at them.

    `gather` never does, so a wide block costs no more to hand out in pieces than a narrow one.
    """

    def __init__(self, whole: Block, start: int, stop: int, row_bytes: float) -> None:
        rest = Block({}, len(whole), whole.faults, whole.origin).slice(start, stop)
        self.length, self.faults, self.origin = rest.length, rest.faults, rest.origin
        self.whole, self.start, self._row_bytes = whole, start, row_bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.columns, self.length, self.faults, self.origin)

    @cached_property
    def columns(self) -> dict[str, Column]:  # type: ignore[override]
        return self.whole.slice(self.start, self.start + self.length).columns

    @property
    def nbytes(self) -> int:
        return int(self._row_bytes * self.length)


class BatchedColumns(Mapping[str, Column]):
    """Columns of which some lie in `batches`: arrays of `size` rows that nothing else refers to.

    Stacking takes those as they are. Anything else that asks for such a column gets it joined.
    """

    def __init__(self, columns: dict[str, Any], batches: dict[str, list[Array]], size: int) -> None:
        self._columns, self.batches, self.size = columns, batches, size

    def __getitem__(self, name: str) -> Column:
        return np.concatenate(self.batches[name]) if name in self.batches else self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class _Batched(Block):
    def __init__(self, columns: BatchedColumns, rest: Block, nbytes: int) -> None:
        super().__init__(cast(dict[str, Column], columns), len(rest), rest.faults, rest.origin)
        self._nbytes = nbytes

    @property
    def nbytes(self) -> int:
        return self._nbytes


def gather(blocks: Sequence[Block], positions: Array, batch_rows: int = 0) -> Block:
    """The rows of `Block.concat(blocks).take(positions)`, ready for batches of `batch_rows`."""
    wholes = [block.whole if isinstance(block, Excerpt) else block for block in blocks]
    starts = np.array([block.start if isinstance(block, Excerpt) else 0 for block in blocks])
    lengths = np.array([len(block) for block in blocks])
    bounds = offsets.from_lengths(lengths)
    if 2 * len(positions) >= bounds[-1]:
        which = np.arange(len(blocks)).repeat(lengths).take(positions)
    else:
        which = bounds.searchsorted(positions, "right") - 1
    rows = positions + (starts - bounds[:-1]).take(which)

    names = list(wholes[0].columns)
    parts = [[whole.columns[name] for whole in wholes] for name in names]
    plain = gather_rows(parts, starts, starts + lengths, which, rows, batch_rows or len(rows))
    columns = {
        name: _column(part, which, rows) if column is None else column[0]
        for name, part, column in zip(names, parts, plain, strict=True)
    }
    rest = _without_columns(blocks).take(positions)
    if not batch_rows:
        return Block(columns, len(positions), rest.faults, rest.origin)
    batches = {name: found for name, found in zip(names, plain, strict=True) if found}
    nbytes = sum(block.nbytes for block in blocks) * len(positions) // int(bounds[-1])
    return _Batched(BatchedColumns(columns, batches, batch_rows), rest, nbytes)


def joined_batches(blocks: Sequence[Block]) -> Block:
    """`Block.concat` of blocks that will each be a batch, and whose arrays nothing else holds."""
    columns: dict[str, Any] = dict.fromkeys(blocks[0].columns)
    batches: dict[str, list[Any]] = {}
    for name in columns:
        parts = [block.columns[name] for block in blocks]
        if all(type(part) is np.ndarray and part.flags.carray for part in parts):
            batches[name] = parts
        else:
            columns[name] = column_math.concat(parts)
    whole = BatchedColumns(columns, batches, len(blocks[0]))
    return _Batched(whole, _without_columns(blocks), blocks[0].nbytes * len(blocks))


def _without_columns(blocks: Sequence[Block]) -> Block:
    return Block.concat([Block({}, len(block), block.faults, block.origin) for block in blocks])


def _column(parts: list[Column], which: Array, rows: Array) -> Column:
    """Row `rows[i]` of `parts[which[i]]`, for a column that is not plain arrays of one shape."""
    sequences = [p for p in map(column_math.as_ragged, parts) if isinstance(p, Ragged)]
    if len(sequences) == len(parts):
        values, bounds = [p.values for p in sequences], [p.offsets for p in sequences]
        if found := gather_spans(values, bounds, which, rows):
            return ragged.trusted(*found)
    # NumPy sorts small integers by counting.
    order = np.argsort(which.astype(np.min_scalar_type(len(parts))), kind="stable")
    runs = enumerate(pairwise(offsets.from_lengths(np.bincount(which)).tolist()))
    taken = [column_math.take(parts[n], rows[order[a:b]]) for n, (a, b) in runs if a < b]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return column_math.take(column_math.concat(taken), places)
