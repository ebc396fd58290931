from typing import TypeAlias

from ...schema.types import Array

_Found: TypeAlias = tuple[Array, int, int, int]

def split(data: Array, last: bool, line: int, ending: int, keep_empty: bool = False) -> _Found:
    """The whole lines of `data`, without empty ones by default. The first has the number `line`.

    Returns their starts, lengths (without the ending) and numbers as three rows; the bytes used;
    the number of the next line; and 0. `last` says that no more data follows.
    """

def split_quoted(data: Array, last: bool, line: int, delimiter: int, quote: int) -> _Found:
    """`split` for CSV, where CR ends a line too, and neither does inside quotes (-1 for none).

    The last result is what stopped it: 0 nothing, 1 an unclosed quote, 2 text after a closing one.
    """

def count_fields(data: Array, starts: Array, lengths: Array, delimiter: int, quote: int) -> Array:
    """How many fields each CSV record has."""

def join(data: Array, starts: Array, lengths: Array) -> Array:
    """A line feed, then each record followed by one."""
