"""Python values to arrays, and arrays to other types, without altering any value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import dtype
from .types import Array, DType, Text, type_name, type_of

_EXACT_IN_FLOAT64 = 2**53


def as_array(value: Any) -> Array:
    """`value` as an array, not copied if it is one. Text becomes `Text`, and bytes stay objects.

    Raises `TypeError` or `ValueError` for what no column can hold.
    """
    if isinstance(value, Text):
        return value
    if isinstance(value, bytearray | memoryview):
        value = bytes(value)
    if isinstance(value, str | bytes):
        return _strings(np.array(value, dtype=object))
    if isinstance(value, np.ndarray) and type(value).__name__ == "MaskedArray":
        if np.ma.is_masked(value):
            raise ValueError("a masked array would lose its mask; call filled() on it")
    elif isinstance(value, list | tuple) and isinstance(_first_leaf(value), str | bytes):
        return _strings(np.array(value, dtype=object))

    array = np.asarray(value)
    kind = array.dtype.kind
    if isinstance(value, list | tuple):
        if kind in "SU":
            return _strings(np.array(value, dtype=object))
        if array.dtype == dtype.float64 and (np.abs(array) >= _EXACT_IN_FLOAT64).any():
            _refuse_rounded_integers(np.array(value, dtype=object))
    if kind in "biufSMm":
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if kind in "UT":
        return array.astype(object).view(Text)
    if kind == "O" and isinstance(value, np.ndarray) and not _starts_with_string(array):
        return as_array(array.tolist()) if array.size else array
    if kind == "O":
        return _strings(array)
    raise TypeError(f"a value of type {array.dtype} cannot be a cell")


def as_plain(array: Array) -> Array:
    """Undo `Text`: NumPy text as wide as its longest value, or objects if one ends in NUL."""
    if not isinstance(array, Text):
        return array
    objects = np.asarray(array)
    plain = objects.astype(str)
    if np.char.str_len(plain).sum() == sum(map(len, objects.ravel().tolist())):
        return plain
    return objects.copy()


def concatenate(arrays: Sequence[Array]) -> Array:
    """`np.concatenate` that keeps the `Text` mark."""
    joined = np.concatenate(arrays)
    return joined.view(Text) if isinstance(arrays[0], Text) else joined


def empty(shape: tuple[int, ...], kind: DType) -> Array:
    """An array of a column type, holding zeros or empty strings."""
    if kind == dtype.string:
        return np.full(shape, "", dtype=object).view(Text)
    return np.full(shape, b"", dtype=object) if kind == dtype.bytes else np.zeros(shape, kind)


def cast(values: Array, kind: DType) -> tuple[Array, Array | None]:
    """Numbers as `kind`, and a mask of those that do not fit it (None if all do).

    Floats may round to a narrower float. Nothing else may change.
    """
    if values.dtype == kind:
        return values, None
    with np.errstate(all="ignore"):
        result = values.astype(kind)
        if values.dtype.kind == kind.kind == "f":
            misfits = np.isinf(result) & np.isfinite(values)
        else:
            # Comparing alone misses what an int64 loses on its way to a float.
            misfits = (result != values) | (result.astype(values.dtype) != values)
    return result, np.asarray(misfits) if misfits.any() else None


def cast_exactly(values: Array, kind: DType) -> Array:
    """`values` as a column type; raises `ValueError` if one does not fit."""
    found = type_of(values)
    if found == kind:
        return values
    if not values.size:
        return empty(values.shape, kind)
    if found.kind not in "biuf" or kind.kind not in "biuf":
        raise ValueError(f"expected {type_name(kind)}, found {type_name(found)}")
    result, misfits = cast(values, kind)
    if misfits is not None:
        raise ValueError(f"expected {type_name(kind)}, found {values[misfits][0]}")
    return result


def _first_leaf(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def _starts_with_string(objects: Array) -> bool:
    return objects.size > 0 and isinstance(objects.flat[0], str | bytes)


def _strings(objects: Array) -> Array:
    types = set(map(type, objects.flat))
    if all(issubclass(found, str) for found in types):
        return objects.view(Text)
    if all(issubclass(found, bytes) for found in types):
        return objects
    if types == {int}:
        raise ValueError("an integer does not fit 64 bits")
    names = " and ".join(sorted(found.__name__ for found in types))
    raise TypeError(f"a cell holds numbers, text or bytes in one regular shape, not {names}")


def _refuse_rounded_integers(objects: Array) -> None:
    for item in objects.flat:
        if isinstance(item, int | np.integer) and int(float(item)) != int(item):
            raise ValueError(f"the integer {item} would be rounded to a float")
