"""Arrow arrays to columns of a declared type and shape. Every source of Arrow data comes here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ....schema import arrays, dtype, objects, ragged
from ....schema.column import ColumnSpec, conform
from ....schema.errors import SchemaError
from ....schema.options import NULL_ADVICE
from ....schema.types import Array, DType
from ...blocks import columns
from ...blocks.block import Block, Fault, placeholders
from ...blocks.columns import Column
from ...blocks.fitting import Problems, fit_column
from .fields import numpy_type
from .nested import Lists, raw, validity
from .objects import in_lists, object_column, with_none
from .shapes import shaped
from .values import converted


def block_of(
    found: Sequence[Any],
    specs: Sequence[ColumnSpec],
    rows: int,
    first_types: Mapping[str, DType] | None = None,
) -> Block:
    """A block with an array for each spec. `first_types` has the `via` of some columns."""
    cells, faults = {}, []
    for array, spec in zip(found, specs, strict=True):
        name = spec.name
        cells[name], problems = column(array, spec, first_types.get(name) if first_types else None)
        faults += [Fault(r, SchemaError(text, column=name), name) for r, text in problems.items()]
    return Block(cells, rows, faults)


def column(array: Any, spec: ColumnSpec, via: DType | None = None) -> tuple[Column, Problems]:
    """The column, which may share the array's memory, and what is wrong with which rows.

    `via` is the type that the first file had. Values must fit it without rounding, and times are
    counted in its unit.
    """
    kind = spec.dtype
    if (numbers := _plain_numbers(array, spec, via)) is not None:
        return numbers, {}
    if kind == dtype.object_:
        return object_column(array, spec)
    lists = Lists(array)
    try:
        values, misfits = converted(lists.items, kind, via)
    except (TypeError, ValueError, NotImplementedError):
        unfit = f"expected {spec}, found values of type {lists.items.type}"
        unfit += (
            "" if via is None else "; the first file set the type, and a schema can set another"
        )
        items = len(lists.items)
        values, misfits = arrays.empty((items,), kind), dict.fromkeys(range(items), unfit)
    return _assembled(values, _by_row(misfits, lists), lists, spec)


def _plain_numbers(array: Any, spec: ColumnSpec, via: DType | None) -> Array | None:
    """The usual column, of sound scalars, in few steps: a wide table pays for each step."""
    kind, natural = spec.dtype, numpy_type(array.type)
    if natural is None or spec.shape or spec.ragged_rank or not len(array):
        return None
    if (
        natural.kind not in "biuf"
        or kind.kind not in "biuf"
        or (via is not None and via != natural)
    ):
        return None
    if array.null_count and spec.item_default is None:
        return None
    values, misfits = arrays.cast(raw(array, natural), kind)
    if misfits is not None:
        return None
    return (
        np.where(validity(array), values, kind.type(spec.default)) if array.null_count else values
    )


def _by_row(misfits: Problems, lists: Lists) -> Problems:
    """The problems of items as those of their rows. What a null hides is no problem."""
    if not misfits:
        return {}
    places = np.setdiff1d(list(misfits), lists.nulls[-1])
    rows = lists.rows_of(places, len(lists.bounds))
    return dict(zip(rows.tolist(), map(misfits.__getitem__, places.tolist()), strict=True))


def _as_python(values: Any, lists: Lists) -> list[Any]:
    """Each row as nested lists of these items, with None for nulls."""
    cells = with_none(objects.plain(values), lists.nulls[-1])
    for bounds, nulls in zip(lists.bounds[::-1], lists.nulls[-2::-1], strict=True):
        cells = with_none(in_lists(cells, bounds), nulls)
    return cells


def _assembled(
    values: Any, problems: Problems, lists: Lists, spec: ColumnSpec
) -> tuple[Column, Problems]:
    nulls = lists.nulls
    if len(nulls[-1]) and spec.item_default is not None and isinstance(values, np.ndarray):
        values = values.copy()
        values[nulls[-1]] = arrays.as_array(spec.item_default).astype(values.dtype)
        # Only then does a single value make a whole cell, or an item of one.
        if lists.bounds or not (spec.ragged_rank or spec.shape):
            nulls = [*nulls[:-1], nulls[-1][:0]]
    cells = values
    for bounds in reversed(lists.bounds):
        cells = ragged.trusted(cells, bounds)
    holed = [lists.rows_of(found, n) for n, found in enumerate(nulls) if n and len(found)]
    if not problems and not holed and not len(nulls[0]):
        whole, misshapen = shaped(cells, spec)
        if not misshapen:
            return whole, {}
    odd = np.setdiff1d(np.concatenate(holed), list(problems)) if holed else nulls[0][:0]
    kept = np.delete(np.arange(lists.rows), np.r_[nulls[0], odd, np.fromiter(problems, np.int64)])
    good, misshapen = shaped(columns.take(cells, kept), spec) if len(kept) else ([], {})
    problems = problems | {int(kept[row]): text for row, text in misshapen.items()}
    kept = np.delete(kept, list(misshapen)) if misshapen else kept
    if len(odd):
        listed = _as_python(values, lists)
        fitted, unfit = fit_column([listed[row] for row in odd.tolist()], spec)
        problems |= {int(odd[row]): f"{text}; {NULL_ADVICE}" for row, text in unfit.items()}
        good, kept = columns.concat([good, fitted]) if len(kept) else fitted, np.r_[kept, odd]
    joined, refused = _joined(good, kept, nulls[0], lists.rows, spec)
    return joined, problems | refused


def _joined(
    cells: Column, rows: Array, nulls: Array, length: int, spec: ColumnSpec
) -> tuple[Column, Problems]:
    """A column with `cells` at `rows`, and at `nulls` whatever the spec makes of a null."""
    if spec.default is None and spec.nullable and len(nulls):
        return columns.with_nulls(cells, rows, length), {}
    problems = {}
    if spec.default is None:
        problems = dict.fromkeys(nulls.tolist(), f"found a null; {NULL_ADVICE}")
    elif len(nulls):
        default = columns.from_cells([conform(None, spec)])
        cells = columns.concat([cells, default]) if len(rows) else default
    if not len(cells):
        return placeholders(length), problems
    sources = np.full(length, len(cells) - 1)
    sources[rows] = np.arange(len(rows))
    return columns.take(cells, sources), problems
