"""Python values to a column of a declared type and shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from ...schema import arrays, dtype, objects, offsets, ragged
from ...schema.column import ColumnSpec, conform
from ...schema.errors import SchemaError
from ...schema.types import Array, DType
from ..kernels.objects import copy_plain
from . import columns
from .block import spread
from .columns import Column

# What is wrong with which rows.
Problems: TypeAlias = dict[int, str]

_SCALARS = ({bool}, {int}, {float}, {str}, {bytes}, {int, float})


def fit_column(
    values: Sequence[Any], spec: ColumnSpec, repair: Callable[[Any, ColumnSpec], Any] | None = None
) -> tuple[Column, Problems]:
    """A column with `conform` of each value, and placeholders for the values that do not fit.

    None stands for a null or absent value. A value that does not fit is tried once more as
    `repair(value, spec)`, which is where a format puts its own leniency.
    """
    if (whole := _all_at_once(values, spec)) is not None:
        return whole, {}
    cells, problems = {}, {}
    for row, value in enumerate(values):
        try:
            cells[row] = _cell(value, spec, repair)
        except SchemaError as error:
            problems[row] = error.args[0]
        except (ValueError, RecursionError) as error:
            problems[row] = str(error)
    rows = np.fromiter(cells, np.int64)
    return spread(columns.from_cells(list(cells.values())), rows, len(values)), problems


def _cell(value: Any, spec: ColumnSpec, repair: Callable[[Any, ColumnSpec], Any] | None) -> Any:
    try:
        return conform(value, spec)
    except SchemaError:
        if repair is None or value is None:
            raise
    return conform(repair(value, spec), spec)


def _all_at_once(values: Sequence[Any], spec: ColumnSpec) -> Column | None:
    """The column, if all values are sound objects, scalars or flat lists: the usual case."""
    is_object = spec.dtype == dtype.object_
    if spec.default is not None and (is_object or (spec.shape == () and not spec.ragged_rank)):
        values = [spec.default if value is None else value for value in values]
    try:
        if is_object:
            return objects.array_of([copy_plain(value, objects.DEEPEST) for value in values])
        if spec.nullable and spec.default is None:
            rows = [row for row, value in enumerate(values) if value is not None]
            present = _packed([values[row] for row in rows], spec) if rows else []
            return columns.with_nulls(present, np.array(rows, np.int64), len(values))
        return _packed(values, spec)
    except (TypeError, ValueError):
        return None


def _packed(values: Sequence[Any], spec: ColumnSpec) -> Column:
    """Raises `ValueError` if the values have to be looked at one by one."""
    if spec.sparse or spec.ragged_rank > 1:
        raise ValueError
    shape = spec.shape if spec.shape is None else (-1,) * spec.ragged_rank + spec.shape
    if set(map(type, values)) != {list}:
        if shape or spec.ragged_rank:
            raise ValueError
        return _flat(values, spec.dtype)
    lengths = np.fromiter(map(len, values), np.int64)
    if shape is not None and (len(shape) != 1 or (shape[0] >= 0 and (lengths != shape[0]).any())):
        raise ValueError
    flat = _flat(list(chain.from_iterable(values)), spec.dtype)
    if (lengths == lengths[0]).all():
        return flat.reshape(len(values), lengths[0])
    return ragged.trusted(flat, offsets.from_lengths(lengths))


def _flat(values: Sequence[Any], kind: DType) -> Array:
    types = set(map(type, values))
    if types and types not in _SCALARS:
        raise ValueError
    if len(types) > 1:
        # Among floats an integer could be rounded, which it cannot when it is alone.
        arrays.cast_exactly(arrays.as_array([v for v in values if type(v) is int]), kind)
    return arrays.cast_exactly(arrays.as_array(values), kind)
