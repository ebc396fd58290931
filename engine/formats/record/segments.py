"""One group of one chunk, as pages that can be found, checked and read one by one."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....schema import offsets
from ....schema.ragged import Ragged
from ....schema.types import Array
from ...files import File, read_spans
from ...kernels import pages
from ...kernels.crc32c import crc32c
from .footer import CODECS, Segment
from .layout import CHECKSUM_BYTES, LENGTH, Group
from .streams import Unpacked

# Reading and checking this much costs about as much as the system call that fetches it.
_PAGE_BYTES = 1 << 11
# All of deflate's window: larger pages would hardly compress better.
_COMPRESSED_PAGE_BYTES = 1 << 15
_WORTHWHILE_RATIO = 0.9

_PAGE_ROWS = Segment._fields.index("page_rows")
_ENTRY_PAIR_BYTES = 2 * LENGTH.itemsize
# Files, offsets and lengths, as `read_spans` takes them.
_Spans: TypeAlias = "tuple[Array, Array, Array]"


class Selection(NamedTuple):
    """Row `rows[i]` of chunk `chunks[i]`, for each `i`. A chunk's rows are together, and rise.

    Chunk `c` has `chunk_rows[c]` rows, and lies in `files[which[c]]`.
    """

    files: Sequence[File]
    which: Array
    chunk_rows: Array
    chunks: Array
    rows: Array


class Want(NamedTuple):
    """A group, its `Segment` in each chunk as a row of an array, and which streams to unpack."""

    group: Group
    segments: Array
    streams: Sequence[bool]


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


def read(selection: Selection, wants: Sequence[Want]) -> list[Found]:
    """Read the pages that hold the rows. All groups go together, which remote files need.

    Raises `ValueError` for a page that matches its checksum and yet is malformed.
    """
    needed = [_Pages(selection, want) for want in wants]
    if listed := [item for item in needed if len(item.listed)]:
        data, starts = _fetch(selection.files, [item.table_spans() for item in listed])
        for item, at in zip(listed, starts, strict=True):
            item.look_up(data[at[0] : at[-1] + _ENTRY_PAIR_BYTES])
    data, starts = _fetch(selection.files, [item.spans() for item in needed])
    return [item.unpack(data, at) for item, at in zip(needed, starts, strict=True)]


class _Pages:
    """The pages of one group that a selection needs. Arrays have an entry for each, but `_rows`."""

    def __init__(self, selection: Selection, want: Want) -> None:
        _, which, chunk_rows, chunks, rows = selection
        self._group, segments, self._streams = want
        numbers, self._rows = np.divmod(rows, segments[:, _PAGE_ROWS][chunks])
        is_first = np.ones(len(rows), np.bool_)
        is_first[1:] = (numbers[1:] != numbers[:-1]) | (chunks[1:] != chunks[:-1])
        firsts = np.flatnonzero(is_first)
        self._numbers, self._chunks = numbers[firsts], chunks[firsts]
        self._which, self._picked = which[self._chunks], np.diff(firsts, append=len(rows))
        self._segment: Any = Segment(*segments[self._chunks].T)
        segment = self._segment
        before = self._numbers * segment.page_rows
        self._held = np.minimum(segment.page_rows, chunk_rows[self._chunks] - before)
        # These two hold for pages that are not `listed` in a table.
        self._starts = before * self._group.least_row_bytes + self._numbers * CHECKSUM_BYTES
        self._sizes = self._held * self._group.least_row_bytes + CHECKSUM_BYTES
        self.listed = np.flatnonzero((segment.codec > 0) | (not self._group.is_fixed))

    def table_spans(self) -> _Spans:
        entries = (self._segment.offset + self._numbers * LENGTH.itemsize)[self.listed]
        return self._which[self.listed], entries, np.full(len(entries), _ENTRY_PAIR_BYTES)

    def look_up(self, entries: Array) -> None:
        """Take the places of listed pages from their tables. An impossible page gets size 0."""
        starts, stops = entries.view(LENGTH).astype(np.int64).reshape(-1, 2).T
        limits, chunks = self._segment.size[self.listed], self._chunks[self.listed]
        is_possible = (starts <= stops) & (stops <= limits)
        sizes = (stops - starts) * is_possible
        # A table that zigzags could have the same bytes read over and over.
        sizes[np.bincount(chunks, sizes)[chunks] > 3 * limits] = 0
        self._starts[self.listed], self._sizes[self.listed] = starts * is_possible, sizes

    def spans(self) -> _Spans:
        return self._which, self._segment.offset + self._starts, self._sizes

    def unpack(self, data: Array, at: Array) -> Found:
        group, segment, picked, rows = self._group, self._segment, self._picked, self._rows
        intact = pages.intact(data, at, self._sizes, segment.offset + self._numbers)
        sound = intact.repeat(picked)
        damaged_at = (segment.offset + self._starts)[~intact].repeat(picked[~intact])
        ends = offsets.from_lengths(picked * intact)
        table = np.stack([at, self._sizes - CHECKSUM_BYTES, self._held, ends[:-1], ends[1:]], 1)
        if len(damaged_at):
            table, rows = table[intact], rows[sound]
        if (codecs := segment.codec[intact]).any():
            most = self._held * group.least_row_bytes if group.is_fixed else segment.plain_size
            data = _inflated(data, table, codecs, most[intact])
        return Found(
            pages.unpack(data, table, rows, group.widths, self._streams), sound, damaged_at
        )


def _fetch(files: Sequence[File], lists: Sequence[_Spans]) -> tuple[Array, list[Array]]:
    """The bytes of all spans, and for each list where its spans start in them."""
    data, starts = read_spans(files, *map(np.concatenate, zip(*lists, strict=True)))
    return data, np.split(starts, np.cumsum([len(which) for which, _, _ in lists[:-1]], dtype=int))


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
