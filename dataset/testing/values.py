"""Strategies for schemas and cells. The simplest choice comes first, since they shrink to it."""

from __future__ import annotations

from typing import Any

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from ...schema import arrays, dtype, offsets
from ...schema.column import ColumnSpec
from ...schema.ragged import Ragged, Values
from ...schema.schema import Schema
from ...schema.sparse import Sparse
from ...schema.types import Array, DType

_COMMONEST: list[DType] = [dtype.int64, dtype.float32]
_TYPES: list[DType] = [
    kind
    for kind in dict.fromkeys([*_COMMONEST, *(getattr(dtype, name) for name in dtype.__all__)])
    if kind != dtype.object_
]
_TIMES: list[DType] = list(map(np.dtype, ["M8[ms]", "M8[ns]", "M8[D]", "m8[us]"]))
_FREE_SIZES = st.integers(0, 4)
_TEXT, _BYTES = st.text(max_size=8), st.binary(max_size=8)
_OBJECTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT | _BYTES,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_TEXT, inner, max_size=4),
    max_leaves=8,
)


@st.composite
def schemas(
    draw: st.DrawFn,
    max_columns: int,
    nullable: bool = False,
    objects: bool = False,
    times: bool = False,
) -> Schema:
    schema, kinds = Schema(), st.sampled_from(_TYPES + _TIMES * times)
    for number in range(draw(st.integers(1, max_columns))):
        name = f"column_{number}"
        if objects and draw(st.sampled_from([False, False, True])):
            schema.add_column(name, dtype.object_)
            continue
        kind, ragged_rank = draw(kinds), draw(st.sampled_from([0, 0, 0, 1, 2]))
        sparse = kind.kind in "biuf" and draw(st.sampled_from([False, False, False, True]))
        # The items of a sequence all have one shape.
        sizes = st.sampled_from([1, 2, 3] if ragged_rank else [1, 2, 3, -1])
        shape = [draw(st.integers(1, 8))] if sparse else draw(st.lists(sizes, max_size=2))
        may_be_none = nullable and draw(st.booleans())
        schema.add_column(
            name, kind, shape, ragged_rank=ragged_rank, sparse=sparse, nullable=may_be_none
        )
    return schema


def rows(schema: Schema) -> st.SearchStrategy[dict[str, Any]]:
    cells = st.tuples(*map(_cells, schema))
    return cells.map(lambda row: dict(zip(schema.names, row, strict=True)))


def _cells(spec: ColumnSpec) -> st.SearchStrategy[Any]:
    if spec.dtype == dtype.object_:
        return _OBJECTS
    return st.none() | _typed(spec) if spec.nullable else _typed(spec)


@st.composite
def _typed(draw: st.DrawFn, spec: ColumnSpec) -> Values:
    # Files give a column that has no shape as a flat array.
    sizes = spec.shape if spec.shape is not None else () if spec.rank == 0 else (-1,)
    item = tuple(draw(_FREE_SIZES) if size == -1 else size for size in sizes)
    count = draw(_FREE_SIZES) if spec.ragged_rank else 0
    levels = []
    for _ in range(spec.ragged_rank - 1):
        levels.append(offsets.from_lengths([draw(_FREE_SIZES) for _ in range(count)]))
        count = int(levels[-1][-1])
    shape = (count, *item) if spec.ragged_rank else item
    cell: Values = (
        draw(_sparse(spec.dtype, shape)) if spec.sparse else draw(_dense(spec.dtype, shape))
    )
    for level in reversed(levels):
        cell = Ragged(cell, level)
    return cell


def _dense(kind: DType, shape: tuple[int, ...]) -> st.SearchStrategy[Array]:
    if kind.kind in "biufMm":
        return numpy_strategies.arrays(kind, shape)
    elements = _TEXT if kind == dtype.string else _BYTES
    objects = numpy_strategies.arrays(np.dtype(object), shape, elements=elements)
    return objects.map(lambda found: arrays.as_plain(found.view(type(arrays.empty((), kind)))))


@st.composite
def _sparse(draw: st.DrawFn, kind: DType, shape: tuple[int, ...]) -> Sparse:
    *count, size = shape
    stored = st.lists(st.integers(0, max(size - 1, 0)), max_size=min(size, 4), unique=True)
    by_row = [sorted(draw(stored)) for _ in range(count[0] if count else 1)]
    indptr = offsets.from_lengths([len(row) for row in by_row])
    data = draw(_dense(kind, (int(indptr[-1]),)))
    return Sparse(data, [index for row in by_row for index in row], shape, indptr)
