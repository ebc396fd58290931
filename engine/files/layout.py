"""Turns the positions of one pass into places in the index."""

from __future__ import annotations

from array import array
from collections.abc import Sequence

import numpy as np

from ...schema.types import Array
from ..operators.base import ENDLESS
from .catalog import Catalog
from .index import Located
from .locks import Locking
from .requests import Request
from .segments import Segment

# Remote files this small are indexed together, since one at a time is all waiting.
_FILES_AHEAD = 16
_BYTES_AHEAD = 1 << 24


class PassLayout(Locking):
    """The extents of some segments, end to end. It grows as far as `reach` is asked to go."""

    def __init__(self, catalog: Catalog, segments: Sequence[Segment]) -> None:
        assert catalog.index is not None
        self._catalog, self._index, self._segments = catalog, catalog.index, segments
        super().__init__()
        self._clear()

    def reach(self, limit: int, threads: int) -> int:
        with self._lock:
            if self._is_torn:
                self._clear()
            if limit >= ENDLESS and self._segment < len(self._segments):
                whole = [segment.file for segment in self._segments if segment.stop == ENDLESS]
                self._catalog.prepare(whole, threads)
            while self._rows < limit and self._segment < len(self._segments):
                self._grow()
            return min(self._rows, limit)

    def bounds(self) -> Array:
        """0, and the position at which each extent ends."""
        with self._lock:
            return np.array([0, *self._ends], np.int64)

    def request(self, positions: Array) -> Request:
        with self._lock:
            extents = np.frombuffer(self._ends, np.int64).searchsorted(positions, "right")
            found = np.frombuffer(self._table, np.int64).reshape(-1, 4).take(extents, axis=0)
        files, firsts, slots, origins = found.T
        return self._index.request(Located(positions, files, firsts, slots, positions - origins))

    def _clear(self) -> None:
        self._rows = self._segment = self._extent = 0
        self._ends = array("q")
        # For each extent: its file, first record and slot, and the position of its row 0.
        self._table = array("q")
        # Whether Ctrl-C or a fork may have come between the updates of these fields.
        self._is_torn = False

    def _grow(self) -> None:
        number, start, stop, *_ = self._segments[self._segment]
        if self._segment and not self._extent and not self._index.is_scanned(number):
            self._prepare_small_remote_files()
        extent = self._index.extent(number, self._extent)
        self._is_torn = True
        self._extent += 1
        if extent is not None:
            skip, end = max(start - extent.first, 0), min(stop - extent.first, extent.rows)
            if skip < end:
                self._table.extend((number, extent.first, extent.slot, self._rows - skip))
                self._rows += end - skip
                self._ends.append(self._rows)
        if extent is None or extent.first + extent.rows >= stop:
            self._segment, self._extent = self._segment + 1, 0
        self._is_torn = False

    def _prepare_small_remote_files(self) -> None:
        numbers, size = [], 0
        for segment in self._segments[self._segment : self._segment + _FILES_AHEAD]:
            file = self._catalog.files[segment.file]
            size += file.size
            if file.is_remote and size <= _BYTES_AHEAD:
                numbers.append(segment.file)
        self._catalog.prepare(numbers, 1)
