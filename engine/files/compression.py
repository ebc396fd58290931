"""Compressed files as streams that are read in order."""

from __future__ import annotations

import io
import zlib
from typing import Any, BinaryIO, Literal, TypeAlias, cast

from ...schema.errors import CorruptRecordError

Compression: TypeAlias = Literal["gzip", "zlib"]

GZIP_MAGIC = b"\x1f\x8b\x08"
_WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "zlib": zlib.MAX_WBITS}
_INPUT_BYTES = 1 << 17


def compression_of(head: bytes) -> Compression | None:
    """How a file that starts with these bytes is compressed."""
    return "gzip" if head.startswith(GZIP_MAGIC) else None


def decompressed(stream: BinaryIO, compression: Compression | None) -> BinaryIO:
    """`read(n)` gives `n` bytes, or fewer just before the end or damage; damage raises next."""
    return stream if compression is None else cast(BinaryIO, _Inflater(stream, compression))


class _Inflater(io.RawIOBase):
    """Unlike `gzip.GzipFile`, it reads zlib too, and keeps the good bytes before a cut."""

    def __init__(self, stream: BinaryIO, compression: Compression) -> None:
        self._stream = stream
        self._compression = compression
        self._member = zlib.decompressobj(_WINDOW_BITS[compression])
        self._input = b""
        self._position = 0
        self._damage: str | None = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        filled = 0
        while filled < len(target) and (piece := self._inflate(len(target) - filled)):
            target[filled : filled + len(piece)] = piece
            filled += len(piece)
        if self._damage and len(target) and not filled:
            raise CorruptRecordError(f"the {self._compression} stream {self._damage}")
        self._position += filled
        return filled

    def _inflate(self, limit: int) -> bytes:
        while not self._damage:
            self._input = self._input or self._stream.read(_INPUT_BYTES)
            exhausted = not self._input
            if self._member.eof:
                if exhausted:
                    break
                # Files may be joined end to end, and tapes pad them with zeros.
                self._input = self._input.lstrip(b"\0")
                if not self._input:
                    continue
                self._member = zlib.decompressobj(_WINDOW_BITS[self._compression])
            try:
                piece = self._member.decompress(self._input, limit)
            except zlib.error as error:
                self._damage = f"is damaged ({error})"
                break
            member = self._member
            self._input = member.unused_data if member.eof else member.unconsumed_tail
            if piece:
                return piece
            if exhausted and not member.eof:
                self._damage = "is cut short"
        return b""
