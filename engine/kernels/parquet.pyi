from ...schema.types import Array

class Declined(Exception):
    """The pages are damaged, or use something that the decoder does not know."""

class Decoder:
    """Reads the `rows` of one row group, batch by batch, from bytes that it is fed.

    A column's layout is its shape, its codec (0 for none, 1 for Snappy, 2 for zstd) and its number
    of levels. A shape is the bytes of a value, whether rows are lists, and whether lists and items
    may be null. `functions` has the addresses of `ZSTD_createDCtx`, `ZSTD_decompressDCtx`,
    `ZSTD_freeDCtx` and a CRC-32.
    """

    def __init__(
        self,
        layouts: list[tuple[tuple[int, bool, bool, bool], int, int]],
        rows: int,
        functions: tuple[int, ...],
    ) -> None: ...
    def feed(self, number: int, data: Array) -> None:
        """Give a column its next bytes, which start with those that it has not used."""

    def decode(self, rows: int) -> list[tuple[int, Array | None, int]]:
        """Work on a batch of `rows`, which is complete once this returns an empty list.

        The list has each column that needs bytes: its number, its unused bytes, and how many more.
        """

    def batch(self) -> list[tuple[int, Array, Array | None, Array | None, Array | None]]:
        """For each column: its count of items, their bytes, null items, offsets and null lists.

        All arrays are of bytes. Offsets have 64 bits, and nulls are marked by a byte each.
        """
