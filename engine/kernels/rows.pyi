from collections.abc import Callable, Iterable
from typing import Any

from ...schema.types import Array

class RowCollector:
    """Copies each row's cells as it is added.

    `make_converters(width)` raises, or gives each column a function that turns an unusual value
    into a private copy. A tuple is a row of cells. Anything else is one cell, unless `split` is
    there to say otherwise. `allocate(nbytes)` gives an array of at least so many bytes.
    """

    count: int
    expected: int  # How many rows will come, if that is known. It saves growing the columns.
    nbytes: int
    def __init__(
        self,
        make_converters: Callable[[int], Iterable[Callable[[Any], Any]]],
        allocate: Callable[[int], Array],
        split: Callable[[Any], tuple[Any, ...]] | None = None,
    ) -> None: ...
    def limit(self, most_bytes: float, seconds: float = ...) -> None:
        """Set when `is_full` becomes true: past so many bytes, or so many seconds from now."""
    @property
    def is_full(self) -> bool: ...
    def add(self, row: Any) -> None:
        """Add the whole row or, if this raises, none of it."""
    def finish(self) -> list[tuple[Array | None, list[int] | None, list[Any]]]:
        """For each column: the first cells, their lengths, and the remaining cells.

        The first cells are stacked if they have one shape, and then there are no lengths. Otherwise
        they lie end to end. Among the remaining cells, `str` and `bytes` are unconverted.
        """

class CellCopies:
    """Iterates over fresh copies of the rows of a numeric array, or of the spans in `offsets`."""

    def __init__(self, values: Array, offsets: Array | None = None) -> None: ...
    def __iter__(self) -> CellCopies: ...
    def __next__(self) -> Array: ...

def copy_rows(values: Array) -> list[Array]:
    """Fresh copies of all the rows of a contiguous numeric array, made without the GIL."""
