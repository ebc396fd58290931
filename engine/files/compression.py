"""Compressed files as streams that are read in order: gzip, zlib, zstd, bzip2 and xz."""

from __future__ import annotations

import io
import re
import sys
from typing import Any, BinaryIO, Literal, TypeAlias, cast

from ...schema.errors import CorruptRecordError
from ..storage.file import HEAD_BYTES

Compression: TypeAlias = Literal["gzip", "zlib", "zstd", "bzip2", "xz"]

GZIP_MAGIC = b"\x1f\x8b\x08"
# A stream may ask for a window of up to 2 GiB, which is what `zstd --long=31` writes.
WINDOW_LIMIT_BITS = 31

_SIGNS: dict[Compression, re.Pattern[bytes]] = {
    "gzip": re.compile(GZIP_MAGIC),
    # A file may begin with a frame that holds no data, as `pzstd` writes them.
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "bzip2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "xz": re.compile(rb"\xfd7zXZ\0|\x5d\0\0\x80"),
}
_EXTENSIONS: dict[Compression, tuple[str, ...]] = {
    "gzip": (".gz", ".gzip", ".tgz"),
    "zstd": (".zst", ".zstd", ".tzst"),
    "bzip2": (".bz2", ".tbz2", ".tbz"),
    "xz": (".xz", ".txz"),
}
# ISA-L needs a gzip header in one piece, and its extra field alone may take 64 KiB.
_INPUT_BYTES = 1 << 17


def compression_of(head: bytes) -> Compression | None:
    """How a file that starts with these bytes is compressed."""
    return next((name for name, sign in _SIGNS.items() if sign.match(head)), None)


def unwritten(name: str, head: bytes) -> Compression | None:
    """The compression that a file's name promises, if the file is empty or begins with zeros.

    Even no data takes some bytes to compress, so such a file is a failed copy.
    """
    if head.strip(b"\0"):
        return None
    return next((kind for kind, ends in _EXTENSIONS.items() if name.lower().endswith(ends)), None)


def decompressed(stream: BinaryIO, compression: Compression | None) -> BinaryIO:
    """`read(n)` gives `n` bytes, or fewer just before the end or damage; damage raises next."""
    return stream if compression is None else cast(BinaryIO, _Decompressed(stream, compression))


def _decompressor(compression: Compression) -> Any:
    """One for a single stream. All work like `bz2.BZ2Decompressor`, and free the GIL."""
    if compression == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if compression == "xz":
        import lzma

        return lzma.LZMADecompressor(memlimit=1 << WINDOW_LIMIT_BITS)
    if compression == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        limit = {zstd.DecompressionParameter.window_log_max: WINDOW_LIMIT_BITS}
        return zstd.ZstdDecompressor(options=limit)  # type: ignore[arg-type]
    from isal import igzip_lib

    flag = igzip_lib.DECOMP_GZIP if compression == "gzip" else igzip_lib.DECOMP_ZLIB
    return igzip_lib.IgzipDecompressor(flag)


class _Decompressed(io.RawIOBase):
    """The libraries' own readers lose the good bytes before a cut, and ignore trailing garbage."""

    def __init__(self, stream: BinaryIO, compression: Compression) -> None:
        self._stream = stream
        self._compression = compression
        self._member = _decompressor(compression)
        self._input = stream.read(_INPUT_BYTES)
        self._position = 0
        self._damage: str | None = None
        if not self._input[:HEAD_BYTES].strip(b"\0"):
            self._damage = "is missing: the file is empty or begins with zeros"

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:
            return self.readall()
        pieces, left = [], size
        while left and (piece := self._next_piece(left)):
            pieces.append(piece)
            left -= len(piece)
        if self._damage and size and not pieces:
            raise CorruptRecordError(f"the {self._compression} stream {self._damage}")
        self._position += size - left
        return b"".join(pieces)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next_piece(self, most: int) -> bytes:
        while not self._damage:
            if self._member.eof and not self._start_next_member():
                break
            data, is_hungry = b"", self._member.needs_input
            if is_hungry:
                data, self._input = self._input or self._stream.read(_INPUT_BYTES), b""
            try:
                piece: bytes = self._member.decompress(data, most)
            except Exception as error:  # Each library has its own class.
                self._damage = _in_words(error)
                break
            if piece:
                return piece
            if is_hungry and not data and not self._member.eof:
                self._damage = "is cut short"
        return b""

    def _start_next_member(self) -> bool:
        """Files may be joined end to end, and tapes pad them with zeros."""
        rest = self._member.unused_data.lstrip(b"\0")
        while not rest and (data := self._stream.read(_INPUT_BYTES)):
            rest = data.lstrip(b"\0")
        if rest:
            self._input = rest + self._stream.read(_INPUT_BYTES - min(len(rest), _INPUT_BYTES))
            self._member = _decompressor(self._compression)
        return bool(rest)


def _in_words(error: Exception) -> str:
    if "memory" in str(error).lower():
        return f"needs a window of more than {1 << WINDOW_LIMIT_BITS - 30} GiB, which is the limit"
    return f"is damaged ({error})"
