"""Compares delivered rows byte for byte, and says in words where they first differ."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ...schema.column import describe
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array

Row: TypeAlias = Mapping[str, Any]


def row_difference(expected: Row | None, found: Row | None) -> str | None:
    """The first difference, if there is one. None stands for the end of an epoch."""
    if expected is None or found is None:
        if expected is found:
            return None
        rows = ("the end of the epoch" if row is None else brief(row) for row in (expected, found))
        return "expected {}, found {}".format(*rows)
    if list(expected) != list(found):
        return f"expected the columns {list(expected)}, found {list(found)}"
    return _first_among(expected, found, "column {!r}")


def identity(value: Any) -> Hashable:
    """Equal for exactly those rows or cells that have no difference."""
    if isinstance(value, np.ndarray):
        return (
            value.dtype,
            value.shape,
            (*value.flat,) if value.dtype.hasobject else value.tobytes(),
        )
    if (parts := _parts(value)) is None:
        # By its text, NaN equals itself and 0.0 differs from -0.0.
        return type(value).__name__, repr(value) if isinstance(value, float) else value
    return type(value).__name__, tuple((key, identity(part)) for key, part in parts.items())


def brief(value: Any) -> str:
    """A row or cell, short enough for a message."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {brief(part)}" for key, part in value.items()) + "}"
    if isinstance(value, np.ndarray) and value.size <= 8:
        return reprlib.repr(value.tolist())
    return f"<{describe(value)}>" if hasattr(value, "shape") else reprlib.repr(value)


def _first_among(expected: Mapping[Any, Any], found: Mapping[Any, Any], label: str) -> str | None:
    for key, part in expected.items():
        if difference := _cell_difference(part, found[key]):
            return label.format(key) + difference
    return None


def _cell_difference(expected: Any, found: Any) -> str | None:
    if isinstance(expected, np.ndarray) and isinstance(found, np.ndarray):
        return _array_difference(expected, found)
    if type(expected) is not type(found):
        return f": expected {describe(expected)}, found {describe(found)}"
    ours, theirs = _parts(expected), _parts(found)
    if ours is None or theirs is None:
        is_same = identity(expected) == identity(found)
        return None if is_same else f": expected {brief(expected)}, found {brief(found)}"
    if isinstance(expected, list | tuple) and len(ours) != len(theirs):
        return f": expected {len(ours)} items, found {len(theirs)}"
    if list(ours) != list(theirs):
        return f": expected the keys {list(ours)}, found {list(theirs)}"
    return _first_among(ours, theirs, ".{}" if hasattr(expected, "shape") else "[{!r}]")


def _array_difference(expected: Array, found: Array) -> str | None:
    if identity(expected) == identity(found):
        return None
    if describe(expected) != describe(found):
        return f": expected {describe(expected)}, found {describe(found)}"
    unequal = np.flatnonzero(_comparable(expected) != _comparable(found))
    if not len(unequal):
        return f": expected the dtype {expected.dtype}, found {found.dtype}"
    first = int(unequal[0])
    index = [int(at) for at in np.unravel_index(first, expected.shape)]
    values = (reprlib.repr(array.item(first)) for array in (expected, found))
    return "{}: expected {}, found {}".format(f" at {index}" if index else "", *values)


def _comparable(array: Array) -> Array:
    """Floats compare by their bits, so that NaN equals itself and 0.0 differs from -0.0."""
    flat = array.ravel()
    return flat.view(f"V{flat.itemsize}") if flat.dtype.kind in "fmM" else flat


def _parts(value: Any) -> Mapping[Any, Any] | None:
    """What a container is made of. None for a single value."""
    if isinstance(value, Ragged):
        return {"offsets": value.offsets, "values": value.values}
    if isinstance(value, Sparse):
        shape = np.array(value.shape)
        return {
            "shape": shape,
            "indptr": value.indptr,
            "indices": value.indices,
            "data": value.data,
        }
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None
