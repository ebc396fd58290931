"""Flat Arrow values to NumPy, in a declared type that must hold them exactly."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from ....schema import arrays, dtype, ragged
from ....schema.ragged import Ragged
from ....schema.types import Array, DType, Text, type_name
from .nested import pa

# What is wrong with which values, or rows.
Problems: TypeAlias = dict[int, str]


def converted(array: Any, kind: DType) -> tuple[Array | Ragged, Problems]:
    """Values without nulls. Raises if their type cannot be read as `kind` at all."""
    types, stored = pa().types, array.type
    is_strings = "string" in str(stored) or "binary" in str(stored)
    if not len(array):
        return arrays.empty((0,), kind), {}
    if is_strings and kind in (dtype.uint8, dtype.int8):
        _, bounds, data = array.cast(pa().large_binary()).buffers()
        offsets = np.frombuffer(bounds, np.int64)[: len(array) + 1]
        return ragged.trusted(np.frombuffer(data, kind)[: offsets[-1]], offsets), {}
    if is_strings and kind == dtype.bytes:
        return array.cast(pa().large_binary()).to_numpy(zero_copy_only=False), {}
    if kind == dtype.string and (
        is_strings or types.is_temporal(stored) or types.is_decimal(stored)
    ):
        return _texts(array)
    if types.is_temporal(stored):
        counts = array.view(pa().int32() if stored.bit_width == 32 else pa().int64()).to_numpy()
        if kind.kind in "Mm":
            unit = "D" if types.is_date32(stored) else getattr(stored, "unit", "ms")
            is_span = types.is_duration(stored) or types.is_time(stored)
            return _times(counts.astype(f"{'m' if is_span else 'M'}8[{unit}]"), kind)
        return _numbers(counts, kind)
    if types.is_decimal(stored) and kind.kind in "iu":
        return _whole_decimals(array, kind)
    if types.is_decimal(stored):
        # Through text, since pyarrow's direct cast may miss the nearest float.
        array = array.cast(pa().string()).cast(pa().float64())
    return _numbers(array.to_numpy(zero_copy_only=False), kind)


def _numbers(values: Array, kind: DType) -> tuple[Array, Problems]:
    if values.dtype.kind not in "biuf" or kind.kind not in "biuf":
        raise TypeError
    cast, misfits = arrays.cast(values, kind)
    return cast, _misfits(values, misfits, kind)


def _whole_decimals(array: Any, kind: DType) -> tuple[Array, Problems]:
    try:
        return array.cast(pa().from_numpy_dtype(kind)).to_numpy(), {}
    except pa().ArrowInvalid:
        values, limits = array.to_numpy(zero_copy_only=False), np.iinfo(kind)
    fits = np.array([limits.min <= value <= limits.max and value % 1 == 0 for value in values])
    return np.where(fits, values, 0).astype(kind), _misfits(values, ~fits, kind)


def _times(values: Array, kind: DType) -> tuple[Array, Problems]:
    """Files may differ in their unit of time."""
    cast = values.astype(kind, casting="same_kind", copy=False)
    return cast, _misfits(values, cast.astype(values.dtype) != values, kind)


def _misfits(values: Array, mask: Array | None, kind: DType) -> Problems:
    places = [] if mask is None else np.flatnonzero(mask).tolist()
    return {n: f"expected {type_name(kind)}, found {values[n]}, which does not fit" for n in places}


def _texts(array: Any) -> tuple[Array, Problems]:
    """pyarrow does not check, as it reads, that a file's strings are UTF-8."""
    try:
        text = array.cast(pa().large_string())
        text.validate(full=True)
        return text.to_numpy(zero_copy_only=False).view(Text), {}
    except pa().ArrowInvalid:
        texts, problems = arrays.empty((len(array),), dtype.string), {}
    for place, value in enumerate(array.cast(pa().large_binary()).to_pylist()):
        try:
            texts[place] = value.decode()
        except UnicodeDecodeError:
            problems[place] = "expected string, found bytes that are not UTF-8; declare it as bytes"
    return texts, problems
