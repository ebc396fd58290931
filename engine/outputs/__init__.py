"""The forms in which an iterator delivers cells."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...schema.tensor import Tensor
from ..blocks import cells
from ..blocks.block import Block
from ..blocks.exporting import CellList
from ..operators.base import Piece
from ..runtime.runtime import Runtime


class Output:
    """One is shared by all of a dataset's iterators, so it holds nothing that changes."""

    def of_part(self, parts: int) -> Output:
        """This output for a pipeline that gives one of so many parts of each batch."""
        return self

    def staged(self, pieces: Iterator[Piece], runtime: Runtime) -> Iterator[Piece]:
        """An epoch's pieces, with any work that must start before their rows are asked for."""
        return pieces

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        """The block's rows, for the user to keep. Nothing reads the block again."""
        raise NotImplementedError


class NumpyOutput(Output):
    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        return zip(*map(cells.give_away, block.columns.values()), strict=True)


class TensorOutput(Output):
    """Numbers become `Tensor`. Text, bytes, `Ragged` and `Sparse` stay as they are."""

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        return zip(*(map(_tensor, cells.give_away(c)) for c in block.columns.values()), strict=True)


def _tensor(cell: Any) -> Any:
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return Tensor(cell)
    if isinstance(cell, CellList):
        return list(map(_tensor, cell))
    return {key: _tensor(item) for key, item in cell.items()} if isinstance(cell, dict) else cell
