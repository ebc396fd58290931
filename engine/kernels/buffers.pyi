from collections.abc import Iterable
from typing import Any

from ...schema.types import Array

class Buffers:
    """Contiguous buffers, which hold items of `width` bytes. They are not copied."""

    def __init__(self, buffers: Iterable[Any], width: int) -> None: ...
    def gather(self, which: Array, starts: Array, lengths: Array) -> Array:
        """The bytes of `lengths` items from `starts` in buffers `which`, end to end."""
