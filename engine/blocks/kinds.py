"""The four forms of a column, behind one interface. `columns.py` says what each holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ...schema import offsets, ragged
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array, Objects, Text
from ..kernels.objects import object_cell, text_cell
from ..kernels.rows import CellCopies
from ..kernels.spans import copy_spans
from .exporting import Bytes, export_cell, export_object

# The length of a cell that has no first dimension to count along.
NO_LENGTH = -1

_SAMPLED_OBJECTS = 32
_OBJECT_BYTES = 64
_FORMS = (np.ndarray, Ragged, Sparse)


class Kind:
    """How columns of one form are handled. These defaults are those of a `Sparse` matrix."""

    def take(self, column: Any, rows: Array) -> Any:
        return column[rows]

    def concat(self, columns: Sequence[Any]) -> Any:
        """Join columns of one `layout`."""
        return ragged.join(columns)

    def export(self, column: Any) -> Iterator[Any]:
        return map(export_cell, self.views(column))

    def nbytes(self, column: Any) -> int:
        return int(column.nbytes)

    def layout(self, column: Any) -> tuple[object, ...] | None:
        """Equal for columns that join with no cell changed. None if only a list can hold them."""
        return ragged.layout(column)

    def cell_at(self, column: Any, row: int) -> Any:
        return column[row]

    def views(self, column: Any) -> Iterator[Any]:
        cells: Iterator[Any] = iter(column)
        return cells

    def samples(self, column: Any) -> Iterable[int]:
        return range(min(len(column), 1))

    def lengths(self, column: Any) -> Array:
        return np.full(len(column), NO_LENGTH)

    def as_ragged(self, column: Any) -> Ragged | None:
        return None


class ArrayKind(Kind):
    def take(self, column: Array, rows: Array) -> Any:
        # `take` is faster than indexing, but first copies all of an array that is not contiguous.
        is_plain = column.flags.c_contiguous and column.flags.aligned
        return column.take(rows, axis=0) if is_plain else column[rows]

    def export(self, column: Array) -> Iterator[Any]:
        if is_numeric(column):
            return CellCopies(column)
        if isinstance(column, Objects):
            return map(export_object, column.tolist())
        if column.dtype.hasobject and column.ndim == 1:
            make = text_cell if isinstance(column, Text) else partial(object_cell, Bytes)
            return map(make, column.tolist())
        return super().export(column)

    def nbytes(self, column: Array) -> int:
        return _sampled_size(column.ravel()) if column.dtype.hasobject else column.nbytes

    def cell_at(self, column: Array, row: int) -> Any:
        return column[row, ...]

    def views(self, column: Array) -> Iterator[Any]:
        return iter(column) if column.ndim > 1 else (column[row, ...] for row in range(len(column)))

    def lengths(self, column: Array) -> Array:
        return np.full(len(column), column.shape[1] if column.ndim > 1 else NO_LENGTH)

    def as_ragged(self, column: Array) -> Ragged | None:
        if column.ndim < 2:
            return None
        rows, length, *item = column.shape
        return ragged.trusted(column.reshape(rows * length, *item), np.arange(rows + 1) * length)


class RaggedKind(Kind):
    def take(self, column: Ragged, rows: Array) -> Any:
        values = column.values
        if not is_numeric(values) or not values.flags.c_contiguous:
            return column[rows]
        # Indexing builds an index of every item, where this copies whole rows.
        starts = column.offsets[rows]
        lengths = column.offsets[rows + 1] - starts
        bounds = offsets.from_lengths(lengths)
        items = np.empty((bounds[-1], *values.shape[1:]), values.dtype)
        copy_spans(values, starts, lengths, items, bounds[:-1])
        return ragged.trusted(items, bounds)

    def export(self, column: Ragged) -> Iterator[Any]:
        if is_numeric(column.values):
            return CellCopies(column.values, column.offsets)
        return super().export(column)

    def nbytes(self, column: Ragged) -> int:
        return nbytes(column.values) + column.offsets.nbytes

    def samples(self, column: Ragged) -> Iterable[int]:
        rows: list[int] = np.unique(column.lengths, return_index=True)[1].tolist()
        return rows

    def lengths(self, column: Ragged) -> Array:
        return column.lengths

    def as_ragged(self, column: Ragged) -> Ragged:
        return column


class ListKind(Kind):
    def take(self, column: list[Any], rows: Array) -> Any:
        return [column[row] for row in rows.tolist()]

    def concat(self, columns: Sequence[Any]) -> Any:
        """It joins columns of any forms."""
        return list(chain.from_iterable(kind_of(column).views(column) for column in columns))

    def nbytes(self, column: Any) -> int:
        if isinstance(column, dict):
            return _sampled_size(list(column.values()))
        if isinstance(column, list) and (known := getattr(column, "nbytes", 0)):
            return int(known)
        if isinstance(column, list | tuple):
            return _sampled_size(column)
        return len(column) if isinstance(column, str | bytes) else 0

    def layout(self, column: Any) -> None:
        return None

    def samples(self, column: list[Any]) -> Iterable[int]:
        return range(len(column))

    def lengths(self, column: list[Any]) -> Array:
        return np.fromiter(map(length_of, column), np.int64, len(column))


class _KindsByType(dict[type, Kind]):
    def __missing__(self, cls: type) -> Kind:
        self[cls] = next((self[base] for base in _FORMS if issubclass(cls, base)), LIST)
        return self[cls]


LIST = ListKind()
_BY_TYPE = _KindsByType({np.ndarray: ArrayKind(), Ragged: RaggedKind(), Sparse: Kind()})


def kind_of(column: Any) -> Kind:
    """A cell has a kind too, for its `layout` and `nbytes`. Any Python object counts as a list."""
    return _BY_TYPE[type(column)]


def nbytes(value: Any) -> int:
    """The rough size of a column or cell. Long runs of objects are sampled."""
    return _BY_TYPE[type(value)].nbytes(value)


def length_of(cell: Any) -> int:
    """A cell's first dimension, or `NO_LENGTH`. That of a sparse vector holds no items."""
    return len(cell) if len(getattr(cell, "shape", ())) > isinstance(cell, Sparse) else NO_LENGTH


def is_numeric(column: Any) -> bool:
    """Whether it is a plain array of numbers."""
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def _sampled_size(items: Array | Sequence[Any]) -> int:
    sample = items[:: len(items) // _SAMPLED_OBJECTS + 1]
    return sum(nbytes(item) + _OBJECT_BYTES for item in sample) * len(items) // max(len(sample), 1)
