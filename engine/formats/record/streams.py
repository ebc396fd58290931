"""Columns to streams, and back.

While a file is written, each stream is a `Ragged` of bytes, and the shape stream has every size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from ....schema import arrays, dtype, offsets, ragged
from ....schema.column import ColumnSpec, conform, is_or_holds_null
from ....schema.ragged import Ragged
from ....schema.sparse import Sparse
from ....schema.types import Array, DType, Objects, Text
from ...blocks import columns as column_math
from ...blocks.columns import Column
from ...kernels import pages
from . import packing
from .layout import INDEX, LENGTH, Dims, Stored

# The bytes of some rows and, unless the stream has a fixed width, where each row starts.
Unpacked: TypeAlias = "tuple[Array, Array | None]"


def encode(column: Column, spec: ColumnSpec) -> list[Ragged]:
    """The streams of a column whose cells fit `spec`."""
    if spec.dtype == dtype.object_:
        packed = arrays.as_array(packing.pack_cells(column))
        return encode(packed, ColumnSpec(spec.name, dtype.bytes, ()))
    if spec.nullable:
        return _encode_nullable(column, replace(spec, nullable=False))
    if isinstance(column, list):
        return _encode_cells(column, spec)
    values: Any = column
    streams, bounds = [], np.arange(len(column) + 1)
    if isinstance(column, Ragged):
        values, bounds = column.values, column.offsets
    while isinstance(values, Ragged):
        streams.append(_stream(values.lengths, LENGTH, bounds))
        values, bounds = values.values, values.offsets[bounds]
    if isinstance(values, Sparse):
        stored = values.indptr[bounds]
        streams.append(_stream(np.diff(values.indptr), LENGTH, bounds))
        streams.append(_stream(values.indices, INDEX, stored))
        return [*streams, _stream(values.data, spec.dtype, stored)]

    shapes = np.tile(values.shape[1:], (len(column), 1))
    if isinstance(column, Ragged):
        shapes = np.column_stack([np.diff(bounds), shapes])
    streams.append(_stream(shapes, LENGTH, np.arange(len(column) + 1) * shapes.shape[1]))
    bounds = bounds * math.prod(values.shape[1:])
    if spec.dtype.kind not in "SU":
        return [*streams, _stream(values, spec.dtype, bounds)]
    strings = values.ravel().tolist()
    if spec.dtype == dtype.string:
        strings = [text.encode("utf-8", "surrogatepass") for text in strings]
    joined = _joined(strings)
    content = ragged.trusted(joined.values, joined.offsets[bounds])
    return [*streams, _stream(joined.lengths, LENGTH, bounds), content]


def common_dims(shapes: Ragged) -> Dims:
    """What the rows of a shape stream have in common."""
    if np.ptp(shapes.lengths):
        return None
    sizes = shapes.values.view(LENGTH).reshape(len(shapes), shapes.offsets[1] // LENGTH.itemsize)
    return tuple(np.where(np.ptp(sizes, axis=0), -1, sizes[0].astype(np.int64)).tolist())


def without_known_sizes(shapes: Ragged, dims: Dims) -> Ragged:
    """A shape stream as it is stored."""
    if dims is None:
        return shapes
    sizes = shapes.values.view(LENGTH).reshape(len(shapes), len(dims))[:, np.equal(dims, -1)]
    return _stream(sizes, LENGTH, np.arange(len(shapes) + 1) * sizes.shape[1])


def decode(streams: Sequence[Unpacked], stored: Stored, rows: int) -> Column:
    """The column that the streams hold. Raises `ValueError` if they contradict each other."""
    spec, nesting = stored.spec, stored.nesting
    column = (_sparse if spec.sparse else _dense)(streams[nesting:], stored, rows)
    for stream in reversed(streams[:nesting]):
        column = _nested(column, *_items(stream, LENGTH, rows))
    if spec.dtype == dtype.object_:
        return packing.unpack_cells(np.asarray(column).tolist())
    return (
        _with_nulls(column, *_items(streams[-1], dtype.uint8, rows)) if stored.has_nulls else column
    )


def _encode_nullable(column: Column, spec: ColumnSpec) -> list[Ragged]:
    """A cell that is or holds a null goes into the last stream. The others get a filler for it."""
    nulls = [b""] * len(column)
    if isinstance(column, list | Objects):
        column, filler = list(column_math.views(column)), _filler(spec)
        for row, cell in enumerate(column):
            if is_or_holds_null(cell):
                nulls[row], column[row] = packing.pack(cell), filler
    return [*encode(column, spec), _joined(nulls)]


def _filler(spec: ColumnSpec) -> Any:
    if spec.ragged_rank:
        return conform([], spec)
    shape = tuple(max(size, 0) for size in spec.shape or ())
    return (
        Sparse(np.empty(0, spec.dtype), [], shape)
        if spec.sparse
        else arrays.empty(shape, spec.dtype)
    )


def _with_nulls(column: Column, content: Array, bounds: Array) -> Column:
    if not len(content):
        return column
    rows, cells = np.flatnonzero(np.diff(bounds)), list(column_math.views(column))
    packed = pages.strings(content, np.append(bounds[rows], bounds[-1]), False).tolist()
    for row, cell in zip(
        rows.tolist(), column_math.views(packing.unpack_cells(packed)), strict=True
    ):
        if not is_or_holds_null(cell):
            raise ValueError("the stream of nulls holds a value without one")
        cells[row] = None if cell.item() is None else cell
    return cells


def _joined(strings: Sequence[bytes]) -> Ragged:
    sizes = np.fromiter(map(len, strings), np.int64, len(strings))
    return ragged.trusted(np.frombuffer(b"".join(strings), np.uint8), offsets.from_lengths(sizes))


def _encode_cells(cells: list[Any], spec: ColumnSpec) -> list[Ragged]:
    column = column_math.from_cells(cells)
    if not isinstance(column, list):
        return encode(column, spec)
    rows = [encode(column_math.from_cells([cell]), spec) for cell in cells]
    return [ragged.join(parts) for parts in zip(*rows, strict=True)]


def _stream(items: Array, kind: DType, bounds: Array) -> Ragged:
    if kind is LENGTH and items.max(initial=0) > np.iinfo(LENGTH).max:
        raise ValueError(f"a length of {items.max()} is more than a Record file can hold")
    flat = np.ascontiguousarray(items, kind).reshape(-1)
    return ragged.trusted(flat.view(np.uint8), bounds * kind.itemsize)


def _items(stream: Unpacked, kind: DType, rows: int) -> tuple[Array, Array]:
    """A stream's numbers, and where each row's start."""
    data, bounds = stream
    if bounds is None:
        bounds = np.arange(rows + 1) * (len(data) // rows)
    if (bounds % kind.itemsize).any():
        raise ValueError("a row ends inside a number")
    return _numbers(data, kind), bounds // kind.itemsize


def _numbers(data: Array, kind: DType) -> Array:
    if kind.kind == "b" and data.max(initial=0) > 1:
        raise ValueError("a bool is neither 0 nor 1")
    return data.view(kind)


def _same(first: Array, second: Array) -> None:
    if not np.array_equal(first, second):
        raise ValueError("its lengths do not match its values")


def _dense(streams: Sequence[Unpacked], stored: Stored, rows: int) -> Column:
    spec, dims = stored
    if stored.has_strings:
        sizes, bounds = _items(streams[1], LENGTH, rows)
        content, starts = _items(streams[2], dtype.uint8, rows)
        ends = offsets.from_lengths(sizes)
        _same(ends[bounds], starts)
        values = pages.strings(content, ends, spec.dtype == dtype.string)
        values = values.view(Text) if spec.dtype == dtype.string else values
    if dims is not None and -1 not in dims:
        flat = values if stored.has_strings else _numbers(streams[1][0], spec.dtype)
        return flat.reshape(rows, *dims)
    if not stored.has_strings:
        values, bounds = _items(streams[1], spec.dtype, rows)

    sizes, starts = _items(streams[0], LENGTH, rows)
    ranks = np.diff(starts)
    if spec.ragged_rank and not ranks.all():
        raise ValueError("a sequence has no length")
    if dims is not None:
        shapes = np.tile(dims, (rows, 1))
        shapes[:, np.equal(dims, -1)] = sizes.reshape(rows, -1)
    elif np.ptp(ranks):
        return _one_by_one(values, bounds, np.split(sizes, starts[1:-1]))
    else:
        shapes = sizes.reshape(rows, ranks[0]).astype(np.int64)
    if np.ptp(shapes[:, 1:], axis=0).any():
        return _one_by_one(values, bounds, shapes)
    if not np.ptp(shapes, axis=0).any():
        column = values.reshape(rows, *shapes[0])
        _same(np.arange(rows + 1) * (column.size // rows), bounds)
        return column
    lengths = offsets.from_lengths(shapes[:, 0])
    items = values.reshape(lengths[-1], *shapes[0, 1:])
    _same(lengths * (items.size // len(items)), bounds)
    return ragged.trusted(items, lengths)


def _one_by_one(values: Array, bounds: Array, shapes: Array | list[Array]) -> list[Array]:
    spans = zip(pairwise(bounds.tolist()), shapes, strict=True)
    return [values[start:stop].reshape(shape.tolist()) for (start, stop), shape in spans]


def _sparse(streams: Sequence[Unpacked], stored: Stored, rows: int) -> Column:
    spec = stored.spec
    assert spec.shape is not None
    counts, vectors = _items(streams[0], LENGTH, rows)
    indices, bounds = _items(streams[1], INDEX, rows)
    values, value_bounds = _items(streams[2], spec.dtype, rows)
    indptr = offsets.from_lengths(counts)
    _same(indptr[vectors], bounds)
    _same(bounds, value_bounds)
    matrix = Sparse(values, indices, (len(counts), *spec.shape), indptr)
    return ragged.trusted(matrix, vectors) if spec.ragged_rank else matrix


def _nested(column: Column, lengths: Array, bounds: Array) -> Column:
    """Cut each cell into sub-sequences: row `i` has `lengths[bounds[i]:bounds[i + 1]]`."""
    whole, ends = column_math.as_ragged(column), offsets.from_lengths(lengths)
    if whole is not None:
        _same(ends[bounds], whole.offsets)
        return ragged.trusted(ragged.trusted(whole.values, ends), bounds)
    spans = zip(column, pairwise(bounds.tolist()), strict=True)
    return [Ragged(cell, ends[start : stop + 1] - ends[start]) for cell, (start, stop) in spans]
