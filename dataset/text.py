"""Conversions between arrays of bytes and arrays of text."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from typing import Any

import numpy as np

from ..schema import arrays, dtype
from ..schema.ragged import Ragged
from ..schema.types import DType, type_name, type_of

__all__ = ["to_bytes", "to_str"]


def to_str(array: Any, encoding: str = "utf8") -> Any:
    """Decode each value of an array or `Ragged` of bytes. Text is returned as it is."""
    return _converted(array, dtype.string, bytes.decode, encoding)


def to_bytes(array: Any, encoding: str = "utf8") -> Any:
    """Encode each value of an array or `Ragged` of text, as objects. Bytes stay as they are."""
    return _converted(array, dtype.bytes, str.encode, encoding)


def _converted(array: Any, kind: DType, convert: Callable[[Any, str], Any], encoding: str) -> Any:
    if isinstance(array, Ragged):
        return Ragged(_converted(array.values, kind, convert, encoding), array.offsets)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise ValueError(f"Argument encoding with value {encoding!r} is unknown.") from None
    values = arrays.as_array(array)
    found = type_of(values)
    if found == kind and values.size:
        return array if isinstance(array, np.ndarray) else arrays.as_plain(values)
    if found not in (dtype.string, dtype.bytes) and values.size:
        raise TypeError(f"Argument array holds {type_name(found)}, not text or bytes.")
    result = arrays.empty(values.shape, kind)
    result.reshape(-1)[:] = [convert(value, encoding) for value in values.flat]
    return arrays.as_plain(result)
