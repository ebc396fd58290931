from typing import Any

from ...schema.types import Array

class Selection:
    """The rows at `positions`, if the runs from each part's start to its stop were joined.

    The `i`th of them is row `rows[i]` of part `which[i]`.
    """

    which: Array
    rows: Array

    def __init__(self, starts: Array, stops: Array, positions: Array) -> None: ...
    def take_rows(self, columns: list[list[Any]], step: int) -> list[list[Array] | None]:
        """For the parts of each column, the selected rows in arrays of `step` each.

        A column gives None unless its parts are contiguous arrays of plain data, and alike.
        """

    def take_spans(
        self, values: list[Any], offsets: list[Any], step: int
    ) -> list[tuple[Array, Array]] | None:
        """`take_rows` for one ragged column, as pairs of values and offsets."""
