"""The columns that a sample of JSON objects suggests."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.options import ColumnOptions
from ....schema.types import DType
from .flattening import Flat, parents

_TYPES: dict[type, DType] = {
    bool: dtype.bool_,
    int: dtype.int64,
    float: dtype.float64,
    str: dtype.string,
}
_OF_ONE_TYPE = ({bool}, {int}, {float}, {int, float}, {str})


def infer(
    rows: Iterable[Flat], options: ColumnOptions
) -> tuple[tuple[ColumnSpec, ...], frozenset[str]]:
    """The columns, and every name that the rows have, those of their objects included."""
    seen: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in (row.leaves() if options.flatten else row.original).items():
            seen.setdefault(name, []).append(value)
    outer = {parent for name in seen for parent in parents(name)} if options.flatten else set()
    columns = tuple(
        _column(name, values, options.flatten, options.defaults)
        for name, values in seen.items()
        if name not in outer or _unnested(values)[1]
    )
    return columns, frozenset(seen) | outer


def _column(name: str, values: list[Any], flatten: bool, defaults: Mapping[str, Any]) -> ColumnSpec:
    """The first value's type, or float if floats are among the numbers. Lists may vary."""
    depth, leaves = _unnested(values)
    is_typed = _is_uniform(values)
    if not leaves:
        # Nulls and empty lists have no type, but their default does.
        default = [defaults.get(name)]
        default_depth, leaves = _unnested(default)
        depth, is_typed = max(depth, default_depth), _is_uniform(default)
    if not flatten and not is_typed:
        return ColumnSpec(name, dtype.object_, ())
    kinds = [type(leaf) for leaf in leaves if type(leaf) in _TYPES] or [str]
    kind = _TYPES[float if kinds[0] is int and float in kinds else kinds[0]]
    if depth > 1 and not all(map(_is_regular, values)):
        return ColumnSpec(name, kind, (), ragged_rank=depth)
    return ColumnSpec(name, kind, (-1,) * depth)


def _unnested(values: list[Any]) -> tuple[int, list[Any]]:
    """How deep the first values are nested in lists, and the values at that depth."""
    depth = 0
    while (values := [v for v in values if v is not None]) and type(values[0]) is list:
        values = [item for value in values if type(value) is list for item in value]
        depth += 1
    return depth, values


def _is_uniform(values: list[Any]) -> bool:
    """Whether there are scalars, all fit for one type and equally deep in lists."""
    while (kinds := set(map(type, values)) - {type(None)}) == {list}:
        values = [item for value in values if value is not None for item in value]
    limit = 2**53 if float in kinds else 2**63
    integers = (value for value in values if type(value) is int)
    return kinds in _OF_ONE_TYPE and all(-limit <= value < limit for value in integers)


def _is_regular(value: Any) -> bool:
    try:
        return value is None or np.ndim(value) > 1
    except ValueError:
        return False
