"""Nested lists to cells of a declared shape."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from ....schema import ragged
from ....schema.column import ColumnSpec
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...blocks import columns
from ...blocks.block import placeholders
from ...blocks.columns import Column
from ...blocks.fitting import Problems


def shaped(cells: Any, spec: ColumnSpec) -> tuple[Column, Problems]:
    """The cells that have the column's shape. Halving finds the others, and uneven neighbours."""
    try:
        return _all_shaped(cells, spec.ragged_rank, spec.shape), {}
    except ValueError as error:
        if len(cells) == 1:
            return placeholders(0), {0: f"expected {spec}, found {error}"}
    half = len(cells) // 2
    (left, problems), (right, later) = shaped(cells[:half], spec), shaped(cells[half:], spec)
    problems |= {half + row: text for row, text in later.items()}
    return columns.concat([part for part in (left, right) if len(part)] or [left]), problems


def _all_shaped(cells: Any, ragged_rank: int, shape: tuple[int, ...] | None) -> Any:
    """One column of all the cells; or `ValueError`, which says what they are like instead."""
    if ragged_rank:
        if not isinstance(cells, Ragged):
            raise ValueError("a single value where a list should be")
        return ragged.trusted(_all_shaped(cells.values, ragged_rank - 1, shape), cells.offsets)
    if isinstance(cells, Ragged) and (shape is None or shape[:1] == (-1,)):
        lengths, inner = cells.lengths, isinstance(cells.values, Ragged)
        if (lengths != lengths[:1]).any() and (inner or shape in (None, (-1,))):
            items = _all_shaped(cells.values, 0, shape and shape[1:])
            if isinstance(items, np.ndarray):
                return ragged.trusted(items, cells.offsets)
    dense = _dense(cells)
    found = dense.shape[1:]
    if shape is None or (len(found) == len(shape) and all(map(_size_fits, shape, found))):
        return dense
    known = prod(size for size in shape if size != -1)
    is_empty = not len(dense) or (found[:1] == (0,) and shape[:1] in ((-1,), (0,)))
    # As in a TFRecord feature, a scalar or a flat list takes any shape that its length allows.
    if is_empty or (len(found) < 2 and shape.count(-1) < 2 and known):
        free = prod(found) // known if known and not is_empty else 0
        sizes = [free if size == -1 else size for size in shape]
        if not len(dense) or prod(sizes) == prod(found):
            return dense.reshape(len(dense), *sizes)
    raise ValueError(f"the shape {list(found)}")


def _dense(cells: Array | Ragged) -> Array:
    if not isinstance(cells, Ragged):
        return cells
    lengths, items = cells.lengths, _dense(cells.values)
    if (lengths != lengths[:1]).any():
        raise ValueError("inner lists of different lengths, which need a higher ragged_rank")
    return items.reshape(len(cells), int(lengths[0]) if len(cells) else 0, *items.shape[1:])


def _size_fits(wanted: int, size: int) -> bool:
    return wanted in (-1, size)
