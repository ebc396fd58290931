"""One group of one chunk, as pages that can be found, checked and read one by one."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ....schema import offsets
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...kernels import pages
from ...kernels.crc32c import crc32c
from ..base import File, read_spans
from .footer import CODECS, Segment
from .layout import CHECKSUM_BYTES, LENGTH, Group
from .streams import Unpacked

# Reading and checking this much costs about as much as the system call that fetches it.
_PAGE_BYTES = 1 << 11
# All of deflate's window: larger pages would hardly compress better.
_COMPRESSED_PAGE_BYTES = 1 << 15
_WORTHWHILE_RATIO = 0.9


class Selection(NamedTuple):
    """Row `rows[i]` of chunk `chunks[i]`, for each `i`. A chunk's rows are together, and rise.

    Chunk `c` has `chunk_rows[c]` rows, and lies in `files[which[c]]`.
    """

    files: Sequence[File]
    which: Array
    chunk_rows: Array
    chunks: Array
    rows: Array


class Found(NamedTuple):
    """The streams of the `sound` rows of a selection, and where each other row's page starts."""

    streams: list[Unpacked]
    sound: Array
    damaged_at: Array


def write(
    streams: Sequence[Ragged], group: Group, offset: int, compression: str | None
) -> tuple[Segment, bytes]:
    """The segment that starts at `offset`. It stays plain if compression gains too little."""
    rows = len(streams[0])
    parts = [(stream.values, stream.offsets) for stream in streams]
    lengths = rows * LENGTH.itemsize * sum(width < 0 for width in group.widths)
    plain_size = sum(len(values) for values, _ in parts) + lengths
    page_bytes = _COMPRESSED_PAGE_BYTES if compression else _PAGE_BYTES
    page_rows = min(max(page_bytes * rows // max(plain_size, 1), 1), rows)
    packed, bounds = pages.pack(parts, group.widths, rows, page_rows)
    bodies: list[bytes | memoryview] = [packed.data[a:b] for a, b in pairwise(bounds)]
    if compression:
        bodies = [
            len(body).to_bytes(LENGTH.itemsize, "little") + zlib.compress(body) for body in bodies
        ]
        if sum(map(len, bodies)) > plain_size * _WORTHWHILE_RATIO:
            return write(streams, group, offset, None)

    pieces: list[bytes | memoryview] = []
    if compression or not group.is_fixed:
        table = offsets.from_lengths([len(body) + CHECKSUM_BYTES for body in bodies])
        pieces.append((table + len(table) * LENGTH.itemsize).astype(LENGTH).tobytes())
    for address, body in enumerate(bodies, offset):
        checksum = crc32c(body, crc32c(address.to_bytes(8, "little")))
        pieces += body, checksum.to_bytes(CHECKSUM_BYTES, "little")
    content = b"".join(pieces)
    return Segment(offset, len(content), plain_size, page_rows, CODECS.index(compression)), content


def read(selection: Selection, segments: Array, group: Group, wanted: Sequence[bool]) -> Found:
    """Read the pages that hold the rows, given each chunk's segment of the group.

    Raises `ValueError` for a page that matches its checksum and yet is malformed.
    """
    files, which, chunk_rows, chunks, rows = selection
    numbers, rows = np.divmod(rows, segments[:, Segment._fields.index("page_rows")][chunks])
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (numbers[1:] != numbers[:-1]) | (chunks[1:] != chunks[:-1])
    firsts = np.flatnonzero(is_first)

    # From here on, the arrays have an entry for each page.
    picked, numbers, chunks = np.diff(firsts, append=len(rows)), numbers[firsts], chunks[firsts]
    offset, size, plain_size, page_rows, codec = segments[chunks].T
    held = np.minimum(page_rows, chunk_rows[chunks] - numbers * page_rows)
    starts = numbers * (page_rows * group.least_row_bytes + CHECKSUM_BYTES)
    sizes = held * group.least_row_bytes + CHECKSUM_BYTES
    listed = np.flatnonzero((codec > 0) | (not group.is_fixed))
    if len(listed):
        entries = (offset + numbers * LENGTH.itemsize)[listed]
        found = _look_up(files, which[chunks[listed]], entries, size[listed], chunks[listed])
        starts[listed], sizes[listed] = found
    data, at = read_spans(files, which[chunks], offset + starts, sizes)

    intact = pages.intact(data, at, sizes, offset + numbers)
    sound, damaged_at = intact.repeat(picked), (offset + starts)[~intact].repeat(picked[~intact])
    ends = offsets.from_lengths(picked * intact)
    table = np.stack([at, sizes - CHECKSUM_BYTES, held, ends[:-1], ends[1:]], axis=1)
    if len(damaged_at):
        table, rows = table[intact], rows[sound]
    if codec[intact].any():
        most = held * group.least_row_bytes if group.is_fixed else plain_size
        data = _inflated(data, table, codec[intact], most[intact])
    return Found(pages.unpack(data, table, rows, group.widths, wanted), sound, damaged_at)


def _look_up(
    files: Sequence[File], which: Array, entries: Array, limits: Array, chunks: Array
) -> tuple[Array, Array]:
    """Where pages start, and their sizes, from the page tables. An impossible page gets size 0."""
    data, _ = read_spans(files, which, entries, np.full(len(entries), 2 * LENGTH.itemsize))
    starts, stops = data.view(LENGTH).astype(np.int64).reshape(-1, 2).T
    is_possible = (starts <= stops) & (stops <= limits)
    starts, sizes = starts * is_possible, (stops - starts) * is_possible
    # A table that zigzags could have the same bytes read over and over.
    sizes[np.bincount(chunks, sizes)[chunks] > 3 * limits] = 0
    return starts, sizes


def _inflated(data: Array, table: Array, codecs: Array, limits: Array) -> Array:
    """The plain bodies of pages, to which `table` is made to point."""
    bodies: list[bytes | memoryview] = []
    for (start, size), codec, limit in zip(
        table[:, :2].tolist(), codecs.tolist(), limits.tolist(), strict=True
    ):
        body = data.data[start : start + size]
        bodies.append(_inflate(body, limit) if codec else body)
    table[:, 1] = list(map(len, bodies))
    table[:, 0] = offsets.from_lengths(table[:, 1])[:-1]
    return np.frombuffer(b"".join(bodies), np.uint8)


def _inflate(body: memoryview, limit: int) -> bytes:
    size, stream = int.from_bytes(body[: LENGTH.itemsize], "little"), zlib.decompressobj()
    if size > limit:
        raise ValueError(f"a page claims {size} bytes, where at most {limit} can be")
    try:
        # The result grows as bytes come out, so a false size allocates nothing.
        plain = stream.decompress(body[LENGTH.itemsize :], size + 1)
    except zlib.error as error:
        raise ValueError(f"a page cannot be decompressed: {error}") from None
    if len(plain) != size or not stream.eof or stream.unused_data:
        raise ValueError(f"a page does not decompress to the {size} bytes that it claims")
    return plain
