"""Finding the records in a file: each lies between its length and its checksum."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ....schema.errors import CorruptRecordError
from ....schema.types import Array
from ...files import Frames, compression, step_bytes
from ...files.compression import Compression
from ...files.records import NO_DATA
from ...kernels import framing
from ...storage.local import LocalFile

HEADER_BYTES = 12
CHECKSUM_BYTES = 4

# An index's first step is short so that the first rows come soon.
_FIRST_INDEX_STEP = 1 << 20
_LONGEST_INDEX_STEP = 1 << 24


def compression_of(head: bytes) -> Compression | None:
    """A plain file can begin with any magic number, so its first length's checksum decides."""
    if len(head) >= HEADER_BYTES and framing.scan(head[:HEADER_BYTES])[1] != framing.BAD_LENGTH:
        return None
    if found := compression.compression_of(head):
        return found
    try:
        zlib.decompressobj().decompress(head)
    except zlib.error:
        return None
    return "zlib" if len(head) > 1 else None


def stream_frames(stream: BinaryIO) -> Iterator[Frames]:
    """Memory is taken only for bytes that have come, whatever a length field promises."""
    offset, pending = 0, bytearray()
    while _read_more(pending, stream, offset):
        ends, verdict = framing.scan(pending)
        if len(ends):
            data, pending = np.frombuffer(pending, np.uint8), pending[ends[-1] :]
            yield _frames(data, offset, ends)
            offset += int(ends[-1])
        if verdict and verdict != framing.CUT:
            raise _broken(verdict, offset, bytes(pending[:HEADER_BYTES]))
    if pending:
        raise _broken(framing.CUT, offset, bytes(pending[:HEADER_BYTES]))


def local_frames(file: LocalFile) -> Iterator[Frames]:
    """The frames of a plain file, without their data."""
    offset, step = 0, _FIRST_INDEX_STEP
    while offset < file.size:
        ends, verdict = framing.scan_file(file.path, offset, offset + step, file.size)
        if file.current() != file:
            raise file.changed()
        if len(ends):
            yield _frames(NO_DATA, offset, ends - offset)
            offset, step = int(ends[-1]), min(4 * step, _LONGEST_INDEX_STEP)
        if verdict:
            raise _broken(verdict, offset, file.read(offset, min(HEADER_BYTES, file.size - offset)))


def _read_more(pending: bytearray, stream: BinaryIO, offset: int) -> bool:
    try:
        pending += (piece := stream.read(step_bytes()))
    except CorruptRecordError as error:
        error.offset = offset
        raise
    return bool(piece)


def _frames(data: Array, offset: int, ends: Array) -> Frames:
    starts = np.concatenate([[0], ends[:-1]])
    return Frames(data, offset, starts, ends - starts)


def _broken(verdict: int, offset: int, header: bytes) -> CorruptRecordError:
    length = int.from_bytes(header[:8], "little")
    if verdict == framing.TOO_LARGE:
        message = f"the record claims {length} bytes, and the limit is {framing.LARGEST_RECORD}"
    elif verdict == framing.CUT and len(header) == HEADER_BYTES:
        message = f"the file is cut short, inside a record of {length} bytes"
    elif offset == 0:
        message = f"this is not a TFRecord file, or its start is damaged: it begins with {header!r}"
    elif verdict == framing.CUT:
        message = "the file is cut short, inside a record's header"
    else:
        message = "the record's length is damaged: its checksum does not match"
    return CorruptRecordError(message, offset=offset)
