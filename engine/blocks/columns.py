"""A column holds one cell for each row of a block, in whichever of four forms fits them.

- An array: cell `i` is `column[i]`. Text is a `Text` array, and bytes an object array.
- A `Ragged`: the cells differ in their first dimension. They are arrays, or `Ragged` or `Sparse`
  slices when its values are those.
- A `Sparse` matrix: each cell is a sparse vector.
- A list of cells, for everything else: dicts, nulls, and cells of mixed types or shapes.

The values of an object column are in an `Objects` array, so one cell is a 0-d `Objects`. A null in
a column of any other type is None, in a list.

The form is never visible to users: the same cells may come in different forms from one block to
the next. All four have `len` and slices, and the functions here do the rest through `kinds.py`.
Columns are never written to once they are in a block.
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
from .kinds import LIST, kind_of
from .kinds import NO_LENGTH as NO_LENGTH
from .kinds import length_of as length_of
from .kinds import nbytes as nbytes

Cell: TypeAlias = "Array | Ragged | Sparse | dict[Any, Any] | None"
Column: TypeAlias = "Array | Ragged | Sparse | list[Any]"


class OwnCells(list[Any]):
    """Arrays that nothing else refers to, so each can be delivered without a copy.

    A slice or selection of it is a plain list, which makes no such promise.
    """

    @property
    def nbytes(self) -> int:
        """They are batches, of which only the last may be shorter."""
        return len(self) and len(self) * nbytes(self[0])


class RowsOfBatches(list[Any]):
    """Cells that were made inside the arrays which their batches will be."""

    def __init__(self, batches: list[Array]) -> None:
        super().__init__(itertools.chain.from_iterable(batches))
        self.batches = batches


def take(column: Column, rows: Array) -> Column:
    """A copy of some rows, in any order and with repeats."""
    taken: Column = kind_of(column).take(column, rows)
    return taken


def concat(columns: Sequence[Column]) -> Column:
    """Join columns. No cell changes its type or shape to fit in with the others."""
    if len(columns) == 1:
        return columns[0]
    parts: Sequence[Any] = columns if _are_alike(columns) else list(map(as_ragged, columns))
    is_joinable = parts is columns or _are_alike(parts)
    joined: Column = kind_of(parts[0]).concat(parts) if is_joinable else LIST.concat(columns)
    return joined


def cell_at(column: Column, row: int) -> Any:
    """A view of one cell, for the engine's own use."""
    return kind_of(column).cell_at(column, row)


def views(column: Column) -> Iterator[Any]:
    """A view of every cell, for the engine's own use."""
    return kind_of(column).views(column)


def samples(column: Column) -> Iterable[int]:
    """Rows that between them show every type and shape of cell in the column."""
    return kind_of(column).samples(column)


def lengths(column: Column) -> Array:
    """`length_of` each cell."""
    return kind_of(column).lengths(column)


def as_ragged(column: Column) -> Ragged | None:
    """The same cells as a `Ragged`, unless they are scalars, sparse vectors or in a list."""
    return kind_of(column).as_ragged(column)


def ragged_array(column: Column) -> Ragged | None:
    """`as_ragged`, if each cell is a plain array."""
    nested = as_ragged(column)
    return nested if nested is not None and isinstance(nested.values, np.ndarray) else None


def from_cells(cells: list[Any]) -> Column:
    """The most compact column that holds these cells."""
    if not _are_alike(cells):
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


def _are_alike(values: Sequence[Any]) -> bool:
    layouts = {kind_of(value).layout(value) for value in values}
    return len(layouts) == 1 and None not in layouts
