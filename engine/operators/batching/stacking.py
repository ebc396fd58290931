"""Turns runs of rows into batches. Where the cells are alike, that is only a reshape."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ....schema import arrays, dtype, objects, ragged
from ....schema.column import ColumnSpec, describe, is_or_holds_null
from ....schema.errors import SchemaError
from ....schema.ragged import Ragged, value_type
from ....schema.sparse import Sparse
from ....schema.types import Array, Objects
from ...blocks import columns as column_math
from ...blocks.block import ORDINALS, Block, Fault, placeholders
from ...blocks.columns import Cell, Column
from ...blocks.exporting import CellList
from ...blocks.gathering import BatchedColumns

_NULL_IN_BATCH = (
    "a batch cannot hold None; fill the nulls with defaults= on the source or a default in its "
    "schema, or filter or map them away"
)


class Stacker(Protocol):
    """How one column's cells become batches."""

    def all_at_once(self, column: Column, offsets: Array) -> Column | None:
        """A batch for each run between neighbouring `offsets`; None if it takes `one` to say."""

    def one(self, column: Column, number: int) -> Cell:
        """All of a column's cells as the block's batch `number`. Raises `ValueError`."""

    def spec(self, spec: ColumnSpec) -> ColumnSpec | None:
        """What batches of such cells are, if a spec can say."""


class Stack(NamedTuple):
    """Cells stay as they are, so they need one shape unless the batch `is_ragged`."""

    is_ragged: bool = False

    def all_at_once(self, column: Column, offsets: Array) -> Column | None:
        if isinstance(column, column_math.RowsOfBatches) and not self.is_ragged:
            fit = list(map(len, column.batches)) == np.diff(offsets).tolist()
            return column_math.OwnCells(column.batches) if fit else None
        return _all_at_once(column, offsets, self.is_ragged)

    def one(self, column: Column, number: int = 0) -> Cell:
        return _stack_cells(column, self.is_ragged)

    def spec(self, spec: ColumnSpec) -> ColumnSpec:
        if spec.dtype == dtype.object_:
            return spec
        if spec.ragged_rank or spec.sparse:
            return replace(spec, ragged_rank=spec.ragged_rank + 1)
        if self.is_ragged:
            return replace(spec, ragged_rank=2, shape=spec.shape and spec.shape[1:])
        return replace(spec, shape=None if spec.shape is None else (-1, *spec.shape))


class AsList:
    """Cells of any types and shapes, side by side."""

    def all_at_once(self, column: Column, offsets: Array) -> None:
        return None

    def one(self, column: Column, number: int) -> Any:
        return CellList(column_math.views(column))

    def spec(self, spec: ColumnSpec) -> None:
        return None


def stack(
    block: Block,
    offsets: Array,
    ordinals: Array,
    stackers: Mapping[str, Stacker],
    nullable: Collection[str] = (),
) -> Block:
    """One row for each run of rows between neighbouring `offsets`.

    A failed row fails its batch. `ordinals` name the input's rows in errors. In the `nullable`
    columns, an object is a list that holds a null, and so cannot be stacked.
    """
    faults = _batch_faults(block, offsets)
    ordinals = np.asarray(block.columns.get(ORDINALS, ordinals))
    failed = {(fault.row, fault.column) for fault in faults}
    columns: dict[str, Column] = {}
    stacked = _already_stacked(block, offsets)
    for name, stacker in stackers.items():
        if name in stacked and stacker == Stack(isinstance(stacked[name][0], Ragged)):
            columns[name] = column_math.OwnCells(stacked[name])
            continue
        column = block.columns[name]
        if name in nullable and isinstance(column, list | Objects):
            column = [None if is_or_holds_null(c) else c for c in column_math.views(column)]
        batches = stacker.all_at_once(column, offsets)
        if batches is None:
            batches = [placeholders(1)] * (len(offsets) - 1)
            for number, (start, stop) in enumerate(itertools.pairwise(offsets.tolist())):
                try:
                    if not {(number, None), (number, name)} & failed:
                        batches[number] = stacker.one(column[start:stop], number)
                except ValueError as error:
                    row = start + (error.row if isinstance(error, UnlikeCells) else 0)
                    fault = block.fault(row, SchemaError(str(error), column=name), ordinals[row])
                    faults.append(Fault(number, fault.error, name))
        columns[name] = batches
    return Block(columns, len(offsets) - 1, faults)


def _already_stacked(block: Block, offsets: Array) -> Mapping[str, list[Array | Ragged]]:
    columns: object = block.columns
    if not isinstance(columns, BatchedColumns):
        return {}
    fits = offsets.tolist() == [*range(0, len(block), columns.size), len(block)]
    return columns.batches if fits else {}


def _batch_faults(block: Block, offsets: Array) -> list[Fault]:
    """The block's faults, each moved to its row's batch."""
    return [
        fault._replace(row=int(np.searchsorted(offsets, fault.row, side="right")) - 1)
        for fault in block.faults
    ]


class UnlikeCells(ValueError):
    """Cells that cannot share a batch. `row` is the first that stands out."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _stack_cells(column: Column, is_ragged: bool) -> Cell:
    whole = _all_at_once(column, np.array([0, len(column)]), is_ragged)
    if whole is not None:
        batch: Cell = column_math.cell_at(whole, 0)
        return batch
    cells = with_typed_empties(list(column_math.views(column)))
    if not is_ragged and (listed := as_objects(cells)) is not None:
        return listed
    first = cells[0]
    if any(isinstance(cell, CellList) for cell in cells):
        nested: Cell = AsList().one(cells, 0)
        return nested
    for row, cell in enumerate(cells):
        if _form(cell, is_ragged) != _form(first, is_ragged):
            raise UnlikeCells(row, _explain(first, cell, is_ragged))
    if isinstance(first, dict):
        return {key: _stack_cells([cell[key] for cell in cells], is_ragged) for key in first}
    if isinstance(first, Sparse) and len(first.shape) == 1:
        return Sparse.from_rows(cells)
    if isinstance(first, np.ndarray) and not is_ragged:
        return arrays.concatenate([cell[None] for cell in cells])
    if not first.shape:
        raise UnlikeCells(0, "a scalar has no length, so it cannot be batched as ragged")
    return Ragged(ragged.join(cells), np.cumsum([0, *map(len, cells)]))


def as_objects(cells: list[Any]) -> Cell:
    """The batch of cells among which are objects: a list of their plain values. Otherwise None."""
    if not any(isinstance(cell, Objects) for cell in cells):
        return None
    if all(isinstance(cell, Objects) and cell.shape == cells[0].shape for cell in cells):
        return arrays.concatenate([cell[None] for cell in cells])
    try:
        return objects.array_of([objects.plain(cell, objects.DEEPEST + 1) for cell in cells])
    except TypeError as error:
        raise ValueError(str(error)) from None


def with_typed_empties(cells: list[Any]) -> list[Any]:
    """Give empty lists, which NumPy calls float64, the type and item shape of the other cells.

    Raises `UnlikeCells` for a null.
    """
    for row, cell in enumerate(cells):
        if cell is None:
            raise UnlikeCells(row, _NULL_IN_BATCH)

    def is_empty_list(cell: Any) -> bool:
        return isinstance(cell, np.ndarray) and cell.shape == (0,) and cell.dtype == np.float64

    model: Any = next((cell for cell in cells if not is_empty_list(cell)), None)
    if not isinstance(model, np.ndarray | Ragged) or not model.shape:
        return cells
    return [model[:0] if is_empty_list(cell) else cell for cell in cells]


def _all_at_once(column: Column, offsets: Array, is_ragged: bool) -> Column | None:
    if isinstance(column, list):
        return None
    if isinstance(column, np.ndarray):
        if is_ragged:
            nested = column_math.as_ragged(column)
            return None if nested is None else ragged.trusted(nested, offsets)
    elif not is_ragged and (nested := column_math.ragged_array(column)) is not None:
        lengths = nested.lengths
        if (lengths != lengths[0]).any():
            return None
        column = nested.values.reshape(len(nested), int(lengths[0]), *nested.values.shape[1:])
    assert not isinstance(column, list)
    count, size = len(offsets) - 1, int(offsets[1])
    is_even = count * size == len(column) and (count < 3 or _are_even(offsets, size))
    if is_even and isinstance(column, np.ndarray):
        return column.reshape(count, size, *column.shape[1:])
    return ragged.trusted(column, offsets)


def _are_even(offsets: Array, size: int) -> bool:
    # It is asked for every column, and comparing bytes costs a tenth of a ufunc.
    even = np.arange(0, size * len(offsets), size, dtype=offsets.dtype)
    return bool(offsets.tobytes() == even.tobytes())


def _form(cell: Any, is_ragged: bool) -> object:
    """What must be equal among the cells of a batch."""
    if isinstance(cell, dict):
        return cell.keys()
    is_vector = isinstance(cell, Sparse) and len(cell.shape) == 1
    length_is_free = not is_vector and (is_ragged or not isinstance(cell, np.ndarray))
    container = np.ndarray if isinstance(cell, np.ndarray) else type(cell)
    return container, value_type(cell), len(cell.shape), cell.shape[length_is_free:]


def _explain(first: Any, cell: Any, is_ragged: bool) -> str:
    if isinstance(first, dict) and isinstance(cell, dict):
        return f"a batch needs equal keys, but has {list(first)} and {list(cell)}"
    message = (
        f"a batch needs equal types and shapes, but has {describe(first)} and {describe(cell)}"
    )
    if not is_ragged and _form(first, True) == _form(cell, True):
        return f"{message}; name the column in ragged= or pad_info="
    are_arrays = isinstance(first, np.ndarray) and isinstance(cell, np.ndarray)
    if are_arrays and first.ndim == cell.ndim > 1 and value_type(first) == value_type(cell):
        return f"{message}; give them one size, or name the column in as_list= of batch()"
    return message
