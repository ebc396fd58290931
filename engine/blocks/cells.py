"""The border between columns and users. Whatever crosses it, either way, is copied."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from ...schema import arrays, dtype, objects, offsets, ragged
from ...schema.column import ColumnSpec, conform
from ...schema.errors import SchemaError
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array
from ..kernels.objects import copy_plain
from ..kernels.process import Mapping as SharedMemory
from ..kernels.rows import RowCollector, copy_rows
from . import columns
from .columns import Cell, Column
from .exporting import CellList
from .kinds import is_numeric, kind_of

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


class Intake(NamedTuple):
    """What a column accepts from users, beyond what `import_cell` does."""

    # A column of this declaration gives None its default, and an empty list its type.
    spec: ColumnSpec | None = None
    nullable: bool = False
    # Whether a value that holds no arrays stays a plain object.
    keeps_plain: bool = False


_PLAIN = Intake()


def import_cell(value: Any, levels: int = objects.DEEPEST) -> Cell:
    """A private copy of a user's value, in the form that columns hold."""
    if isinstance(value, Mapping):
        if not levels:
            raise ValueError(objects.TOO_DEEP)
        return {k: None if v is None else import_cell(v, levels - 1) for k, v in value.items()}
    if isinstance(value, CellList):
        return cast(Cell, CellList(None if c is None else import_cell(c, levels) for c in value))
    if value is None:
        raise TypeError(
            "found None; that needs a column that is nullable or an object, by its source's schema "
            "or, for a function's input, by validate() before this step"
        )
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


def export(column: Column) -> Iterator[Any]:
    """`export_cell` of every cell."""
    return kind_of(column).export(column)


def give_away(column: Column) -> Iterator[Any]:
    """`export` for a column that nothing will read again: a lone cell needs no copy."""
    if isinstance(column, np.ndarray) and _needs_no_copy(column):
        return columns.views(column)
    if isinstance(column, columns.OwnCells):
        return iter(column)
    is_plain = isinstance(column, np.ndarray) and is_numeric(column) and column.flags.carray
    if is_plain and columns.nbytes(column) > _LARGE_CELL_BYTES * len(column):
        assert isinstance(column, np.ndarray)
        return iter(copy_rows(column))
    return export(column)


def collector(
    names: Sequence[str] | None,
    intakes: Mapping[str, Intake] | None = None,
    split: Callable[[Any], tuple[Any, ...]] | None = None,
    argument: str | None = None,
) -> RowCollector:
    """Collects rows of these columns, or of any one width if `names` is None.

    `argument` is where users set `names`.
    """

    def converters(width: int) -> list[Callable[[Any], Any]]:
        if names is None:
            return [_Importer(None, _PLAIN)] * width
        if width != len(names):
            problem = f"expected a value for each of {list(names)}, but found {width}"
            raise SchemaError(f"{problem}; {argument} must name each" if argument else problem)
        return [_Importer(name, intakes.get(name, _PLAIN) if intakes else _PLAIN) for name in names]

    return RowCollector(converters, ALLOCATOR.get(), split)


def column_of(values: Iterable[Any], name: str, intake: Intake | None = None) -> Column:
    """A column that holds a copy of each of a user's values."""
    rows = collector([name], intake and {name: intake})
    for value in values:
        rows.add((value,))
    return collected(rows)[0] if rows.count else []


def collected(rows: RowCollector) -> list[Column]:
    result = []
    for values, lengths, loose in rows.finish():
        column: Column = [] if values is None else values
        if values is not None and lengths is not None:
            column = ragged.trusted(values, offsets.from_lengths(lengths))
        if loose:
            rest = _loose_column(loose)
            column = rest if values is None else columns.concat([column, rest])
        result.append(column)
    return result


class _Importer:
    """Makes a cell of each value that a `RowCollector` does not pack itself, or of all."""

    def __init__(self, name: str | None, intake: Intake) -> None:
        self._name, self._intake = name, intake
        self._is_object = intake.spec is not None and intake.spec.dtype == dtype.object_
        self.takes_all = self._is_object or intake.keeps_plain

    def __call__(self, value: Any) -> Cell:
        try:
            return self._cell(value)
        except (TypeError, ValueError) as error:
            raise SchemaError(str(error), column=self._name) from error

    def _cell(self, value: Any) -> Cell:
        spec, nullable, keeps_plain = self._intake
        if keeps_plain:
            with suppress(TypeError):
                return objects.cell_of(copy_plain(value, objects.DEEPEST, _without_arrays))
        if spec is not None:
            if self._is_object or (spec.takes_none and objects.holds_none(value)):
                cell: Cell = conform(value, spec)
                return cell
            if isinstance(value, list | tuple) and not value:
                return arrays.empty((0,), spec.dtype)
        return None if value is None and nullable else import_cell(value)


def _without_arrays(value: Any, levels: int) -> Any:
    """`objects.plain` for tuples, dates and such. What `import_cell` should have is refused."""
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    if not is_time and (hasattr(value, "tolist") or isinstance(value, Mapping)) and levels > 0:
        raise TypeError
    return objects.plain(value, levels)


def _loose_column(cells: list[Any]) -> Column:
    if set(map(type, cells)) in ({str}, {bytes}):
        return arrays.as_array(cells)
    return columns.from_cells(
        [arrays.as_array(cell) if isinstance(cell, str | bytes) else cell for cell in cells]
    )


def _needs_no_copy(column: Array) -> bool:
    """Whether it is the whole of its memory, and that is for one cell, or a few from a worker."""
    if len(column) > _MOST_SHARING or not (is_numeric(column) and column.flags.carray):
        return False
    owner = column if column.base is None else column.base
    if not isinstance(owner, np.ndarray) or owner.nbytes != column.nbytes:
        return False
    if isinstance(owner.base, SharedMemory):
        return column.nbytes >= _LEAST_VIEW_BYTES * len(column)
    return len(column) == 1 and owner.flags.owndata
