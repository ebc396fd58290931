"""Delivers cells to frameworks that have tensors, but no ragged or general sparse type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...schema.errors import SchemaError
from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ...schema.types import Array
from ..blocks import cells
from ..blocks.block import Block
from ..blocks.columns import Column
from ..blocks.exporting import CellList
from . import Output


class RaggedParts(NamedTuple):
    """A `Ragged` as tensors. Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: Any
    offsets: Any


class SparseParts(NamedTuple):
    """A `Sparse` as the three tensors of the compressed sparse row layout."""

    indptr: Any
    indices: Any
    data: Any


class ArrayOutput(Output):
    """Each array of numbers becomes one tensor. Any other value stays as it is."""

    def tensor(self, array: Array) -> Any:
        """Raises `ValueError` if the framework cannot hold the values."""
        raise NotImplementedError

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        columns = (self._cells(name, column) for name, column in block.columns.items())
        return zip(*columns, strict=True)

    def _cells(self, name: str, column: Column) -> Iterator[Any]:
        try:
            yield from map(self._convert, cells.give_away(column))
        except ValueError as error:
            raise SchemaError(str(error), stage="with_output", column=name) from error

    def _convert(self, cell: Any) -> Any:
        if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
            return self.tensor(cell)
        if isinstance(cell, Ragged):
            return RaggedParts(self._convert(cell.values), self.tensor(cell.offsets))
        if isinstance(cell, Sparse):
            return SparseParts(*map(self.tensor, (cell.indptr, cell.indices, cell.data)))
        if isinstance(cell, CellList):
            return list(map(self._convert, cell))
        if isinstance(cell, dict):
            return {key: self._convert(item) for key, item in cell.items()}
        return cell
