"""Casts, one-hot codes and padding, on whole columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..schema import arrays, offsets, ragged
from ..schema.column import describe
from ..schema.ragged import Ragged
from ..schema.types import Array, DType, type_name, type_of
from .blocks import columns
from .blocks.columns import Column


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


def pad_end(column: Column, shape: Sequence[int | None], value: Any) -> Column:
    """Each cell filled up or cut down to `shape`, in which None keeps a size."""
    is_ragged = isinstance(column, Ragged) and isinstance(column.values, np.ndarray)
    if is_ragged and shape and shape[0] is not None:
        assert isinstance(column, Ragged)
        _check_rank(column.values.shape, shape)
        lengths = np.minimum(column.lengths, shape[0])
        items = column.values[offsets.spans(column.offsets[:-1], lengths)]
        items = _fitted(items, shape[1:], value)
        padded = _filled((len(column), shape[0], *items.shape[1:]), items, value)
        padded[np.arange(shape[0]) < lengths[:, None]] = items
        return padded

    def pad(cells: Array) -> Array:
        # A scalar has no end to pad, and MindSpore passes it through.
        if cells.ndim == 1:
            return cells
        _check_rank(cells.shape[1:], shape)
        return _fitted(cells, shape, value)

    return _by_shape(column, pad)


def _by_shape(column: Column, function: Callable[[Array], Array]) -> Column:
    """Apply a function of stacked cells, once to all the cells of each shape where that is cheap."""
    if isinstance(column, np.ndarray):
        return function(column)
    if isinstance(column, Ragged) and isinstance(column.values, np.ndarray):
        lengths = column.lengths
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        parts = [
            function(column.values[column.offsets[rows, None] + np.arange(lengths[rows[0]])])
            for rows in groups
        ]
        return columns.take(columns.concat(parts), np.argsort(np.concatenate(groups)))
    for cell in columns.views(column):
        if not isinstance(cell, np.ndarray):
            raise TypeError(f"expected a plain array, found {describe(cell)}")
    return columns.concat([function(cell[None]) for cell in columns.views(column)])


def _check_rank(found: Sequence[int], shape: Sequence[int | None]) -> None:
    if len(found) != len(shape):
        raise ValueError(f"pad_shape {list(shape)} does not have the cell's rank, {len(found)}")


def _fitted(cells: Array, shape: Sequence[int | None], value: Any) -> Array:
    sizes = [size or found for size, found in zip(shape, cells.shape[1:], strict=True)]
    if tuple(sizes) == cells.shape[1:]:
        return cells
    padded = _filled((len(cells), *sizes), cells, value)
    common = (slice(None), *map(slice, map(min, sizes, cells.shape[1:])))
    padded[common] = cells[common]
    return padded


def _filled(shape: tuple[int, ...], like: Array, value: Any) -> Array:
    kind = type_of(like)
    if value is not None and not like.size and isinstance(value, str | bytes):
        # An empty list came out as floats only for want of a type.
        kind = type_of(arrays.as_array(value))
    padded = arrays.empty(shape, kind)
    if value is not None:
        try:
            padded[...] = arrays.cast_exactly(arrays.as_array(value), kind)
        except ValueError as error:
            raise ValueError(f"pad_value does not fit the cell: {error}") from None
    return padded
