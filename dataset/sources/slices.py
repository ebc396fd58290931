"""`NumpySlicesDataset`: rows of arrays that are already in memory."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...engine.blocks import cells
from ...engine.blocks.columns import Column, cell_at, with_nulls
from ...engine.operators.sources.arrays import ArraySource
from ...schema import arrays
from ...schema.column import ColumnSpec, spec_of
from ...schema.errors import SchemaError
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from .. import arguments
from ..tree.dataset import Dataset
from .sampling import sampling


class NumpySlicesDataset(Dataset):
    """Slices data along its first dimension, shuffled unless `shuffle=False`.

    An array or list is one column, a tuple has one for each item, and a dict or table one for
    each key. A column may also be `Ragged`, sparse, or a list of rows of different lengths. Arrays
    are neither copied nor written to, so a memory map is read only as rows are needed. None in a
    list is a null.
    """

    def __init__(
        self,
        data: Any,
        column_names: str | list[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = 1,
        shuffle: bool | None = None,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
    ) -> None:
        arguments.workers(num_parallel_workers)
        given = _by_name(data, arguments.optional_columns("column_names", column_names))
        built = {name: _column_and_spec(name, values) for name, values in given.items()}
        columns = {name: column for name, (column, _) in built.items()}
        specs = {name: spec for name, (_, spec) in built.items() if spec}
        length = _common_length(columns)
        node = sampling(num_samples, shuffle, sampler, num_shards, shard_id, ValueError).node(
            "NumpySlicesDataset",
            lambda site: ArraySource(site.name, (), columns, length, specs),
            lambda: f"{length} rows",
        )
        super().__init__(node)


def _by_name(data: Any, names: tuple[str, ...] | None) -> dict[str, Any]:
    if (keys := _keys(data)) is not None:
        if names is None or set(names) <= set(keys):
            return {name: data[name] for name in names or arguments.columns("data", keys)}
        values = [data[key] for key in keys]
    else:
        values = arguments.sequence("data", data) if isinstance(data, tuple) else [data]
    names = names or tuple(f"column_{number}" for number in range(len(values)))
    if len(names) != len(values):
        problem = f"does not have one name for each of the {len(values)} columns of data"
        raise arguments.wrong_value("column_names", list(names), problem)
    return dict(zip(names, values, strict=True))


def _keys(data: Any) -> list[Any] | None:
    """NumPy would make a table one array, with its columns cast to one type."""
    if isinstance(data, Mapping):
        return list(data)
    if type(data).__name__ == "DataFrame":
        return list(data.columns)
    return list(data.column_names) if type(data).__name__ in ("Table", "RecordBatch") else None


def _column_and_spec(name: str, values: Any) -> tuple[Column, ColumnSpec | None]:
    if _has_nulls(values):
        raise ValueError(
            f"Argument data has nulls in {name!r}; from_arrow can fill or keep them, if it is "
            "given the columns as one table."
        )
    try:
        column = _column(name, values)
    except ValueError:
        # Looking for None first would slow every list that has none.
        if all(value is not None for value in values):
            raise
        return _with_nulls(name, list(values))
    is_declared = isinstance(column, np.ndarray | Sparse) or isinstance(values, Ragged)
    return column, _spec(name, column) if is_declared and len(column) else None


def _with_nulls(name: str, values: list[Any]) -> tuple[Column, ColumnSpec | None]:
    rows = np.flatnonzero([value is not None for value in values])
    if not len(rows):
        return values, None
    present = _column(name, [values[row] for row in rows.tolist()])
    spec = None if isinstance(present, list) else replace(_spec(name, present), nullable=True)
    if spec and isinstance(present, Ragged) and isinstance(present.values, np.ndarray):
        spec = replace(spec, shape=(-1, *present.values.shape[1:]), ragged_rank=0)
    return with_nulls(present, rows, len(values)), spec


def _column(name: str, values: Any) -> Column:
    if hasattr(values, "tocsr"):
        values = Sparse.from_scipy(values)
    if isinstance(values, Ragged) or (isinstance(values, Sparse) and len(values.shape) == 2):
        return values
    if not isinstance(values, list | tuple | range):
        if not hasattr(values, "__array__") or not np.ndim(values):
            raise arguments.wrong_type("data", values, "array, list, tuple or dict")
        values = np.asanyarray(values)
    # These are converted as rows are taken, so that a memory map is not read now.
    if type(values) in (np.ndarray, np.memmap) and values.dtype.kind in "biufSU":
        return np.asarray(values)
    # This fails if the rows are unlike each other, or if one is bad, which the next call will name.
    with suppress(TypeError, ValueError):
        if not any(isinstance(cell, Ragged | Sparse) for cell in values[:1]):
            return arrays.as_array(values)
    try:
        return cells.column_of(values, name)
    except SchemaError as error:
        raise ValueError(f"Argument data has a bad value: {str(error).rstrip('.')}.") from None


def _has_nulls(values: Any) -> bool:
    """Whether a table's column has nulls for which NumPy would round it, or has no value."""
    nulls = getattr(values, "null_count", None) or getattr(values, "hasnans", False)
    if not (nulls() if callable(nulls) else nulls):
        return False
    kind = str(getattr(values, "type", None) or values.dtype).lower()
    return "int" in kind or (hasattr(values, "type") and np.asarray(values).dtype.hasobject)


def _common_length(columns: Mapping[str, Column]) -> int:
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"Argument data has columns of different lengths: {lengths}.")
    if not any(lengths.values()):
        raise ValueError("Argument data is empty.")
    return lengths.popitem()[1]


def _spec(name: str, column: Column) -> ColumnSpec:
    spec = spec_of(name, cell_at(column, 0))
    if isinstance(column, np.ndarray):
        return replace(spec, shape=column.shape[1:])
    if isinstance(column, Ragged) and isinstance(column.values, np.ndarray):
        return replace(spec, shape=column.values.shape[1:], ragged_rank=1)
    return spec
