"""The border between columns and users. Whatever crosses it, either way, is copied."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from ...schema import arrays, dtype, objects, offsets, ragged
from ...schema.errors import SchemaError
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array, DType, Text
from ..kernels.objects import ContentBuffer, copy_plain, text_cell
from ..kernels.process import Mapping as SharedMemory
from ..kernels.rows import CellCopies, RowCollector, copy_rows
from . import columns
from .columns import Cell, Column

# Copying such cells one by one would keep the GIL from the workers for most of the time.
_LARGE_CELL_BYTES = 2**15
# A view of a worker's result keeps all of it mapped, which only a few huge cells are worth.
_MOST_SHARING = 4
_LEAST_VIEW_BYTES = 2**21

# Gives the bytes that rows are collected in. In a worker process, they are shared with its parent.
ALLOCATOR: ContextVar[Callable[[int], Array]] = ContextVar(
    "allocator",
    default=partial(np.empty, dtype=np.uint8),  # noqa: B039
)


class Bytes(ContentBuffer, np.ndarray[Any, np.dtype[np.object_]]):
    """An object array of `bytes`. Where NumPy would give a pointer's bytes, it gives the content.

    So `np.frombuffer(cell, ...)`, `io.BytesIO(cell)` and `cell.tobytes()` work on a single value.
    """

    def tobytes(self, order: Any = "C", /) -> bytes:
        if not self.dtype.hasobject:
            return np.asarray(self).tobytes(order)
        if self.size != 1:
            raise TypeError(f"This array holds {self.size} byte strings. Take one, as in cell[0].")
        content: bytes = self.item()
        return content

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False, /) -> Any:
        # What is computed from it, such as a comparison, is plain NumPy data.
        return np.asarray(array)[()]


def import_cell(value: Any, levels: int = objects.DEEPEST) -> Cell:
    """A private copy of a user's value, in the form that columns hold."""
    if isinstance(value, Mapping):
        if not levels:
            raise ValueError(objects.TOO_DEEP)
        return {k: None if v is None else import_cell(v, levels - 1) for k, v in value.items()}
    if value is None:
        raise TypeError("found None, which only a nullable column or an object column can hold")
    if type(value).__module__.startswith("scipy.sparse"):
        value = Sparse.from_scipy(value)
    if isinstance(value, Sparse):
        return value.copy()
    if isinstance(value, Ragged):
        imported: Ragged = ragged.map_values(value.copy(), arrays.as_array)
        return imported
    try:
        return arrays.as_array(value).copy()
    except (TypeError, ValueError):
        if not objects.needs_object(value):
            raise
    return objects.cell_of(copy_plain(value, levels))


def export_cell(cell: Cell) -> Any:
    """A copy that its receiver may keep and write to."""
    if cell is None:
        return None
    if isinstance(cell, dict):
        return {key: export_cell(item) for key, item in cell.items()}
    if cell.dtype == dtype.object_ and ragged.value_type(cell) == dtype.object_:
        return copy_plain(cell.tolist(), sys.maxsize)
    if isinstance(cell, Ragged):
        return ragged.trusted(export_cell(cell.values), cell.offsets.copy())
    if isinstance(cell, Text):
        return arrays.as_plain(cell) if cell.ndim else text_cell(cell.item())
    if cell.dtype == dtype.object_:
        return cell.copy().view(Bytes)
    return cell.copy()


def export(column: Column) -> Iterator[Any]:
    """`export_cell` of every cell."""
    if _is_numeric(column):
        assert isinstance(column, np.ndarray)
        return CellCopies(column)
    if isinstance(column, Ragged) and _is_numeric(column.values):
        return CellCopies(column.values, column.offsets)
    if isinstance(column, Text) and column.ndim == 1:
        return map(text_cell, column.tolist())
    return map(export_cell, columns.views(column))


def give_away(column: Column) -> Iterator[Any]:
    """`export` for a column that nothing will read again: a lone cell needs no copy."""
    if isinstance(column, np.ndarray) and _needs_no_copy(column):
        return columns.views(column)
    if isinstance(column, columns.OwnCells):
        return iter(column)
    is_plain = isinstance(column, np.ndarray) and _is_numeric(column) and column.flags.carray
    if is_plain and columns.nbytes(column) > _LARGE_CELL_BYTES * len(column):
        assert isinstance(column, np.ndarray)
        return iter(copy_rows(column))
    return export(column)


def collector(
    names: Sequence[str] | None,
    types: Mapping[str, DType] | None = None,
    split: Callable[[Any], tuple[Any, ...]] | None = None,
    argument: str | None = None,
) -> RowCollector:
    """Collects rows of these columns, or of any one width if `names` is None.

    An empty list takes its column's type, if that is given. `argument` is where users set `names`.
    """

    def converters(width: int) -> list[Callable[[Any], Any]]:
        if names is None:
            return [partial(_import_for, None, None)] * width
        if width != len(names):
            problem = f"expected a value for each of {list(names)}, but found {width}"
            raise SchemaError(f"{problem}; {argument} must name each" if argument else problem)
        return [partial(_import_for, name, (types or {}).get(name)) for name in names]

    return RowCollector(converters, ALLOCATOR.get(), split)


def column_of(values: Iterable[Any], name: str) -> Column:
    """A column that holds a copy of each of a user's values."""
    rows = collector([name])
    for value in values:
        rows.add((value,))
    return collected(rows)[0] if rows.count else []


def collected(rows: RowCollector) -> list[Column]:
    result = []
    for values, lengths, loose in rows.finish():
        parts = [] if values is None else [_packed_column(values, lengths)]
        if loose:
            parts.append(_loose_column(loose))
        result.append(columns.concat(parts) if parts else [])
    return result


def _import_for(name: str | None, kind: DType | None, value: Any) -> Cell:
    if kind is not None and isinstance(value, list | tuple) and not value:
        return arrays.empty((0,), kind)
    try:
        return import_cell(value)
    except (TypeError, ValueError) as error:
        raise SchemaError(str(error), column=name) from error


def _packed_column(values: Array, lengths: list[int] | None) -> Column:
    if lengths is None:
        return values
    if lengths.count(lengths[0]) == len(lengths):
        return values.reshape(len(lengths), lengths[0], *values.shape[1:])
    return ragged.trusted(values, offsets.from_lengths(lengths))


def _loose_column(cells: list[Any]) -> Column:
    if set(map(type, cells)) in ({str}, {bytes}):
        return arrays.as_array(cells)
    return columns.from_cells(
        [arrays.as_array(cell) if isinstance(cell, str | bytes) else cell for cell in cells]
    )


def _is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def _needs_no_copy(column: Array) -> bool:
    """Whether it is the whole of its memory, and that is for one cell, or a few from a worker."""
    if len(column) > _MOST_SHARING or not (_is_numeric(column) and column.flags.carray):
        return False
    owner = column if column.base is None else column.base
    if not isinstance(owner, np.ndarray) or owner.nbytes != column.nbytes:
        return False
    if isinstance(owner.base, SharedMemory):
        return column.nbytes >= _LEAST_VIEW_BYTES * len(column)
    return len(column) == 1 and owner.flags.owndata
