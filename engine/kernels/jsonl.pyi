from collections.abc import Sequence
from typing import Any

from ...schema.types import Array

# The most levels of lists that `parse` builds for one column.
DEEPEST_CELL: int

def parse(
    data: Array,
    starts: Array,
    lengths: Array,
    plans: Sequence[Any],
    fields: Sequence[Any],
    all_keys: bool,
    flattens: bool,
) -> tuple[Array, list[tuple[Any, list[Array], Array]]]:
    """A mask of the records that plainly fit the columns, and what those give each column.

    That is its flat values, where the lists of each level end, and which values stand for nulls.
    Strings and the values of an object column come as a list.
    `formats/text/json_columns.py` describes `plans` and `fields`.
    """

def nesting(record: bytes) -> int:
    """How deeply the lists and objects of the record's first value are nested."""

def split_array(data: Array, line: int) -> tuple[Array, int, int]:
    """The whole items that follow the `[` or `,` with which `data` starts, on the line `line`.

    Returns their starts, lengths and line numbers as three rows; where the comma or bracket after
    the last one is; and that line's number.
    """
