"""What a feeder delivers, and how samples and batches become that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ....schema import Ragged, Schema, SchemaError, arrays, offsets
from ....schema.column import ColumnSpec, conform
from ....schema.types import Array, DType, to_dtype
from ..arguments import as_count


@dataclass(frozen=True)
class Feed:
    """One input of a model, made by `data`. `shape` is a whole batch's, with -1 for any size."""

    name: str
    shape: tuple[int, ...]
    dtype: DType
    lod_level: int = 0


def data(
    name: str, shape: Sequence[int | None], dtype: object = "float32", lod_level: int = 0
) -> Feed:
    """Declare a feed. `shape` includes the batch dimension; None or -1 is any size.

    With a `lod_level`, each sample is a sequence nested that deep, `shape` is that of all their
    items together, and a batch is a `Ragged`.
    """
    if not isinstance(shape, list | tuple) or not shape:
        raise TypeError(f"Argument shape with value {shape!r} is not a non-empty list of int.")
    schema = Schema()
    schema.add_column(name, to_dtype(dtype), shape)
    spec = schema[name]
    return Feed(name, spec.shape or (), spec.dtype, as_count(lod_level, "lod_level", least=0))


def copy_sample(feeds: Sequence[Feed], sample: Any) -> list[Any]:
    """A sample's fields as arrays of our own, so that its generator may reuse its buffers."""
    return list(map(_cell, _fields_of(sample, feeds), feeds))


def stack_rows(feeds: Sequence[Feed], rows: Sequence[list[Any]]) -> list[Any]:
    """Copied samples as one batch for each feed."""
    return list(map(_stack, zip(*rows, strict=True), feeds))


def adopt_batch(feeds: Sequence[Feed], batch: Any) -> list[Any]:
    """A copy of a ready batch, in the feeds' types and shapes."""
    return list(map(_adopt, _fields_of(batch, feeds), feeds))


def _fields_of(sample: Any, feeds: Sequence[Feed]) -> Sequence[Any]:
    """A sample's or a batch's values, one for each feed."""
    if not isinstance(sample, tuple | list):
        names = [feed.name for feed in feeds]
        if isinstance(sample, Mapping):
            if set(sample) != set(names):
                raise SchemaError(f"expected the fields {names}, found {list(sample)}")
            return [sample[name] for name in names]
        is_row = len(feeds) > 1 and isinstance(sample, Iterable)
        sample = list(sample) if is_row else [sample]
    if len(sample) != len(feeds):
        raise SchemaError(f"expected {len(feeds)} fields, one for each feed, found {len(sample)}")
    return cast("Sequence[Any]", sample)


def _adopt(value: Any, feed: Feed) -> Any:
    if feed.lod_level:
        return _stack([_cell(row, feed) for row in value], feed)
    return _fit(_cell(value, feed), feed)


def _cell(value: Any, feed: Feed, depth: int | None = None) -> Any:
    """An array of our own or, in a nested sequence, lists of them."""
    depth = feed.lod_level if depth is None else depth
    try:
        if depth > 1:
            return [_cell(part, feed, depth - 1) for part in value]
        cell = arrays.as_array(value)
        if depth and not cell.ndim:
            raise ValueError(f"expected a sequence, found {value!r}")
    except (TypeError, ValueError) as error:
        raise SchemaError(str(error), column=feed.name) from None
    return cell if isinstance(value, list | int | float) else cell.copy()


def _stack(cells: Sequence[Any], feed: Feed, depth: int | None = None) -> Any:
    depth = feed.lod_level if depth is None else depth
    if not depth:
        return _join([cell[None] for cell in cells], feed)
    if depth > 1:
        items = _stack([part for cell in cells for part in cell], feed, depth - 1)
    else:
        items = _join([cell for cell in cells if len(cell)], feed)
    return Ragged(items, offsets.from_lengths([len(cell) for cell in cells]))


def _join(parts: list[Array], feed: Feed) -> Array:
    if not parts:
        return _fit(np.zeros((0, *(max(size, 0) for size in feed.shape[1:]))), feed)
    if len({(part.dtype, part.shape[1:]) for part in parts}) > 1:
        # Joining first would promote one sample's type to another's, which can change values.
        spec = ColumnSpec(feed.name, feed.dtype)
        parts = [_reshape(_conform(part, spec), feed) for part in parts]
        if len(shapes := sorted({part.shape[1:] for part in parts})) > 1:
            problem = f"samples of shapes {list(shapes[0])} and {list(shapes[-1])} are in one batch"
            raise SchemaError(problem, column=feed.name)
    return _fit(arrays.concatenate(parts), feed)


def _fit(batch: Array, feed: Feed) -> Array:
    spec = ColumnSpec(feed.name, feed.dtype, feed.shape)
    return arrays.as_plain(_conform(_reshape(batch, feed), spec))


def _conform(values: Array, spec: ColumnSpec) -> Array:
    return cast("Array", conform(values, spec))


def _reshape(batch: Array, feed: Feed) -> Array:
    """Give each row the feed's rank if its size allows. Values never move between rows."""
    if batch.ndim and batch.ndim != len(feed.shape):
        with suppress(ValueError):
            return batch.reshape(len(batch), *feed.shape[1:])
    return batch
