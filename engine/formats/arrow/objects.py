"""Arrow arrays as the plain Python values that `to_pylist` gives, made a field at a time."""

from __future__ import annotations

from itertools import repeat
from typing import Any

from ....schema import objects
from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks.columns import Column
from ...blocks.fitting import Problems
from .fields import numpy_type
from .nested import entries_of, is_list, null_positions, pa, unlisted, unwrapped
from .values import numbers

# These extension types stand for something else than the bytes that they store.
_OWN_VALUES = ("arrow.uuid", "arrow.bool8")


def object_column(array: Any, spec: ColumnSpec) -> tuple[Column, Problems]:
    problems = {}
    try:
        values = _python_values(array)
    except (ValueError, TypeError, OverflowError, pa().ArrowException):
        values = [None] * len(array)
        for row in range(len(array)):
            try:
                (values[row],) = _python_values(array.slice(row, 1))
            except (ValueError, TypeError, OverflowError, pa().ArrowException) as error:
                problems[row] = f"Python has no such value: {str(error)[:200]!r}"
    if spec.default is not None:
        values = [spec.default if value is None else value for value in values]
    return objects.array_of(values), problems


def in_lists(items: list[Any], bounds: Array) -> list[Any]:
    ends = bounds.tolist()
    return list(map(items.__getitem__, map(slice, ends, ends[1:])))


def with_none(values: list[Any], positions: Array) -> list[Any]:
    for position in positions.tolist():
        values[position] = None
    return values


def _python_values(array: Any) -> list[Any]:
    """Nanoseconds, which Python's times cannot hold, are NumPy's."""
    values: list[Any]
    if isinstance(array.type, pa().BaseExtensionType) and array.type.extension_name in _OWN_VALUES:
        return list(array.to_pylist())
    array = unwrapped(array)
    kind, types = array.type, pa().types
    if array.null_count == len(array):
        return [None] * len(array)
    if types.is_dictionary(kind):
        entries, indices = entries_of(array)
        values = list(map(_python_values(entries).__getitem__, indices.tolist()))
    elif types.is_map(kind):
        items, bounds = unlisted(array)
        values = in_lists(list(zip(*map(_python_values, items.flatten()), strict=True)), bounds)
    elif is_list(kind):
        items, bounds = unlisted(array)
        values = in_lists(_python_values(items), bounds)
    elif types.is_struct(kind) and kind.num_fields:
        rows = zip(*map(_python_values, array.flatten()), strict=True)
        values = list(map(dict, map(zip, repeat([field.name for field in kind]), rows)))
    elif (natural := numpy_type(kind)) is not None and natural.kind in "biuf":
        values = numbers(array, natural).tolist()
    elif natural is not None and getattr(kind, "unit", None) == "ns" and not types.is_time(kind):
        values = list(numbers(array, natural))
    elif types.is_string(kind) or types.is_large_string(kind):
        values = array.to_numpy(zero_copy_only=False).tolist()
    else:
        return list(array.to_pylist())
    return with_none(values, null_positions(array))
