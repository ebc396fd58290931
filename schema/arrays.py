"""Python values to arrays, and arrays to other types, without altering any value."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from . import dtype
from .types import Array, DType, Objects, Text, type_name, type_of

_EXACT_IN_FLOAT64 = 2**53
_MOST_DIMENSIONS = 64
_NOT_NUMBERS = (str, bytes, Mapping)
# NumPy pads each text to the longest. It may fill this much, or this many times the text's size.
_FREE_TEXT_CHARACTERS = 2**20
_MOST_TEXT_PADDING = 8


def as_array(value: Any) -> Array:
    """`value` as an array, not copied if it is one. Text becomes `Text`, and bytes stay objects.

    Raises `TypeError` or `ValueError` for what no column can hold.
    """
    if isinstance(value, Text | Objects):
        return value
    if isinstance(value, bytearray | memoryview):
        value = bytes(value)
    if isinstance(value, str | bytes):
        cell = np.array(value, dtype=object)
        return cell.view(Text) if isinstance(value, str) else cell
    if isinstance(value, Mapping):
        raise TypeError("expected numbers, text or bytes, found a dict")
    leaf = _first_leaf(value) if isinstance(value, list | tuple) else value
    if isinstance(leaf, np.ndarray):
        # Asking for the class would import `np.ma`, which is slow.
        if hasattr(leaf, "_mask") and _has_masked(value):
            raise ValueError("a masked array would lose its mask; call filled() on it")
    elif leaf is not value and isinstance(leaf, _NOT_NUMBERS):
        # NumPy would take a mapping that is no dict for a sequence of its keys.
        return as_array(leaf) if isinstance(leaf, Mapping) else _strings(np.array(value, object))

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


def as_times(value: Any, kind: DType) -> Array:
    """Times, ISO 8601 text or counts of `kind`'s unit as an array of times, in their own unit."""
    array = np.asarray(value)
    if array.dtype.kind in "iu":
        return array.astype(kind)
    if array.dtype.kind == "O" and any(item is None for item in array.flat):
        raise TypeError("NumPy would turn None into NaT")
    return np.array(value, f"{kind.kind}8") if array.dtype.kind in "OU" else as_array(array)


def as_plain(array: Array) -> Array:
    """Undo `Text`: NumPy text as wide as its longest value, if that can hold it.

    It stays an object array if a value ends in NUL, or if it would be large and mostly padding.
    """
    if not isinstance(array, Text):
        return array
    objects = np.asarray(array)
    texts = objects.ravel().tolist()
    lengths = list(map(len, texts))
    width = max(lengths, default=0)
    room = max(_FREE_TEXT_CHARACTERS, _MOST_TEXT_PADDING * sum(lengths))
    if width * len(texts) > room or any(map(str.endswith, texts, repeat("\0"))):
        return objects.copy()
    return objects.astype(f"U{max(width, 1)}")


def stable_order(keys: Array, most: int) -> Array:
    """The stable `argsort` of integers from 0 to `most`. NumPy sorts narrow ones by counting."""
    return np.argsort(keys.astype(np.min_scalar_type(most)), kind="stable")


def concatenate(arrays: Sequence[Array]) -> Array:
    """`np.concatenate` that keeps the mark of `Text` or `Objects`."""
    joined = np.concatenate(arrays)
    return joined.view(type(arrays[0])) if isinstance(arrays[0], Text | Objects) else joined


def empty(shape: tuple[int, ...], kind: DType) -> Array:
    """An array of a column type, holding zeros, empty strings or None."""
    if kind == dtype.object_:
        return np.empty(shape, object).view(Objects)
    if kind == dtype.string:
        return np.full(shape, "", dtype=object).view(Text)
    return np.full(shape, b"", dtype=object) if kind == dtype.bytes else np.zeros(shape, kind)


def cast(values: Array, kind: DType) -> tuple[Array, Array | None]:
    """Numbers or times as `kind`, and a mask of those that do not fit it (None if all do).

    Floats may round to a narrower float. Nothing else may change.
    """
    if values.dtype == kind:
        return values, None
    with np.errstate(all="ignore"):
        result = values.astype(kind)
        if values.dtype.kind == kind.kind == "f":
            misfits = np.isinf(result) & np.isfinite(values)
        elif kind.kind in "Mm":
            misfits = (result.astype(values.dtype) != values) & ~np.isnat(values)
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
    is_other_unit = found.kind == kind.kind and kind.kind in "Mm"
    if not is_other_unit and (found.kind not in "biuf" or kind.kind not in "biuf"):
        raise ValueError(f"expected {type_name(kind)}, found {type_name(found)}")
    result, misfits = cast(values, kind)
    if misfits is not None:
        raise ValueError(f"expected {type_name(kind)}, found {values[misfits][0]}")
    return result


def _first_leaf(value: Any) -> Any:
    for _ in range(_MOST_DIMENSIONS):
        if not isinstance(value, list | tuple) or not value:
            break
        value = value[0]
    return value


def _has_masked(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_masked, value))
    return bool(np.ma.is_masked(value))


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
