"""What one column must hold, and the checks that follow from it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import arrays, ragged
from .errors import SchemaError
from .ragged import Ragged, Values
from .sparse import Sparse
from .types import DType, type_name


@dataclass(frozen=True)
class ColumnSpec:
    """One column of a `Schema`.

    `shape` is a cell's shape or, in a sequence column, one item's. -1 matches any size, and None
    any shape. `rank` is what a JSON schema said of a column that has no shape.
    """

    name: str
    dtype: DType
    shape: tuple[int, ...] | None = None
    default: Any = None
    ragged_rank: int = 0
    sparse: bool = False
    rank: int | None = None

    def __str__(self) -> str:
        words = ["sparse"] * self.sparse + [type_name(self.dtype)]
        if self.shape is not None:
            words.append(f"of shape {list(self.shape)}")
        return "a sequence of " * self.ragged_rank + " ".join(words)


def mismatch(cell: Any, spec: ColumnSpec) -> SchemaError | None:
    """What is wrong with a cell, if anything. Nothing is cast."""
    if isinstance(cell, np.ndarray | Ragged | Sparse) and _fits(cell, spec):
        return None
    return SchemaError(f"expected {spec}, found {describe(cell)}", column=spec.name)


def conform(value: Any, spec: ColumnSpec) -> Values:
    """A value as a cell of the column: None takes the default, and numbers are cast if they fit.

    Raises `SchemaError` otherwise.
    """
    try:
        if value is None and spec.default is None:
            raise ValueError("the value is absent, and the column has no default")
        cell = _default_cell(spec) if value is None else _structured(value, spec)
        cast: Values = ragged.map_values(cell, lambda flat: arrays.cast_exactly(flat, spec.dtype))
    except (TypeError, ValueError) as error:
        raise SchemaError(str(error), column=spec.name) from None
    if problem := mismatch(cast, spec):
        raise problem
    return cast


def spec_of(name: str, cell: Any) -> ColumnSpec:
    """The column that one cell suggests: its type and rank, with any sizes."""
    if isinstance(cell, dict):
        raise SchemaError("a schema cannot describe a dict; make columns of its keys", column=name)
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


def _default_cell(spec: ColumnSpec) -> Values:
    cell = _structured(spec.default, spec)
    if isinstance(cell, np.ndarray) and not cell.ndim and not spec.ragged_rank:
        shape = [1 if size == -1 else size for size in spec.shape or ()]
        return np.broadcast_to(cell, shape, subok=True).copy()
    return cell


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
    array = arrays.as_array(value)
    if is_list and not value:
        item = tuple(max(size, 0) for size in spec.shape or ())
        array = arrays.empty((0, *item) if depth else (0, *item[1:]), spec.dtype)
    return Sparse.from_dense(array) if spec.sparse else array
