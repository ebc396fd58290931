"""Casts, one-hot codes and padding, on whole columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...schema import arrays, ragged
from ...schema.column import describe
from ...schema.types import Array, DType, type_name, type_of
from ..blocks import columns
from ..blocks.columns import Column
from ..operators.batching.padding import Pad


def cast(column: Column, kind: DType) -> Column:
    """Numbers as `kind`, the way `astype` does it: fractions are cut off and integers wrap."""

    def convert(values: Any) -> Array:
        if isinstance(values, dict):
            raise TypeError("a dict cannot be cast")
        if type_of(values) == kind:
            same: Array = values
            return same
        if not values.size:
            return arrays.empty(values.shape, kind)
        if values.dtype.kind not in "biuf" or kind.kind not in "biuf":
            raise TypeError(f"{type_name(type_of(values))} cannot be cast to {type_name(kind)}")
        with np.errstate(all="ignore"):
            return np.asarray(values, kind)

    if isinstance(column, list):
        return columns.from_cells([ragged.map_values(cell, convert) for cell in column])
    converted: Column = ragged.map_values(column, convert)
    return converted


def one_hot(column: Column, classes: int, smoothing: float) -> Column:
    """A lone label gives a vector, and several give a matrix, whatever dimensions of 1 they had."""

    def encode(labels: Array) -> Array:
        shape = [size for size in labels.shape[1:] if size != 1]
        if labels.size and labels.dtype.kind not in "iu":
            raise TypeError(f"labels must be integers, not {type_name(type_of(labels))}")
        if len(shape) > 1:
            raise ValueError(f"expected one label or a list, found shape {list(labels.shape[1:])}")
        flat = labels.ravel()
        outside = (flat < 0) | (flat >= classes)
        if outside.any():
            raise ValueError(f"the label {flat[outside][0]} is outside [0, {classes})")
        rest = smoothing / classes
        codes = np.full((len(flat), classes), rest, np.float64 if smoothing else labels.dtype)
        codes[np.arange(len(flat)), flat.astype(np.intp)] = 1 - smoothing + rest
        return codes.reshape(len(labels), *shape, classes)

    return _by_shape(column, encode)


def pad_end(column: Column, shape: tuple[int, ...], value: Any) -> Column:
    """Each cell filled up or cut down to `shape`."""
    if isinstance(column, list):
        # One by one, since no cell may take its type from the others that share its block.
        return _by_shape(column, lambda cell: pad_end(cell, shape, value))
    rank = len(column.shape) - 1
    if rank == 0:
        return column  # A scalar has no end, and MindSpore passes it through.
    if rank != len(shape):
        raise ValueError(f"pad_shape is {list(shape)}, but the cell has rank {rank}")
    padded = Pad(shape, value).one(column, 0)
    assert padded is not None and not isinstance(padded, dict)
    return padded


def _by_shape(column: Column, function: Callable[[Array], Column]) -> Column:
    """Apply a function of stacked cells, to all of one shape at once where that is cheap."""
    if isinstance(column, np.ndarray):
        return function(column)
    if (flat := columns.ragged_array(column)) is not None:
        lengths = flat.lengths
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        parts = [
            function(flat.values[flat.offsets[rows, None] + np.arange(lengths[rows[0]])])
            for rows in groups
        ]
        return columns.take(columns.concat(parts), np.argsort(np.concatenate(groups)))
    for cell in columns.views(column):
        if not isinstance(cell, np.ndarray):
            raise TypeError(f"expected a plain array, found {describe(cell)}")
    return columns.concat([function(cell[None]) for cell in columns.views(column)])
