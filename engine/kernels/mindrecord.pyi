from collections.abc import Sequence

from ...schema.types import Array

ABSENT: int
INTEGER: int
FLOAT: int
STRING: int
OTHER: int

def walk(data: bytes, room: int, ends: Array) -> int:
    """Follow rows that each start with a uint64 length, as far as `data` shows their lengths.

    Fills `ends` with where each row ends, and says how many it found. It stops early at a row that
    would end beyond `room`.
    """

def read_maps(
    data: Array, starts: Array, lengths: Array, keys: Sequence[bytes]
) -> tuple[Array, Array, Array, Array]:
    """Look up `keys` in one flat MessagePack map for each row.

    Gives whether each row is well formed and then, by key and row, three tables: the value's kind,
    the value (an int64, the bits of a float64, or where a string starts), and a string's length.
    """

def unpack_integers(
    data: Array, starts: Array, lengths: Array, offsets: Array, out: Array
) -> Array:
    """Expand each row's two-bit codes and values into its part of `out`, of int32 or int64.

    Says of each row whether its values fit that type and take up exactly its bytes.
    """

def strings(data: Array, starts: Array, lengths: Array, text: bool) -> tuple[Array, list[int]]:
    """An object array of `bytes` or `str`, and the rows that are left empty as not being UTF-8."""
