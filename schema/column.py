"""What one column must hold, and the checks that follow from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from . import arrays, dtype, objects, ragged
from .errors import SchemaError
from .ragged import Ragged, Values
from .sparse import Sparse
from .types import DType, Objects, type_name


@dataclass(frozen=True)
class ColumnSpec:
    """One column of a `Schema`.

    `shape` is a cell's shape or, in a sequence column, one item's. -1 matches any size, and None
    any shape. `rank` is what a JSON schema said of a column that has no shape. A cell of a
    `nullable` column may also be None or, if it is a list that holds None, an object.
    """

    name: str
    dtype: DType
    shape: tuple[int, ...] | None = None
    default: Any = None
    ragged_rank: int = 0
    sparse: bool = False
    rank: int | None = None
    nullable: bool = False

    @property
    def takes_none(self) -> bool:
        """Whether a null or absent value is filled or kept, and so is no error."""
        return self.nullable or self.default is not None or self.dtype == dtype.object_

    @property
    def item_default(self) -> Any:
        """What stands in for a null inside a list: the default, if that is a single value."""
        return None if self.sparse or isinstance(self.default, list | tuple) else self.default

    def __str__(self) -> str:
        words = ["sparse"] * self.sparse + [type_name(self.dtype)]
        if self.shape is not None:
            words.append(f"of shape {list(self.shape)}")
        return "a sequence of " * self.ragged_rank + " ".join(words) + " or None" * self.nullable


def mismatch(cell: Any, spec: ColumnSpec) -> SchemaError | None:
    """What is wrong with a cell, if anything. Nothing is cast."""
    if spec.dtype == dtype.object_ or (spec.nullable and is_or_holds_null(cell)):
        return None
    if isinstance(cell, np.ndarray | Ragged | Sparse) and _fits(cell, spec):
        return None
    return SchemaError(f"expected {spec}, found {describe(cell)}", column=spec.name)


def conform(value: Any, spec: ColumnSpec) -> Any:
    """A value as a cell of the column. Numbers are cast if they fit.

    A None takes the default, also inside lists, or else is kept if the column is nullable. Raises
    `SchemaError` otherwise.
    """
    try:
        value = value.tolist() if isinstance(value, Objects) else value
        if spec.dtype == dtype.object_:
            return objects.cell_of(objects.plain(spec.default if value is None else value))
        if value is None:
            return _with_nulls(value, spec)
        if (cell := _plain_numbers(value, spec)) is not None:
            return cell
        return _cast(value, spec)
    except (TypeError, ValueError) as error:
        raise SchemaError(str(error), column=spec.name) from None


def with_default(spec: ColumnSpec, default: Any) -> ColumnSpec:
    """The column with a private copy of a default, as JSON would give it back, if it fits."""
    try:
        if spec.dtype.kind in "Mm":
            times = arrays.cast_exactly(arrays.as_times(default, spec.dtype), spec.dtype)
            default = times.astype(np.int64)
        spec = replace(spec, default=_as_lists(objects.plain(default)))
    except (TypeError, ValueError) as error:
        raise SchemaError(str(error), column=spec.name) from None
    conform(None, spec)
    return spec


def is_or_holds_null(cell: Any) -> bool:
    """Whether a cell is one of those that only a nullable column can hold."""
    return objects.holds_none(cell.tolist() if isinstance(cell, Objects) else cell)


def spec_of(name: str, cell: Any) -> ColumnSpec:
    """The column that one cell suggests: its type and rank, with any sizes."""
    if isinstance(cell, Objects) or not isinstance(cell, np.ndarray | Ragged | Sparse):
        return ColumnSpec(name, dtype.object_, ())
    kind, levels = ragged.value_type(cell), 0
    while isinstance(cell, Ragged):
        cell, levels = cell.values, levels + 1
    if isinstance(cell, Sparse):
        depth = levels + len(cell.shape) - 1
        return ColumnSpec(name, kind, cell.shape[-1:], ragged_rank=depth, sparse=True)
    if levels:
        return ColumnSpec(name, kind, (-1,) * (cell.ndim - 1), ragged_rank=levels + 1)
    return ColumnSpec(name, kind, (-1,) * cell.ndim)


def describe(cell: Any) -> str:
    """A cell's type and shape, for messages."""
    if cell is None:
        return "None"
    if isinstance(cell, Objects):
        return f"an object ({type(cell.tolist()).__name__})"
    if not isinstance(cell, np.ndarray | Ragged | Sparse):
        return f"a {type(cell).__name__}"
    kind = "" if isinstance(cell, np.ndarray) else f"{type(cell).__name__.lower()} "
    return f"{kind}{type_name(ragged.value_type(cell))} of shape {list(cell.shape)}"


def _fits(cell: Values, spec: ColumnSpec) -> bool:
    if ragged.value_type(cell) != spec.dtype:
        return False
    for _ in range(spec.ragged_rank - 1):
        if not isinstance(cell, Ragged):
            return False
        cell = cell.values
    if not isinstance(cell, Sparse if spec.sparse else np.ndarray):
        return False
    if spec.ragged_rank and not cell.shape:
        return False
    item = cell.shape[1:] if spec.ragged_rank else cell.shape
    return spec.shape is None or (
        len(item) == len(spec.shape)
        and all(wanted in (-1, size) for wanted, size in zip(spec.shape, item, strict=True))
    )


def _as_lists(value: Any) -> Any:
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def _plain_numbers(value: Any, spec: ColumnSpec) -> Values | None:
    """The cell, if the value plainly fits. It is many times as fast as the general way."""
    kind, shape = spec.dtype, spec.shape
    if kind.kind not in "iuf" or spec.ragged_rank or spec.sparse:
        return None
    if type(value) is np.ndarray:
        return value if value.dtype == kind and shape in (None, value.shape) else None
    number, low, high = _number_range(kind)
    if type(value) is list and value and shape in (None, (-1,), (len(value),)):
        fits = set(map(type, value)) == {number} and low <= min(value) and max(value) <= high
    else:
        fits = type(value) is number and not shape and low <= value <= high
    return np.array(value, kind) if fits else None


@cache
def _number_range(kind: DType) -> tuple[type, Any, Any]:
    number, limits = (float, np.finfo(kind)) if kind.kind == "f" else (int, np.iinfo(kind))
    return number, number(limits.min), number(limits.max)


def _cast(value: Any, spec: ColumnSpec) -> Any:
    try:
        cell = _structured(value, spec)
        cell = ragged.map_values(cell, lambda flat: arrays.cast_exactly(flat, spec.dtype))
    except (TypeError, ValueError):
        if not objects.holds_none(value):
            raise
        return _with_nulls(value, spec)
    if problem := mismatch(cell, spec):
        raise problem
    return cell


def _with_nulls(value: Any, spec: ColumnSpec) -> Any:
    """The cell for None, or for a list that holds None."""
    sizes = (-1,) * spec.ragged_rank + (spec.shape or ())
    strict = replace(spec, default=None, nullable=False)
    if spec.item_default is not None and value is None:
        item = conform(spec.default, ColumnSpec(spec.name, spec.dtype, ()))
        cell = np.broadcast_to(item, [1 if size == -1 else size for size in sizes], subok=True)
        return conform(cell.copy(), strict)
    if spec.item_default is not None:
        return conform(_filled(value, spec.item_default, sizes), strict)
    if value is None and spec.default is not None:
        return conform(spec.default, strict)
    if value is None and not spec.nullable:
        raise ValueError("the value is absent, and the column has no default")
    if not spec.nullable:
        raise ValueError("the list holds a null; a default that is a single value would fill it")
    if value is None:
        return None
    if not sizes and spec.shape is not None:
        raise ValueError(f"expected {spec}, found a list")
    # The other values are checked and cast as they would be without the nulls.
    return objects.cell_of(_checked_items(objects.plain(value), spec, sizes))


def _filled(value: Any, item: Any, sizes: tuple[int, ...]) -> Any:
    """Put `item` in place of each None. Where a list is missing, it gets a list of `item`."""
    if value is None:
        if not sizes:
            return item
        value = [None] * (1 if sizes[0] == -1 else sizes[0])
    if isinstance(value, list | tuple):
        return [_filled(inner, item, sizes[1:]) for inner in value]
    return value


def _checked_items(value: Any, spec: ColumnSpec, sizes: tuple[int, ...]) -> Any:
    if value is None:
        return None
    is_list = isinstance(value, list | tuple)
    if sizes and not (is_list and sizes[0] in (-1, len(value))):
        raise ValueError(f"expected {spec}, found a list with nulls in another shape")
    if is_list and (sizes or spec.shape is None):
        return [_checked_items(inner, spec, sizes[1:]) for inner in value]
    return objects.plain(conform(value, ColumnSpec(spec.name, spec.dtype, ())))


def _structured(value: Any, spec: ColumnSpec, depth: int | None = None) -> Values:
    """Read nested lists by the column's ragged rank, which their own lengths cannot reveal."""
    depth = spec.ragged_rank if depth is None else depth
    if isinstance(value, Ragged | Sparse):
        ready: Values = ragged.map_values(value, arrays.as_array)
        return ready
    if depth > 1:
        rows = [_structured(row, spec, depth - 1) for row in value]
        filled = [row for row in rows if len(row)] or [_structured([], spec, depth - 1)]
        typed = [ragged.map_values(r, lambda v: arrays.cast_exactly(v, spec.dtype)) for r in filled]
        return Ragged(ragged.join(typed), np.cumsum([0, *map(len, rows)]))
    if hasattr(value, "tocsr"):
        return Sparse.from_scipy(value)
    is_list = isinstance(value, list | tuple)
    if is_list and value and isinstance(value[0], Sparse):
        return Sparse.from_rows(value)
    array = (
        arrays.as_times(value, spec.dtype) if spec.dtype.kind in "Mm" else arrays.as_array(value)
    )
    if is_list and not value:
        item = tuple(max(size, 0) for size in spec.shape or ())
        array = arrays.empty((0, *item) if depth else (0, *item[1:]), spec.dtype)
    return Sparse.from_dense(array) if spec.sparse else array
