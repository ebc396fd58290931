"""Arrow values to a column of the declared type and shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....schema import arrays, ragged
from ....schema.column import ColumnSpec, conform
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...blocks import columns
from ...blocks.block import placeholders, spread
from ...blocks.columns import Column
from .nested import Nested, null_positions
from .shapes import shaped
from .values import Problems, converted

_NULL = "found a null; a schema can give the column a default, or columns_list leave it out"
_NULL_ITEM = "found a null in the list; a default that is a single value would stand in for it"
_NULL_LIST = "found a null where an inner list should be"


def column(found: Nested, spec: ColumnSpec) -> tuple[Column, Problems]:
    rows = found.rows
    try:
        values, problems = _flat(found, spec)
    except (TypeError, ValueError, NotImplementedError):
        unfit = f"expected {spec}, found values of type {found.values.type}"
        return placeholders(rows), dict.fromkeys(range(rows), unfit)
    cells: Any = values
    for bounds in reversed(found.levels):
        cells = ragged.trusted(cells, bounds)
    if spec.default is None:
        problems |= dict.fromkeys(found.nulls.tolist(), _NULL)
    kept = np.arange(rows)
    if problems or len(found.nulls):
        kept = np.delete(kept, [*problems, *found.nulls.tolist()])
        cells = columns.take(cells, kept)
    good, misshapen = shaped(cells, spec) if len(kept) else (placeholders(0), {})
    problems |= {int(kept[row]): text for row, text in misshapen.items()}
    kept = np.delete(kept, list(misshapen)) if misshapen else kept
    if spec.default is None or not len(found.nulls):
        return spread(good, kept, rows), problems
    if not len(kept):
        return defaults(spec, rows), problems
    sources = np.full(rows, len(kept))
    sources[kept] = np.arange(len(kept))
    return columns.take(columns.concat([good, defaults(spec, 1)]), sources), problems


def defaults(spec: ColumnSpec, rows: int) -> Column:
    return columns.take(columns.from_cells([conform(None, spec)]), np.zeros(rows, np.int64))


def _flat(found: Nested, spec: ColumnSpec) -> tuple[Array | Ragged, Problems]:
    """All values in the column's type, and the rows with one that does not fit."""
    array, gaps = found.values, null_positions(found.values)
    present = np.delete(np.arange(len(array)), gaps) if len(gaps) else None
    values, misfits = converted(array if present is None else array.drop_null(), spec.dtype)
    problems = dict.fromkeys(found.holed.tolist(), _NULL_LIST)
    if misfits:
        places = np.fromiter(misfits, np.int64)
        rows = found.rows_of(places if present is None else present[places])
        problems |= zip(rows.tolist(), misfits.values(), strict=True)
    if present is None:
        return values, problems
    is_single = spec.default is not None and not isinstance(spec.default, list | tuple)
    if found.levels and not is_single:
        problems |= dict.fromkeys(found.rows_of(gaps).tolist(), _NULL_ITEM)
    if isinstance(values, Ragged):
        lengths = np.zeros(len(array) + 1, np.int64)
        lengths[present + 1] = values.lengths
        return ragged.trusted(values.values, lengths.cumsum()), problems
    filled = arrays.empty((len(array),), spec.dtype)
    filled[present] = values
    if is_single:
        filled[gaps] = arrays.as_array(spec.default)
    return filled, problems
