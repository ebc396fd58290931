"""A column holds one cell for each row of a block, in whichever of four forms fits them.

- An array: cell `i` is `column[i]`. Text is a `Text` array, and bytes an object array.
- A `Ragged`: the cells differ in their first dimension. They are arrays, or `Ragged` or `Sparse`
  slices when its values are those.
- A `Sparse` matrix: each cell is a sparse vector.
- A list of cells, for everything else: dicts, nulls, and cells of mixed types or shapes.

The values of an object column are in an `Objects` array, so one cell is a 0-d `Objects`. A null in
a column of any other type is None, in a list.

The form is never visible to users: the same cells may come in different forms from one block to
the next. All four have `len` and slices. Columns are never written to once they are in a block.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from ...schema import offsets, ragged
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array
from ..kernels.spans import copy_spans

Cell: TypeAlias = "Array | Ragged | Sparse | dict[Any, Any] | None"
Column: TypeAlias = "Array | Ragged | Sparse | list[Any]"

_SAMPLED_OBJECTS = 32


class OwnCells(list[Any]):
    """Arrays that nothing else refers to, so each can be delivered without a copy.

    A slice or selection of it is a plain list, which makes no such promise.
    """


class RowsOfBatches(list[Any]):
    """Cells that were made inside the arrays which their batches will be."""

    def __init__(self, batches: list[Array]) -> None:
        super().__init__(itertools.chain.from_iterable(batches))
        self.batches = batches


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    # `take` is faster than indexing, but first copies all of an array that is not contiguous.
    if isinstance(column, np.ndarray) and column.flags.c_contiguous and column.flags.aligned:
        return column.take(rows, axis=0)
    # Indexing a `Ragged` builds an index of every item, where this copies whole rows.
    if isinstance(column, Ragged) and _is_plain_memory(values := column.values):
        assert isinstance(values, np.ndarray)
        starts = column.offsets[rows]
        lengths = column.offsets[rows + 1] - starts
        bounds = offsets.from_lengths(lengths)
        items = np.empty((bounds[-1], *values.shape[1:]), values.dtype)
        copy_spans(values, starts, lengths, items, bounds[:-1])
        return ragged.trusted(items, bounds)
    taken: Column = column[rows]
    return taken


def cell_at(column: Column, row: int) -> Any:
    """A view of one cell, for the engine's own use."""
    return column[row, ...] if isinstance(column, np.ndarray) else column[row]


def views(column: Column) -> Iterator[Any]:
    """A view of every cell, for the engine's own use."""
    if isinstance(column, np.ndarray) and column.ndim == 1:
        return (column[row, ...] for row in range(len(column)))
    return iter(column)


def samples(column: Column) -> Iterable[int]:
    """Rows that between them show every type and shape of cell in the column."""
    if isinstance(column, Ragged):
        rows: list[int] = np.unique(column.lengths, return_index=True)[1].tolist()
        return rows
    return range(len(column) if isinstance(column, list) else min(len(column), 1))


def concat(columns: Sequence[Column]) -> Column:
    """Join columns. No cell changes its type or shape to fit in with the others."""
    if len(columns) == 1:
        return columns[0]
    for candidates in (columns, map(as_ragged, columns)):
        parts = list(candidates)
        if len({_layout(part) for part in parts}) == 1 and _layout(parts[0]):
            joined: Column = ragged.join(parts)
            return joined
    return [cell for column in columns for cell in views(column)]


def from_cells(cells: list[Any]) -> Column:
    """The most compact column that holds these cells."""
    layouts = {_layout(cell) for cell in cells}
    if len(layouts) != 1 or None in layouts:
        return cells
    if isinstance(cells[0], np.ndarray) and len({cell.shape for cell in cells}) == 1:
        stacked: Array = ragged.join([cell[None] for cell in cells])
        return stacked
    if isinstance(cells[0], Sparse) and len(cells[0].shape) == 1:
        return Sparse.from_rows(cells) if len({cell.shape for cell in cells}) == 1 else cells
    if not all(cell.shape for cell in cells):
        return cells
    return ragged.trusted(ragged.join(cells), offsets.from_lengths([len(cell) for cell in cells]))


def with_nulls(column: Column, rows: Array, length: int) -> Column:
    """Put a column's cells at `rows` of a longer column, with nulls in between."""
    if len(rows) == length:
        return column
    cells: list[Any] = [None] * length
    for row, cell in zip(rows.tolist(), views(column), strict=True):
        cells[row] = cell
    return cells


def as_ragged(column: Column) -> Column:
    """The same cells as a `Ragged`, if they are an array's and not scalars."""
    if not isinstance(column, np.ndarray) or column.ndim < 2:
        return column
    rows, length, *item = column.shape
    return ragged.trusted(column.reshape(rows * length, *item), np.arange(rows + 1) * length)


def nbytes(value: Any) -> int:
    """The rough size of a column or cell. Long runs of objects are sampled."""
    if isinstance(value, np.ndarray):
        return _sampled_size(value.ravel()) if value.dtype.hasobject else value.nbytes
    if isinstance(value, Ragged):
        return nbytes(value.values) + value.offsets.nbytes
    if isinstance(value, list | tuple | dict):
        return _sampled_size(list(value.values()) if isinstance(value, dict) else value)
    return len(value) if isinstance(value, str | bytes) else getattr(value, "nbytes", 0)


def _is_plain_memory(values: object) -> bool:
    return (
        isinstance(values, np.ndarray) and values.flags.c_contiguous and not values.dtype.hasobject
    )


def _sampled_size(items: Array | Sequence[Any]) -> int:
    sample = items[:: len(items) // _SAMPLED_OBJECTS + 1]
    return sum(nbytes(item) + 64 for item in sample) * len(items) // max(len(sample), 1)


def _layout(value: Any) -> tuple[object, ...] | None:
    return None if isinstance(value, list | dict | None) else ragged.layout(value)
