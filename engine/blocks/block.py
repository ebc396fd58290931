"""The unit that operators exchange."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from . import columns as column_math
from .columns import Column

# The column in which rows carry their earlier ordinals, if some were dropped ahead of time.
ORDINALS = "\1ordinal"


class Fault(NamedTuple):
    """A failed row keeps its slot, and its error waits here until the row would be delivered.

    A fault with a `column` belongs to that cell, and goes away with the column.
    """

    row: int
    error: PipelineError
    column: str | None = None


_row_of = attrgetter("row")


class Origin(NamedTuple):
    """The file and record number of each row, so that any later stage's error can name them.

    `ids` are as in `row_ids`, and are there only below a step that needs them.
    """

    paths: Array
    records: Array
    ids: Array | None = None

    @staticmethod
    def unknown(length: int) -> Origin:
        return Origin(np.full(length, None), np.zeros(length, np.int64))

    def of(self, rows: Array | slice) -> Origin:
        ids = None if self.ids is None else self.ids[rows]
        return Origin(self.paths[rows], self.records[rows], ids)


class Block:
    """Rows stored by column. The cells of a failed row are meaningless placeholders."""

    __slots__ = ("columns", "faults", "length", "origin")

    def __init__(
        self,
        columns: dict[str, Column],
        length: int,
        faults: Iterable[Fault] = (),
        origin: Origin | None = None,
    ) -> None:
        self.columns = columns
        self.length = length
        self.faults = sorted(faults, key=_row_of) if faults else []
        self.origin = origin

    def __len__(self) -> int:
        return self.length

    @property
    def nbytes(self) -> int:
        return sum(map(column_math.nbytes, self.columns.values()))

    def slice(self, start: int, stop: int) -> Block:
        stop = min(stop, self.length)
        if start == 0 and stop == self.length:
            return self
        origin = self.origin
        return Block(
            {name: column[start:stop] for name, column in self.columns.items()},
            stop - start,
            (f._replace(row=f.row - start) for f in self.faults if start <= f.row < stop),
            origin and origin.of(slice(start, stop)),
        )

    def take(self, rows: Array) -> Block:
        """A copy of some rows, in any order and with repeats."""
        by_row: dict[int, list[Fault]] = {}
        for fault in self.faults:
            by_row.setdefault(fault.row, []).append(fault)
        failed = np.flatnonzero(np.isin(rows, list(by_row))).tolist() if by_row else []
        return Block(
            {name: column_math.take(column, rows) for name, column in self.columns.items()},
            len(rows),
            (fault._replace(row=row) for row in failed for fault in by_row[rows[row]]),
            self.origin and self.origin.of(rows),
        )

    def select(self, names: Sequence[str]) -> Block:
        """Keep these columns, in this order, and drop the faults of the others."""
        faults = (f for f in self.faults if f.column is None or f.column in names)
        return Block({name: self.columns[name] for name in names}, self.length, faults, self.origin)

    @property
    def ids(self) -> Array | None:
        return None if self.origin is None else self.origin.ids

    def with_ids(self, ids: Array) -> Block:
        origin = (self.origin or Origin.unknown(self.length))._replace(ids=ids)
        return Block(self.columns, self.length, self.faults, origin)

    def with_columns(self, columns: Mapping[str, Column]) -> Block:
        return Block({**self.columns, **columns}, self.length, self.faults, self.origin)

    def with_faults(self, faults: Iterable[Fault]) -> Block:
        return Block(self.columns, self.length, [*self.faults, *faults], self.origin)

    def using(self, names: Collection[str]) -> Block:
        """Declare that cells are being used, so that their faults now belong to the whole row."""
        if not self.faults:
            return self
        faults = (f._replace(column=None) if f.column in names else f for f in self.faults)
        return Block(self.columns, self.length, faults, self.origin)

    def sound_rows(self) -> Array:
        """The rows that have not failed as a whole."""
        failed = [fault.row for fault in self.faults if fault.column is None]
        return np.delete(np.arange(self.length), failed) if failed else np.arange(self.length)

    def fault(
        self, row: int, error: PipelineError, ordinal: int | None = None, column: str | None = None
    ) -> Fault:
        """A fault whose error names the row's file and record or, failing that, its ordinal."""
        if error.path is None and self.origin is not None and self.origin.paths[row] is not None:
            error.path, error.record = self.origin.paths[row], int(self.origin.records[row])
        elif error.record is None and ordinal is not None:
            error.record = int(ordinal)
        return Fault(int(row), error, column)

    @staticmethod
    def concat(blocks: Sequence[Block]) -> Block:
        """Join blocks that have the first one's columns."""
        if len(blocks) == 1:
            return blocks[0]
        faults: list[Fault] = []
        length = 0
        for block in blocks:
            faults += [fault._replace(row=fault.row + length) for fault in block.faults]
            length += block.length
        columns = {
            name: column_math.concat([block.columns[name] for block in blocks])
            for name in blocks[0].columns
        }
        return Block(columns, length, faults, _join_origins(blocks))

    @staticmethod
    def failed(names: Iterable[str], error: PipelineError) -> Block:
        """A block of one failed row."""
        return Block({name: placeholders(1) for name in names}, 1, [Fault(0, error)])


def placeholders(length: int) -> Column:
    return np.zeros(length, np.bool_)


def spread(column: Column, rows: Array, length: int) -> Column:
    """Put a column's cells at `rows` of a longer column, with placeholders in between."""
    if len(rows) == length:
        return column
    if not len(rows):
        return placeholders(length)
    sources = np.zeros(length, np.int64)
    sources[rows] = np.arange(len(rows))
    return column_math.take(column, sources)


def _join_origins(blocks: Sequence[Block]) -> Origin | None:
    if all(block.origin is None for block in blocks):
        return None
    origins = (block.origin or Origin.unknown(len(block)) for block in blocks)
    paths, records, ids = zip(*origins, strict=True)
    joined_ids = None if any(some is None for some in ids) else np.concatenate(ids)
    return Origin(np.concatenate(paths), np.concatenate(records), joined_ids)
