"""Spreads runs of items over a longer column, with filler between them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....schema import arrays, ragged
from ....schema import offsets as offset_math
from ....schema.ragged import Ragged, Values
from ....schema.sparse import Sparse
from ....schema.types import Array, type_name, type_of
from ...kernels.spans import copy_spans


def scatter(
    items: Values, starts: Array, lengths: Array, slots: Array, total: int, value: Any = None
) -> Any:
    """`total` items, with the run at each start at its slot. The slots must rise.

    Between the runs an array has `value`, and a `Ragged` or `Sparse` has empty rows.
    """
    if isinstance(items, np.ndarray):
        spread = filled((total, *items.shape[1:]), items, value)
        copy_spans(items, starts, lengths, spread, slots)
        return spread
    kept = items[offset_math.spans(starts, lengths)]
    counts = np.zeros(total, np.int64)
    bounds = kept.offsets if isinstance(kept, Ragged) else kept.indptr
    counts[offset_math.spans(slots, lengths)] = np.diff(bounds)
    offsets = offset_math.from_lengths(counts)
    if isinstance(kept, Ragged):
        return ragged.trusted(kept.values, offsets)
    if value:
        raise ValueError(f"sparse data can be padded only with 0, not {value!r}")
    return Sparse(kept.data, kept.indices, (total, kept.shape[1]), offsets)


def filled(shape: tuple[int, ...], like: Array, value: Any) -> Array:
    """An array that can hold the values of `like`, full of `value`, or else of 0 or ""."""
    kind = type_of(like)
    if value is None:
        return arrays.empty(shape, kind) if like.dtype.hasobject else np.zeros(shape, like.dtype)
    try:
        filler = arrays.cast_exactly(arrays.as_array(value), kind)
    except ValueError:
        raise ValueError(f"the pad value {value!r} does not fit {type_name(kind)}") from None
    if like.dtype.kind == "S":
        return np.full(shape, value, np.result_type(like, np.array(value)))
    return np.full(shape, filler, like.dtype).view(type(like))


def in_rows_of(width: int, items: Values, rows: int) -> Any:
    """A column of `rows` cells, each of `width` consecutive items."""
    if isinstance(items, np.ndarray):
        return items.reshape(rows, width, *items.shape[1:])
    return ragged.trusted(items, np.arange(rows + 1) * width)
