"""Arithmetic on row offsets, shared by ragged and sparse data.

Row `i` owns the values from `offsets[i]` up to `offsets[i + 1]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .types import Array


def from_lengths(lengths: Array | Sequence[int]) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def as_indices(value: Any, argument: str) -> Array:
    array = np.asarray(value)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"Argument {argument} must be a flat sequence of integers.")
    return array.astype(np.int64, copy=False)


def checked(value: Any, total: int, argument: str) -> Array:
    offsets = as_indices(value, argument)
    if not len(offsets) or offsets[0] or offsets[-1] != total or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"Argument {argument} must rise from 0 to the number of values, {total}.")
    return offsets


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, one after another."""
    offsets = from_lengths(lengths)
    positions: Array = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return positions


def select(offsets: Array, rows: slice | Array | Sequence[int]) -> tuple[Array, slice | Array]:
    """The offsets of some rows, and which values they own."""
    if isinstance(rows, slice):
        start, stop, step = rows.indices(len(offsets) - 1)
        if step == 1:
            kept = offsets[start : max(start, stop) + 1]
            return kept - kept[0], slice(int(kept[0]), int(kept[-1]))
    starts = offsets[:-1][rows]
    lengths = offsets[1:][rows] - starts
    return from_lengths(lengths), spans(starts, lengths)


def span_of(offsets: Array, row: int) -> slice:
    row = range(len(offsets) - 1)[row]
    return slice(int(offsets[row]), int(offsets[row + 1]))


def join(parts: Sequence[Array]) -> Array:
    return from_lengths(np.concatenate([offsets[1:] - offsets[:-1] for offsets in parts]))
