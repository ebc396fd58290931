from collections.abc import Callable, Iterable
from typing import Any

from ...schema.types import Array

class RowCollector:
    """Copies each row's cells as it is added.

    A column's converter turns an unusual value into a private copy, or raises.
    """

    count: int
    nbytes: int
    def __init__(self, converters: Iterable[Callable[[Any], Any]]) -> None: ...
    def add(self, cells: tuple[Any, ...]) -> None:
        """Add the whole row or, if this raises, none of it."""
    def finish(self) -> list[tuple[Array | None, list[int] | None, list[Any]]]:
        """For each column: the first cells end to end, their lengths (None for scalars), and
        the remaining cells, among which `str` and `bytes` are unconverted."""

class CellCopies:
    """Iterates over fresh copies of the rows of a numeric array, or of the spans in `offsets`."""

    def __init__(self, values: Array, offsets: Array | None = None) -> None: ...
    def __iter__(self) -> CellCopies: ...
    def __next__(self) -> Array: ...
