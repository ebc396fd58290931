"""The rows of an Arrow table, in any order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ....schema import offsets
from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks.block import Block
from . import cells
from .chunks import reader_of
from .fields import Field, fields_of
from .nested import field_of, pa, raw


class Table:
    """A pyarrow table, or the rows that a Hugging Face dataset picks from one.

    It is pickled as its `source`, since such a dataset then travels as the names of its files.
    """

    def __init__(self, source: Any, flatten: bool) -> None:
        self._source, self._flatten = source, flatten
        self._table, self._order = source, None
        if not isinstance(source, pa().Table):
            self._table = source.data.table.select(source.format["columns"])
            if source.format["output_all_columns"]:
                self._table = source.data.table
            # Nothing public tells which rows its `select`, `shuffle` or `filter` has picked.
            self._order = (
                None
                if source._indices is None
                else source._indices.table.column(0).combine_chunks()
            )
        self.fields: dict[str, Field] = fields_of(self._table.schema, flatten)
        self._readers: dict[tuple[str, ...], tuple[Array, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._source, self._flatten)

    def __len__(self) -> int:
        return len(self._source)

    def block(self, columns: Mapping[str, ColumnSpec], positions: Array) -> Block:
        specs, rows = list(columns.values()), positions
        if self._order is not None:
            rows = raw(self._order, np.dtype(str(self._order.type)))[positions].astype(np.int64)
        ones, taken, arrays = np.ones(len(rows), np.int64), {}, []
        bounds = which = starts = rows[:0]
        for spec in specs:
            if (field := self.fields.get(spec.name)) is None or not len(rows):
                arrays.append(pa().nulls(len(rows)))
                continue
            if (top := field.path[:1]) not in taken:
                own_bounds, reader = self._reader(top)
                if own_bounds is not bounds:
                    bounds, which = own_bounds, own_bounds.searchsorted(rows, "right") - 1
                    starts = rows - bounds[which]
                taken[top] = reader.take(which, starts, ones)
            arrays.append(field_of(taken[top], field.path[1:]))
        block = cells.block_of(arrays, specs, len(rows))
        for fault in block.faults:
            fault.error.record = int(positions[fault.row])
        return block

    def _reader(self, top: tuple[str, ...]) -> tuple[Array, Any]:
        """Where a column's chunks start, as the same array for columns that are cut alike."""
        if top not in self._readers:
            chunks = [chunk for chunk in self._table.column(*top).chunks if len(chunk)]
            bounds = offsets.from_lengths(list(map(len, chunks)))
            alike = (old for old, _ in list(self._readers.values()) if np.array_equal(old, bounds))
            self._readers[top] = next(alike, bounds), reader_of(chunks)
        return self._readers[top]
