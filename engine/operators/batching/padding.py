"""Pads, or truncates, the cells of a batch to one shape."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype
from ....schema import offsets as offset_math
from ....schema.column import ColumnSpec, describe
from ....schema.ragged import Ragged, Values, value_type
from ....schema.sparse import Sparse
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.columns import Cell, Column
from .scattering import filled, in_rows_of, scatter
from .stacking import Stack, UnlikeCells, as_objects, with_typed_empties

# A free size that says: this batch is from the last bucket, which has no upper boundary.
UNBOUNDED = -1


class Pad(NamedTuple):
    """How one column is padded. Sub-sequences become dense; sparse data gains empty rows."""

    shape: tuple[int | None, ...] | None = None
    value: Any = None
    # For each batch, what a None in `shape` stands for. By default, the largest size in it.
    free_sizes: Array | None = None

    def all_at_once(self, column: Column, offsets: Array) -> Column | None:
        if self.shape is None and self.value is None and isinstance(column, np.ndarray | Sparse):
            return Stack().all_at_once(column, offsets)
        if (sequences := column_math.ragged_array(column)) is None:
            return None
        try:
            return self._sequences(sequences, offsets)
        except ValueError:
            return None  # Each batch will find the error for itself.

    def one(self, column: Column, number: int) -> Cell:
        if isinstance(column, list):
            cells = with_typed_empties(column)
            if self.shape is None and (listed := as_objects(cells)) is not None:
                return listed
            for row, cell in enumerate(cells):
                if _form(cell) != _form(cells[0]):
                    found = f"{describe(cells[0])} and {describe(cell)}"
                    raise UnlikeCells(row, f"padding needs equal types and ranks, but has {found}")
            if isinstance(cells[0], dict):
                return {key: self.one([cell[key] for cell in cells], number) for key in cells[0]}
            if isinstance(cells[0], np.ndarray):
                return self._arrays(cells, number)
            joined = Stack().one(cells)
            assert joined is not None and not isinstance(joined, dict)
            column = joined
        padded: Cell = _resized(column, self._dimensions(_extent(column), number), self.value)
        return padded

    def spec(self, spec: ColumnSpec) -> ColumnSpec:
        if spec.sparse or spec.dtype == dtype.object_:
            return Stack().spec(spec)
        if self.shape is not None:
            return ColumnSpec(spec.name, spec.dtype, (-1, *(size or -1 for size in self.shape)))
        shape = None if spec.shape is None else (-1,) * (1 + spec.ragged_rank) + spec.shape
        return replace(spec, shape=shape, ragged_rank=0)

    def _sequences(self, column: Ragged, offsets: Array) -> Column | None:
        """All batches in one pass, where only the first dimension needs padding."""
        item, lengths, sizes = column.values.shape[1:], column.lengths, np.diff(offsets)
        widths = np.maximum.reduceat(lengths, offsets[:-1])
        if self.shape is not None:
            keeps_items = self.free_sizes is None and not any(self.shape[1:])
            if len(self.shape) != 1 + len(item) or not (keeps_items or self.shape[1:] == item):
                return None
            if self.shape[0]:
                widths[:] = self.shape[0]
            elif self.free_sizes is not None:
                widths = self.free_sizes
        if (widths == UNBOUNDED).any():
            return None
        row_widths = np.repeat(widths, sizes)
        slots, kept = offset_math.from_lengths(row_widths), np.minimum(lengths, row_widths)
        items = scatter(column.values, column.offsets[:-1], kept, slots[:-1], slots[-1], self.value)
        if (widths == widths[0]).all():
            return Stack().all_at_once(in_rows_of(widths[0], items, len(column)), offsets)
        layout = zip(slots[offsets[:-1]].tolist(), sizes.tolist(), widths.tolist(), strict=True)
        return [items[at : at + n * width].reshape(n, width, *item) for at, n, width in layout]

    def _arrays(self, cells: list[Array], number: int) -> Array:
        extent = tuple(map(max, zip(*(cell.shape for cell in cells), strict=True)))
        shape = self._dimensions(extent, number)
        # Arrays of fixed-width bytes share a type at any width.
        widest = max(cells, key=lambda cell: (cell.dtype.hasobject, cell.itemsize))
        batch = filled((len(cells), *shape), widest, self.value)
        for row, cell in enumerate(cells):
            shared = _shared(cell.shape, shape)
            batch[(row, *shared)] = cell[shared]
        return batch

    def _dimensions(self, extent: tuple[int, ...], number: int) -> tuple[int, ...]:
        if self.shape is None:
            return extent
        if len(self.shape) != len(extent):
            raise ValueError(
                f"pad_info has the shape {list(self.shape)}, but the cells have rank {len(extent)}"
            )
        if self.free_sizes is not None:
            extent = (int(self.free_sizes[number]),) * len(extent)
        shape = tuple(size or free for size, free in zip(self.shape, extent, strict=True))
        if UNBOUNDED in shape:
            raise ValueError(
                "pad_to_bucket_boundary is set, but the row is in the last bucket, which has no "
                "upper boundary; add a boundary above the greatest length"
            )
        return shape


def _extent(column: Values) -> tuple[int, ...]:
    """The largest size that any cell has in each dimension."""
    if isinstance(column, Ragged):
        return (int(column.lengths.max(initial=0)), *_extent(column.values))
    return column.shape[1:]


def _resized(column: Values, shape: tuple[int, ...], value: Any) -> Any:
    if isinstance(column, Sparse):
        if shape != column.shape[1:]:
            raise ValueError(f"a sparse vector of size {column.shape[1]} cannot be resized")
        return column
    rows = len(column)
    if isinstance(column, Ragged):
        width = shape[0]
        kept, slots = np.minimum(column.lengths, width), np.arange(rows) * width
        items = scatter(column.values, column.offsets[:-1], kept, slots, rows * width, value)
        return in_rows_of(width, _resized(items, shape[1:], value), rows)
    resized, shared = filled((rows, *shape), column, value), _shared(column.shape[1:], shape)
    resized[(slice(None), *shared)] = column[(slice(None), *shared)]
    return resized


def _shared(shape: tuple[int, ...], other: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(map(slice, map(min, shape, other)))


def _form(cell: Any) -> object:
    if isinstance(cell, dict):
        return cell.keys()
    return isinstance(cell, np.ndarray) or type(cell), value_type(cell), len(cell.shape)
