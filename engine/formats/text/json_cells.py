"""Parsed JSON values to columns, and to the schema that they suggest."""

from __future__ import annotations

from itertools import accumulate, chain
from typing import Any

import numpy as np

from ....schema import arrays, dtype, offsets, ragged
from ....schema.column import ColumnSpec, conform
from ....schema.errors import SchemaError
from ....schema.types import Array, DType
from ...blocks import columns
from ...blocks.block import spread
from ...blocks.columns import Column

_TYPES: dict[type, DType] = {
    bool: dtype.bool_,
    int: dtype.int64,
    float: dtype.float64,
    str: dtype.string,
}
# Deeper objects stay as they are, and so fail as cells.
_MAX_DEPTH = 32
# Two values with one name make a cell that no column accepts.
_CLASH: dict[str, Any] = {}


def flattened(row: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`; `{"a": [{"b": 1}, {"b": 2}]}` as `{"a.b": [1, 2]}`."""
    flat: dict[str, Any] = {}
    _add_leaves(flat, "", row, depth)
    return flat


def _add_leaves(flat: dict[str, Any], prefix: str, row: dict[str, Any], depth: int) -> None:
    for key, value in row.items():
        name, kind = prefix + key, type(value) if depth < _MAX_DEPTH else None
        if kind is dict:
            _add_leaves(flat, f"{name}.", value, depth + 1)
        elif kind is list and value and all(type(item) is dict for item in value):
            items = [flattened(item, depth + 1) for item in value]
            for inner in dict.fromkeys(chain.from_iterable(items)):
                values = _across(items, inner)
                flat[f"{name}.{inner}"] = _CLASH if f"{name}.{inner}" in flat else values
        else:
            flat[name] = _CLASH if name in flat else value


def lookup(flat: dict[str, Any], name: str) -> Any:
    """A value of a flattened row. An empty list of objects is an empty list for each key."""
    if name in flat:
        return flat[name]
    return [] if any(flat.get(parent) == [] for parent in parents(name)) else None


def parents(name: str) -> list[str]:
    """The names of the objects that a dotted name may lie in."""
    return list(accumulate(name.split(".", _MAX_DEPTH)[:-1], "{}.{}".format))


def _across(items: list[dict[str, Any]], name: str) -> list[Any]:
    """Each item's value. An absent one spoils the cell, so there is no need to go on after it."""
    values = []
    for item in items:
        values.append(lookup(item, name))
        if values[-1] is None:
            break
    return values


def has_values(values: list[Any]) -> bool:
    return bool(_unnested(values)[1])


def infer(name: str, values: list[Any]) -> ColumnSpec:
    """The first value's type, or float if floats are among the numbers. Lists may vary."""
    depth, leaves = _unnested(values)
    kinds = [type(leaf) for leaf in leaves if type(leaf) in _TYPES] or [str]
    kind = _TYPES[float if kinds[0] is int and float in kinds else kinds[0]]
    if depth > 1 and not all(map(_is_regular, values)):
        return ColumnSpec(name, kind, (), ragged_rank=depth)
    return ColumnSpec(name, kind, (-1,) * depth)


def column(values: list[Any], spec: ColumnSpec) -> tuple[Column, dict[int, str]]:
    """The column of these values, and what is wrong with which of them."""
    if spec.default is not None and spec.shape == () and not spec.ragged_rank:
        values = [spec.default if value is None else value for value in values]
    if (packed := _packed(values, spec)) is not None:
        return packed, {}
    cells, problems = {}, {}
    for row, value in enumerate(values):
        try:
            cells[row] = conform(_encoded(value) if spec.dtype == dtype.bytes else value, spec)
        except SchemaError as error:
            advice = "a schema can declare its type and a default, or columns_list leave it out"
            problems[row] = f"{error.args[0]}; {advice}"
        except (UnicodeEncodeError, RecursionError) as error:
            problems[row] = str(error)
    rows = np.fromiter(cells, np.int64)
    return spread(columns.from_cells(list(cells.values())), rows, len(values)), problems


def _packed(values: list[Any], spec: ColumnSpec) -> Column | None:
    """All cells in one step, if they are sound scalars or flat lists: the usual case."""
    if spec.sparse:
        return None
    shape = spec.shape if spec.shape is None else (-1,) * spec.ragged_rank + spec.shape
    if shape is None and spec.ragged_rank > 1:
        return None
    if set(map(type, values)) != {list}:
        return None if shape or spec.ragged_rank else _flat(values, spec.dtype)
    lengths = np.fromiter(map(len, values), np.int64)
    if shape is not None and (len(shape) != 1 or (shape[0] >= 0 and (lengths != shape[0]).any())):
        return None
    flat = _flat(list(chain.from_iterable(values)), spec.dtype)
    if flat is not None and (lengths == lengths[0]).all():
        return flat.reshape(len(values), lengths[0])
    return None if flat is None else ragged.trusted(flat, offsets.from_lengths(lengths))


def _flat(values: list[Any], kind: DType) -> Array | None:
    types = set(map(type, values))
    if not types <= {*_TYPES} or (len(types) > 1 and types != {int, float}):
        return None
    try:
        if len(types) > 1:
            # Among floats an integer could be rounded, which it cannot when it is alone.
            arrays.cast_exactly(arrays.as_array([v for v in values if type(v) is int]), kind)
        return arrays.cast_exactly(arrays.as_array(values), kind)
    except (TypeError, ValueError):
        return None


def _encoded(value: Any) -> Any:
    if type(value) is list:
        return [_encoded(item) for item in value]
    return value.encode() if type(value) is str else value


def _unnested(values: list[Any]) -> tuple[int, list[Any]]:
    """How deep the first values are nested in lists, and the values at that depth."""
    depth = 0
    while (values := [v for v in values if v is not None]) and type(values[0]) is list:
        values = [item for value in values if type(value) is list for item in value]
        depth += 1
    return depth, values


def _is_regular(value: Any) -> bool:
    try:
        return value is None or np.ndim(value) > 1
    except ValueError:
        return False
