"""JSON objects straight to columns, for the rows that plainly fit them.

The kernel has no messages. It declines any row that is damaged, does not fit or is merely unusual,
and `json_rows` then decides about it. Where both take a row, they give the same cells.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype, objects, ragged
from ....schema.column import ColumnSpec, conform
from ....schema.types import Array, DType, Text
from ...blocks import columns
from ...blocks.block import Block
from ...blocks.columns import Column
from ...blocks.fitting import fit_column
from ...files import Records
from ...kernels import jsonl as kernel
from .json_rows import RowReader

_MOST_NAME_PARTS = 16


class _Plan(NamedTuple):
    """How the kernel stores a column. With the type object, it makes plain values of any kind."""

    dtype: DType
    # The length of the lists at each level of a cell, or -1 for any.
    sizes: tuple[int, ...] = ()
    takes_nulls: bool = True
    # Whether a number may stand for its own spelling.
    takes_numbers: bool = False


class _Field(NamedTuple):
    """A column, or an object that holds the columns from `first` up to `stop`."""

    # Each name that leads on from here, and its field's number.
    keys: list[tuple[bytes, int]]
    first: int
    stop: int


def parse(reader: RowReader, records: Records) -> tuple[Block, Array]:
    """A block for some of the records, and each record's row in it, or -1 if it was declined."""
    places = np.full(len(records), -1)
    paths = {spec.name: reader.path(spec.name) for spec in reader.specs}
    specs = sorted(reader.specs, key=lambda spec: paths[spec.name])
    fields = _fields(tuple(paths[spec.name] for spec in specs))
    plans = [plan for spec in specs if len(records) and (plan := _plan(spec, reader, records))]
    built: dict[str, Column] = {name: [] for name in paths}
    if fields is None or len(plans) < len(specs):
        return Block(built, 0), places
    spans = records.data, records.starts, records.lengths
    is_parsed, found = kernel.parse(*spans, plans, fields, reader.known is not None, reader.flatten)
    parsed = np.flatnonzero(is_parsed)
    if not len(parsed):
        return Block(built, 0), places
    places[parsed] = np.arange(len(parsed))
    for spec, plan, (values, ends, nulls) in zip(specs, plans, found, strict=True):
        if plan.dtype != dtype.object_:
            built[spec.name] = _typed_column(spec, values, ends, nulls, plan.sizes)
        elif spec.dtype == dtype.object_ and spec.default is None:
            built[spec.name] = objects.array_of(values)
        else:
            built[spec.name], misfits = fit_column(values, spec)
            places[parsed[list(misfits)]] = -1
    return Block(built, len(parsed)), places


def _plan(spec: ColumnSpec, reader: RowReader, records: Records) -> _Plan | None:
    if (sizes := _sizes(spec, reader, records)) is not None:
        takes_nulls = spec.item_default is not None or (
            spec.nullable and spec.default is None and not sizes
        )
        return _Plan(spec.dtype, sizes, takes_nulls, reader.spells_numbers(spec))
    # Objects within a dotted column's value would be flattened.
    is_whole = spec.dtype == dtype.object_ or len(reader.path(spec.name)) == 1
    return _Plan(dtype.object_) if is_whole else None


def _sizes(spec: ColumnSpec, reader: RowReader, records: Records) -> tuple[int, ...] | None:
    """None if the kernel cannot build the column's cells."""
    if spec.sparse or spec.dtype.kind not in "biufSU" or spec.dtype == dtype.float16:
        return None
    if spec.shape is None and not spec.ragged_rank:
        # Any shape will do, and the first row's is the likeliest.
        (value,) = reader.values(reader.objects(records, [0])[0], spec)
        if not isinstance(value, list):
            return ()
        return None if value and isinstance(value[0], list) else (-1,)
    sizes = (-1,) * spec.ragged_rank + (spec.shape or ())
    is_regular = -1 not in sizes[max(spec.ragged_rank, 1) :]
    return sizes if is_regular and len(sizes) <= kernel.DEEPEST_CELL else None


@lru_cache(maxsize=32)
def _fields(paths: Sequence[tuple[str, ...]]) -> list[_Field] | None:
    """The tree of these sorted columns. None if one lies inside another, or very deep."""
    spans: dict[tuple[str, ...], tuple[int, int]] = {(): (0, 0)}
    for number, path in enumerate(paths):
        if len(path) > _MOST_NAME_PARTS:
            return None
        for depth in range(len(path) + 1):
            spans[path[:depth]] = spans.get(path[:depth], (number,))[0], number + 1
    fields = {path: _Field([], *span) for path, span in spans.items()}
    for number, path in enumerate(fields):
        # A key may itself have dots, and so lead several steps down.
        for depth in range(len(path)):
            name = ".".join(path[depth:]).encode(errors="surrogatepass")
            fields[path[:depth]].keys.append((name, number))
    for field in fields.values():
        field.keys.sort(key=lambda key: (len(key[0]), key[0]))
    return None if any(fields[path].keys for path in paths) else list(fields.values())


def _typed_column(
    spec: ColumnSpec, values: Any, ends: list[Array], nulls: Array, sizes: tuple[int, ...]
) -> Column:
    if isinstance(values, list):
        values = np.fromiter(values, object, len(values))
        values = values.view(Text) if spec.dtype == dtype.string else values
    if len(nulls) and spec.item_default is None:
        present = np.delete(np.arange(len(values)), nulls)
        return columns.with_nulls(values[present], present, len(values))
    if len(nulls):
        values[nulls] = conform(spec.item_default, ColumnSpec(spec.name, spec.dtype))
    for size, level in zip(sizes[::-1], ends[::-1], strict=True):
        if size < 0:
            values = ragged.trusted(values, np.append(0, level))
        else:
            values = values.reshape(len(level), size, *values.shape[1:])
    column: Column = values
    return column
