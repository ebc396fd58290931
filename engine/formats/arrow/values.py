"""Flat Arrow values to NumPy, in a declared type that must hold them exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....schema import arrays, dtype, ragged
from ....schema.ragged import Ragged
from ....schema.types import Array, DType, Text, type_name
from ...blocks import columns
from ...blocks.fitting import Problems
from .fields import numpy_type
from .nested import entries_of, pa, raw


def converted(array: Any, kind: DType, via: DType | None) -> tuple[Array | Ragged, Problems]:
    """The values, with anything in place of nulls, and what is wrong with which.

    Raises `TypeError` if their type cannot be read as `kind` at all. `via` is as in `cells.column`.
    """
    stored, types = array.type, pa().types
    if array.null_count == len(array):
        return arrays.empty((len(array),), kind), {}
    if (natural := numpy_type(stored)) is not None and kind.kind in "biufMm":
        return _numbers(numbers(array, natural), kind, via)
    if types.is_dictionary(stored):
        return _looked_up(array, kind, via)
    is_strings = "string" in str(stored) or "binary" in str(stored)
    if is_strings and kind in (dtype.uint8, dtype.int8) and via is None:
        array = array.cast(pa().large_binary())
        bounds = raw(array, dtype.int64, extra=1)
        data = np.frombuffer(array.buffers()[2] or b"", kind)[bounds[0] : bounds[-1]]
        return ragged.trusted(data, bounds - bounds[0]), {}
    if is_strings and kind == dtype.bytes:
        binary = array if types.is_binary(stored) else array.cast(pa().large_binary())
        return binary.to_numpy(zero_copy_only=False), {}
    if kind == dtype.string and (is_strings or types.is_temporal(stored) or _is_decimal(array)):
        return _texts(array)
    if _is_decimal(array) and kind.kind in "iu":
        return _whole_decimals(array, kind)
    if _is_decimal(array):
        # Through text, since pyarrow's direct cast may miss the nearest float.
        return converted(array.cast(pa().string()).cast(pa().float64()), kind, via)
    raise TypeError


def numbers(array: Any, natural: DType) -> Array:
    """The values of an array of this `numpy_type`, with anything in place of nulls."""
    if natural.kind in "Mm" and array.type.bit_width == 32:
        return raw(array, dtype.int32).astype(natural)
    return raw(array, natural)


def _is_decimal(array: Any) -> bool:
    return bool(pa().types.is_decimal(array.type))


def _looked_up(array: Any, kind: DType, via: DType | None) -> tuple[Any, Problems]:
    """Each entry of a dictionary is converted once, so rows share its text."""
    dictionary, indices = entries_of(array)
    entries, misfits = converted(dictionary, kind, via)
    places = np.flatnonzero(np.isin(indices, list(misfits))).tolist() if misfits else []
    return columns.take(entries, indices), {n: misfits[indices[n]] for n in places}


def _numbers(values: Array, kind: DType, via: DType | None) -> tuple[Array, Problems]:
    problems: Problems = {}
    is_time = values.dtype.kind in "Mm"
    if via is not None and via != values.dtype and (is_time or via == kind):
        values, problems = _cast(values, via, is_first_type=True)
    if is_time and kind.kind not in "Mm":
        values = values.view(np.int64)
    values, later = _cast(values, kind)
    return values, later | problems


def _cast(values: Array, kind: DType, is_first_type: bool = False) -> tuple[Array, Problems]:
    kinds = {values.dtype.kind, kind.kind}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        raise TypeError
    cast, misfits = arrays.cast(values, kind)
    if is_first_type and kinds == {"f"}:
        misfits = (cast != values) & ~np.isnan(values)
    advice = "; that is the first file's type, and a schema can give a wider one" * is_first_type
    return cast, _misfits(values, misfits, kind, advice)


def _whole_decimals(array: Any, kind: DType) -> tuple[Array, Problems]:
    try:
        return raw(array.cast(pa().from_numpy_dtype(kind)), kind), {}
    except (pa().ArrowInvalid, NotImplementedError):
        values, limits = np.array([value or 0 for value in array.to_pylist()]), np.iinfo(kind)
    fits = np.array([limits.min <= value <= limits.max and value % 1 == 0 for value in values])
    return np.where(fits, values, 0).astype(kind), _misfits(values, ~fits, kind)


def _misfits(values: Array, mask: Array | None, kind: DType, advice: str = "") -> Problems:
    places = [] if mask is None else np.flatnonzero(mask).tolist()
    expected = f"expected {type_name(kind)}"
    return {n: f"{expected}, found {values[n]}, which does not fit{advice}" for n in places}


def _texts(array: Any) -> tuple[Array, Problems]:
    """pyarrow does not check that a file's strings are UTF-8 until it makes them into `str`."""
    try:
        text = array if pa().types.is_string(array.type) else array.cast(pa().large_string())
        return text.to_numpy(zero_copy_only=False).view(Text), {}
    except (pa().ArrowException, UnicodeDecodeError):
        texts, problems = arrays.empty((len(array),), dtype.string), {}
    for place, value in enumerate(array.cast(pa().large_binary()).to_pylist()):
        try:
            texts[place] = (value or b"").decode()
        except UnicodeDecodeError:
            problems[place] = "expected string, found bytes that are not UTF-8; declare it as bytes"
    return texts, problems
