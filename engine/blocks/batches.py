"""A cell that is a batch, seen as the column of its rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...schema import objects
from ...schema.column import describe
from ...schema.errors import SchemaError
from ...schema.types import Objects
from . import cells
from . import columns as column_math
from .columns import Column


def batch_length(batch: Mapping[Any, Any]) -> int:
    """The first dimension, which all the cells of a batch must share."""
    lengths = {}
    for name, cell in batch.items():
        if isinstance(cell, dict):
            lengths[name] = batch_length(cell)
        else:
            lengths[name] = column_math.length_of(_opened(cell))
        if lengths[name] == column_math.NO_LENGTH:
            raise SchemaError(f"expected a batch, found {describe(cell)}", column=str(name))
    if len(set(lengths.values())) != 1:
        raise SchemaError(f"the columns of a batch must be equally long, but are {lengths}")
    return lengths.popitem()[1]


def items_of(batch: Any) -> Column:
    if isinstance(batch, dict):
        values = zip(*(column_math.views(items_of(value)) for value in batch.values()), strict=True)
        return [dict(zip(batch, row, strict=True)) for row in values]
    column: Column = _opened(batch)
    return column


def column_from(batch: Any, name: str, intake: cells.Intake | None = None) -> Column:
    """A copy of a user's batch, which is a list of cells or is stacked already."""
    if isinstance(batch, list | tuple):
        return cells.column_of(batch, name, intake)
    cell = cells.import_cell(batch)
    batch_length({name: cell})
    return items_of(cell)


def _opened(cell: Any) -> Any:
    """An object that is a list is a batch of its items."""
    is_list = isinstance(cell, Objects) and not cell.ndim and isinstance(cell.item(), list)
    return objects.array_of(cell.item()) if is_list else cell
