"""The forms in which an iterator delivers cells."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from ...schema.tensor import Tensor
from ..blocks import cells
from ..blocks.block import Block


class Output(Protocol):
    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        """The block's rows, for the user to keep. Nothing reads the block again."""


class NumpyOutput:
    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        return zip(*map(cells.give_away, block.columns.values()), strict=True)


class TensorOutput:
    """Numbers become `Tensor`. Text, bytes, `Ragged` and `Sparse` stay as they are."""

    def rows(self, block: Block) -> Iterator[tuple[Any, ...]]:
        return zip(*(map(_tensor, cells.give_away(c)) for c in block.columns.values()), strict=True)


def _tensor(cell: Any) -> Any:
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return Tensor(cell)
    return {key: _tensor(item) for key, item in cell.items()} if isinstance(cell, dict) else cell
