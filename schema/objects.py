"""The values of object columns: what JSON holds, and the other scalars that Arrow has."""

from __future__ import annotations

import datetime
import decimal
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .types import Array, Objects

DEEPEST = 128
TOO_DEEP = f"the value has lists or dicts nested more than {DEEPEST} deep"

_JSON_SCALARS = (type(None), bool, int, float, str, bytes)
_OTHER_SCALARS = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    np.datetime64,
    np.timedelta64,
    decimal.Decimal,
    uuid.UUID,
)
_LISTS = (list, tuple)


def plain(value: Any, levels: int = DEEPEST) -> Any:
    """A private copy that holds only plain values. Arrays become lists, and mappings dicts."""
    if type(value) in _JSON_SCALARS or isinstance(value, _OTHER_SCALARS):
        return value
    if isinstance(value, Mapping | list | tuple):
        if levels <= 0:
            raise ValueError(TOO_DEEP)
        if isinstance(value, Mapping):
            return {plain(key, 0): plain(item, levels - 1) for key, item in value.items()}
        items = [plain(item, levels - 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm":
        # `tolist` would turn nanoseconds into bare integers.
        return plain(list(value), levels) if value.ndim else value[()]
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(listed, levels)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError(f"an object cell holds JSON-like values, not a {type(value).__name__}")


def array_of(values: Sequence[Any]) -> Array:
    """A column of plain values, which are neither checked nor copied."""
    return np.fromiter(values, object, len(values)).view(Objects)


def cell_of(value: Any) -> Array:
    """The cell of one plain value."""
    return array_of([value]).reshape(())


def holds_none(value: Any) -> bool:
    """Whether it is None, or a list with None at any depth."""
    return value is None or _holds(value, type(None))


def needs_object(value: Any) -> bool:
    """Whether it is a list that holds dicts or None, which no array can."""
    return _holds(value, (Mapping, type(None)))


def _holds(value: Any, wanted: type | tuple[type, ...], levels: int = DEEPEST) -> bool:
    if not isinstance(value, _LISTS):
        return False
    if not levels:
        raise ValueError(TOO_DEEP)
    kinds = set(map(type, value))
    if any(issubclass(kind, wanted) for kind in kinds):
        return True
    is_nested = any(issubclass(kind, _LISTS) for kind in kinds)
    return is_nested and any(_holds(item, wanted, levels - 1) for item in value)
