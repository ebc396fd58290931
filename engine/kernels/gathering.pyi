from typing import Any

from ...schema.types import Array

def gather_rows(
    columns: list[list[Any]], starts: Array, stops: Array, which: Array, rows: Array, step: int
) -> list[list[Array] | None]:
    """For each column, row `rows[i]` of its part `which[i]`, between that part's start and stop.

    The rows come in arrays of `step` each.
    A column gives None unless its parts are contiguous arrays of plain data, and alike.
    """

def gather_spans(
    values: list[Any], offsets: list[Any], which: Array, rows: Array
) -> tuple[Array, Array] | None:
    """`gather_rows` for one ragged column, as values and offsets."""
