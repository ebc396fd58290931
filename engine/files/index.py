"""Where the rows of indexed files lie. Files are scanned only as far as someone has asked."""

from __future__ import annotations

import copy
import mmap
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...schema.errors import CorruptRecordError, PipelineError, SchemaError
from ...schema.types import Array
from ..storage import File
from .errors import reading
from .format import Format, Part, Pick, SpanFormat
from .lasting import lasting_frames
from .locks import Locking
from .recent import RecentFrames
from .requests import Picks, Request, Spans


class Extent(NamedTuple):
    """Consecutive records of one file. `slot` is where the index keeps what it knows of them."""

    file: int
    first: int
    rows: int
    slot: int


class Located(NamedTuple):
    """For each position: the fields of the extent that it lies in, and its row there."""

    positions: Array
    files: Array
    firsts: Array
    slots: Array
    rows: Array


@dataclass
class _Scan:
    extents: list[Extent] = field(default_factory=list)
    rest: Iterator[Extent] | None = None
    done: bool = False
    damage: PipelineError | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def rows(self) -> int:
        return self.extents[-1].first + self.extents[-1].rows if self.extents else 0


class Index(Locking, ABC):
    """Any thread may use it, and iterators share it."""

    def __init__(self, stage: str, files: Sequence[File]) -> None:
        self._stage = stage
        self._files = files
        self._scans = [_Scan() for _ in files]
        super().__init__()

    @abstractmethod
    def request(self, located: Located) -> Request:
        """What a worker needs to read these rows."""

    @abstractmethod
    def _scan(self, number: int, known: int) -> Iterator[Extent]:
        """The extents of a file, after its first `known` rows."""

    def extent(self, number: int, ordinal: int) -> Extent | None:
        """One of a file's extents, or None after the last."""
        scan = self._scans[number]
        while len(scan.extents) <= ordinal and not scan.done:
            self._advance(number, scan)
        return scan.extents[ordinal] if ordinal < len(scan.extents) else None

    def count(self, number: int, limit: int) -> int:
        """A file's rows, or `limit` if it has more."""
        scan = self._scans[number]
        while scan.rows < limit and not scan.done:
            self._advance(number, scan)
        return min(scan.rows, limit)

    def is_scanned(self, number: int) -> bool:
        return self._scans[number].done or self._scans[number].damage is not None

    def _renew_locks(self) -> None:
        super()._renew_locks()
        for scan in self._scans:
            # A scan that was under way may hold locks and connections of its own.
            scan.lock, scan.rest = threading.Lock(), None

    def _advance(self, number: int, scan: _Scan) -> None:
        known = scan.rows
        with scan.lock:
            if scan.done or scan.rows > known:
                return
            if scan.damage:
                raise copy.copy(scan.damage) from scan.damage.__cause__
            # A generator that has raised would seem to have ended, so it is kept only on success.
            rest, scan.rest = scan.rest or self._scan(number, known), None
            try:
                with reading(self._stage, self._files[number], known):
                    extent = next(rest, None)
            except (CorruptRecordError, SchemaError) as damage:
                scan.damage = copy.copy(damage)
                raise
            if extent is None:
                scan.done = True
            else:
                scan.extents.append(extent)
                scan.rest = rest


class SpanIndex(Index):
    """It takes 12 bytes a record, and 4 more for a line number. A `folder` keeps it for later.

    All files share the arrays, so that a take costs the same from thousands of files as from one.
    """

    def __init__(
        self, stage: str, files: Sequence[File], format: SpanFormat, folder: str | None
    ) -> None:
        super().__init__(stage, files)
        self._format, self._folder = format, folder
        self._slots = 0
        self._offsets = np.empty(0, np.int64)
        self._lengths = self._lines = np.empty(0, np.uint32)

    def request(self, located: Located) -> Request:
        _, files, firsts, slots, rows = located
        offsets, lengths = self._offsets[slots + rows], self._lengths[slots + rows]
        lines = self._lines[slots + rows] if len(self._lines) else None
        used = np.bincount(files) > 0
        touched = [self._files[number] for number in np.flatnonzero(used).tolist()]
        spans = Spans(touched, (used.cumsum() - 1)[files], firsts + rows, offsets, lengths, lines)
        recent = RecentFrames.of_running_iterator() if touched[0].is_remote else None
        return (recent and recent.records(self, slots, spans)) or spans

    def _scan(self, number: int, known: int) -> Iterator[Extent]:
        first, file = 0, self._files[number]
        # Without a version, nothing could show that a lasting index is stale.
        if self._folder is None or file.version is None:
            scan = self._format.offsets(file)
        else:
            scan = lasting_frames(self._folder, file, self._format)
        for frames in scan:
            _, offset, starts, lengths, lines = frames
            skip = max(known - first, 0)
            if skip < len(starts):
                with self._lock:
                    slot = self._slots
                    self._offsets = _stored(self._offsets, slot, starts[skip:] + offset)
                    self._lengths = _stored(self._lengths, slot, lengths[skip:])
                    if lines is not None:
                        self._lines = _stored(self._lines, slot, lines[skip:])
                    self._slots += len(starts) - skip
                is_download = file.is_remote and len(frames.data)
                if is_download and (recent := RecentFrames.of_running_iterator()):
                    recent.keep(self, slot, frames)
                yield Extent(number, first + skip, len(starts) - skip, slot)
            first += len(starts)


class ChunkIndex(Index):
    """Each extent is one chunk."""

    def __init__(self, stage: str, files: Sequence[File], format: Format) -> None:
        super().__init__(stage, files)
        self._format = format
        self._chunks: list[Part] = []

    def request(self, located: Located) -> Picks:
        positions, files, firsts, slots, rows = located
        unique, order = np.arange(len(positions)), None
        if (positions[1:] <= positions[:-1]).any():
            _, unique, order = np.unique(positions, return_index=True, return_inverse=True)
        # A shard that wraps round can hold both ends of one chunk, which then lie apart.
        starts = np.flatnonzero(np.diff((positions - rows)[unique], prepend=-(2**62)))
        heads, bounds, rows = unique[starts], [*starts.tolist(), len(unique)], rows[unique]
        picks = []
        for number, first, slot, start, stop in zip(
            *(values[heads].tolist() for values in (files, firsts, slots)),
            bounds[:-1],
            bounds[1:],
            strict=True,
        ):
            chunk = self._chunks[slot]
            some = None if stop - start == chunk.rows else rows[start:stop]
            picks.append(Pick(self._files[number], chunk, first, some))
        return Picks(picks, order)

    def row_bytes(self, extent: Extent) -> int:
        """The rough size of one of the extent's rows."""
        return (self._chunks[extent.slot].nbytes or 0) // extent.rows

    def _scan(self, number: int, known: int) -> Iterator[Extent]:
        first = 0
        for chunk in self._format.parts(self._files[number]):
            if chunk.rows and first >= known:
                with self._lock:
                    self._chunks.append(chunk)
                    slot = len(self._chunks) - 1
                yield Extent(number, first, chunk.rows, slot)
            first += chunk.rows or 0


def _stored(table: Array, at: int, values: Array) -> Array:
    """The table, or a larger copy of it, with `values` from `at` on."""
    stop = at + len(values)
    if stop > len(table):
        # Unlike the heap, a mapping takes no memory until it is written, and gives all of it back.
        room = mmap.mmap(-1, 2 * stop * table.itemsize, mmap.MAP_PRIVATE)
        table, old = np.frombuffer(room, table.dtype), table
        table[:at] = old[:at]
    table[at:stop] = values
    return table
