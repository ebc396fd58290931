from collections.abc import Sequence
from typing import Any

from ...schema.types import Array

def intact(data: Array, starts: Array, sizes: Array, addresses: Array) -> Array:
    """Whether each page lies in `data` and ends with the checksum of its address and bytes."""

def unpack(
    data: Array, pages: Array, rows: Array, widths: Sequence[int], wanted: Sequence[bool]
) -> list[Any]:
    """For each wanted stream, the bytes of some rows and, if its width is -1, their offsets.

    A row of `pages` is (start, size, rows, first, stop): a body in `data`, how many rows it holds,
    and the run of `rows` that picks from them. Raises `ValueError` for a malformed body.
    """

def pack(
    parts: Sequence[tuple[Array, Array]], widths: Sequence[int], rows: int, page_rows: int
) -> tuple[Array, list[int]]:
    """The bodies of pages end to end, and their bounds, from each stream's bytes and offsets."""

def strings(data: Array, offsets: Array, text: bool) -> Array:
    """An object array of `bytes` or `str`."""
