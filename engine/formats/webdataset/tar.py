"""The members of a tar archive: ustar, GNU and pax.

`tarfile` takes a damaged header for the end, reads a long name whatever its size, and costs ten
times as much for each member. It is used here only to expand sparse files.
"""

from __future__ import annotations

import io
import re
import tarfile
import warnings
import zlib
from typing import BinaryIO, NamedTuple

from ....schema.errors import CorruptRecordError

LARGEST_MEMBER = 1 << 30
LARGEST_HEADER = 1 << 24

BLOCK = 512
_ZEROS = bytes(BLOCK)
_END_MARK = 2 * BLOCK
# Archivers fill the last record with zeros. It has 20 blocks, unless they were asked for more.
_USUAL_RECORD = 20 * BLOCK
_LARGE_RECORDS = [1 << bits for bits in range(14, 21)]
_PAGE = 4096
_READ_BYTES = 1 << 23

_FILES = (tarfile.REGTYPE, tarfile.AREGTYPE, tarfile.CONTTYPE, tarfile.GNUTYPE_SPARSE)
_WITHOUT_DATA = b"123456"
_PAX = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)
_EXTENSIONS = (*_PAX, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_PAX_RECORD = re.compile(rb"(\d{1,9}) ([^=]+)=")


class Member(NamedTuple):
    """It lies from byte `start` to `stop`, with its headers. A sparse file keeps those."""

    name: str
    is_file: bool
    size: int
    start: int
    stop: int
    sparse_headers: bytes | None


class Unread(NamedTuple):
    """Where a member's content lies in the archive."""

    offset: int
    size: int


class TarReader:
    """It reads on past an end mark, where another archive may have been appended.

    With `offset`, the stream is only some members, from that byte of their archive on.
    """

    def __init__(self, stream: BinaryIO, name: str, offset: int | None = None) -> None:
        self._stream, self._name, self._is_whole = stream, name, offset is None
        self._at = self._next_header = self._archive_start = offset or 0

    def next_member(self) -> Member | None:
        """The next that is not a folder. Its content need not be read."""
        while True:
            self._skip(self._next_header - self._at)
            if (block := self._first_block()) is None:
                return None
            if member := self._member(block):
                return member

    def content(self, member: Member) -> bytes | Unread:
        content = self._read(member.size)
        if len(content) < member.size:
            problem = f"{member.name!r} has {len(content)} of its {member.size} bytes"
            raise CorruptRecordError(f"the archive is cut short: {problem}", offset=member.start)
        return content if member.sparse_headers is None else _expanded(member, content)

    def _member(self, block: bytes) -> Member | None:
        start, pax, pax_bytes, long_name = self._at - len(block), {}, b"", None
        size = self._size_in(block, start)
        while (kind := block[156:157]) in _EXTENSIONS:
            _check_size("a long name or an extended header", size, LARGEST_HEADER, start)
            data = self._read(_padded(size))
            if kind == tarfile.GNUTYPE_LONGNAME:
                long_name = _until_nul(data[:size])
            elif kind in _PAX and len(data) >= size:
                pax, pax_bytes = _pax_fields(data[:size], start), block + data
            size = self._size_in(block := self._read(BLOCK), start)
        prefix = _until_nul(block[345:500]) if block[257:263] == b"ustar\0" else b""
        short_name = (prefix and prefix + b"/") + _until_nul(block[:100])
        raw_name = pax.get(b"GNU.sparse.name") or pax.get(b"path") or long_name or short_name
        name = raw_name.decode(errors="surrogateescape")
        if b"size" in pax:
            size = int(pax[b"size"]) if pax[b"size"][:20].isdigit() else -1
        size = 0 if kind in _WITHOUT_DATA else size
        _check_size(repr(name), size, LARGEST_MEMBER, start)
        sparse = None
        if kind == tarfile.GNUTYPE_SPARSE or b"\x20GNU.sparse." in pax_bytes:
            sparse = pax_bytes + block + self._sparse_map(block, start)
        self._next_header = self._at + _padded(size)
        if kind == tarfile.DIRTYPE or name.endswith("/"):
            return None
        return Member(name, kind in _FILES, size, start, self._next_header, sparse)

    def _size_in(self, block: bytes, start: int) -> int:
        """The size that a sound header gives."""
        try:
            if len(block) == BLOCK and _has_checksum(block):
                field = block[124:136]
                return int.from_bytes(field[1:]) if field[0] == 0x80 else _octal(field)
        except ValueError:
            pass
        if not start:
            message = "this is not a tar archive, or its start is damaged"
        elif len(block) < BLOCK:
            message = "the archive is cut short: it has no end mark"
        else:
            message = "a member's header is damaged"
        raise CorruptRecordError(message, offset=start)

    def _sparse_map(self, header: bytes, start: int) -> bytes:
        blocks: list[bytes] = []
        has_more = header[156:157] == tarfile.GNUTYPE_SPARSE and header[482]
        while has_more:
            _check_size("a sparse file's map", len(blocks) * BLOCK, LARGEST_HEADER, start)
            blocks.append(self._read(BLOCK))
            has_more = any(blocks[-1][504:505])
        return b"".join(blocks)

    def _first_block(self) -> bytes | None:
        """The block that begins the next member, past any zeros that end an archive."""
        start = self._at
        while (block := self._read(BLOCK)) == _ZEROS:
            if self._at - start > _LARGE_RECORDS[-1] + _END_MARK:
                break
        is_last = len(block) < BLOCK and not any(block)
        if (stop := self._at - len(block)) > start and self._is_whole:
            self._check_zeros(start, stop, is_last)
        return None if is_last and (stop > start or not self._is_whole) else block

    def _check_zeros(self, start: int, stop: int, is_last: bool) -> None:
        """Tar has no checksums, so a lost page or an unfinished download looks like an end mark."""
        used, length = start - self._archive_start + _END_MARK, stop - self._archive_start
        records = [BLOCK, _USUAL_RECORD, *(_LARGE_RECORDS if is_last else ())]
        is_padding = any(length == used + -used % record for record in records)
        if not is_padding and not (is_last and length < used + _USUAL_RECORD):
            problem = f"{stop - start} bytes of zeros are not an end mark"
            raise CorruptRecordError(f"a part of the archive is lost: {problem}", offset=start)
        if not is_last and not stop % _PAGE:
            warnings.warn(
                f"{self._name!r} has zeros from byte {start} to {stop}, and then goes on. Unless "
                "archives were joined there, a part of it is lost.",
                stacklevel=2,
            )
        self._archive_start = stop

    def _read(self, size: int) -> bytes:
        """Memory is taken only for bytes that have come, whatever a header promises."""
        pieces = [self._stream.read(min(size, _READ_BYTES))]
        while len(pieces[-1]) == _READ_BYTES:
            pieces.append(self._stream.read(min(size - len(pieces) * _READ_BYTES, _READ_BYTES)))
        data = b"".join(pieces)
        self._at += len(data)
        return data

    def _skip(self, size: int) -> None:
        stop = self._at + size
        if size > BLOCK and self._stream.seekable():
            self._stream.seek(size, io.SEEK_CUR)
        else:
            while self._at < stop and self._read(min(stop - self._at, _READ_BYTES)):
                pass
        self._at = stop


def _has_checksum(header: bytes) -> bool:
    """It counts its own field as spaces. Some old archivers added the bytes as signed."""
    # Adler-32 holds 1 plus the sum of the bytes, which for half a header is exact.
    total = (zlib.adler32(header[:256]) & 0xFFFF) + (zlib.adler32(header[256:]) & 0xFFFF) - 2
    stated, total = _octal(header[148:156]), total - sum(header[148:156]) + 8 * ord(" ")
    return stated == total or stated == total - 256 * sum(byte > 127 for byte in header)


def _pax_fields(data: bytes, start: int) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data) and data[at]:
        found = _PAX_RECORD.match(data, at)
        stop = at + int(found[1]) if found else 0
        if not found or stop <= found.end() or data[stop - 1 : stop] != b"\n":
            raise CorruptRecordError("a member's extended header is damaged", offset=start)
        fields[found[2]], at = data[found.end() : stop - 1], stop
    return fields


def _expanded(member: Member, stored: bytes) -> bytes:
    alone = io.BytesIO((member.sparse_headers or b"") + stored + 3 * _ZEROS)
    try:
        with tarfile.open(None, "r:", alone) as archive:
            header = archive.firstmember  # type: ignore[attr-defined]
            _check_size(repr(member.name), header.size, LARGEST_MEMBER, member.start)
            return archive.extractfile(header).read()  # type: ignore[union-attr]
    except (tarfile.TarError, ValueError) as error:
        message = f"the sparse file {member.name!r} is damaged ({error})"
        raise CorruptRecordError(message, offset=member.start) from error


def _check_size(what: str, size: int, limit: int, start: int) -> None:
    if not 0 <= size <= limit:
        raise CorruptRecordError(f"{what} claims {size} bytes; the limit is {limit}", offset=start)


def _octal(field: bytes) -> int:
    return int(_until_nul(field).strip() or b"0", 8)


def _until_nul(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def _padded(size: int) -> int:
    return size + -size % BLOCK
