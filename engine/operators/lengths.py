"""The lengths of a column's cells, for the operators that go by them."""

from __future__ import annotations

import numpy as np

from ...schema.column import describe
from ...schema.errors import SchemaError
from ...schema.types import Array
from ..blocks import columns as column_math
from ..blocks.block import Fault
from .base import Piece


def lengths_of(piece: Piece, name: str, advice: str) -> tuple[Array, list[Fault]]:
    """The first dimension of a column's cells, and a fault for each row whose cell has none."""
    block, column = piece.block, piece.block.columns[name]
    lengths, faults = column_math.lengths(column), []
    for row in np.flatnonzero(lengths == column_math.NO_LENGTH).tolist():
        problem = f"expected a sequence, found {describe(column_math.cell_at(column, row))}"
        error = SchemaError(f"{problem}; {advice}", column=name)
        faults.append(block.fault(row, error, piece.start + row))
    return lengths.clip(0), faults
