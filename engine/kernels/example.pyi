from collections.abc import Sequence
from typing import TypeAlias

from ...schema.types import Array
from ..formats.tfrecord.layout import ExampleLayout

# Flat values; where each row starts, if counts vary; where each step starts, if those vary too;
# and the rows that take the default, if any.
Parsed: TypeAlias = tuple[Array, Array | None, Array | None, Array | None]

class ExampleParser:
    """Reads these columns, and no others. Threads may share one."""

    def __init__(self, columns: Sequence[ExampleLayout]) -> None: ...
    def parse(
        self, data: Array, starts: Array, sizes: Array
    ) -> tuple[list[Parsed], list[list[int]]]:
        """One row for each frame in `data`, and reports of [row, column, problem, found].

        The column is -1 if the whole record is bad. A cell that failed is zeros, or empty.
        """

def list_features(record: bytes) -> tuple[dict[bytes, int], dict[bytes, int]]:
    """The kind of each feature and of each feature list; 0 if it has none. Nothing is checked."""

def pack_varints(values: Array) -> bytes:
    """Contiguous int64 values as a packed field's bytes."""
