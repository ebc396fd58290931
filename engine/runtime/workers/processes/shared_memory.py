"""Files without a name, through which large values pass between processes.

They do not count against the size of /dev/shm, and the kernel frees each with its last descriptor
or mapping, however the processes end. A new page costs several times as much as a copy into an old
one, so a worker uses its files again. The reader says when, in the file's first byte.
"""

from __future__ import annotations

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .....schema.types import Array
from ....kernels.process import HEADER_BYTES, Mapping, Status, mapping_count

# Below this, reading is faster than mapping.
MAPPED_BYTES = 1 << 20
# A process may hold only 65,530 mappings, and a user may keep every batch.
_MOST_MAPPINGS = 8192
_MOST_SEGMENTS = 32
_MOST_UNFIT_BYTES = 32 << 20


def write(pieces: Iterable[bytes | memoryview]) -> int:
    """The descriptor of a new file that holds the pieces."""
    descriptor = _nameless_file()
    try:
        _fill(descriptor, pieces)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def read(descriptor: int, nbytes: int) -> Any:
    """The file's contents, as a writable buffer that outlasts the descriptor."""
    if nbytes < MAPPED_BYTES:
        contents = np.empty(nbytes, np.uint8)
        os.preadv(descriptor, [contents.data], HEADER_BYTES)
        os.pwrite(descriptor, bytes([Status.FREE]), 0)
        return contents
    mapped = np.frombuffer(Mapping(descriptor, nbytes), np.uint8)  # type: ignore[call-overload]
    return mapped if mapping_count() <= _MOST_MAPPINGS else mapped.copy()


class Segments:
    """The files that one worker writes its results to. Each is free again once it has been read.

    Only the thread that made this may use it.
    """

    def __init__(self) -> None:
        self._segments: list[_Segment] = []  # in the order of their last use
        self._owner = threading.get_native_id()
        # Each takes two descriptors, and user code needs most of those.
        self._most = min(_MOST_SEGMENTS, os.sysconf("SC_OPEN_MAX") // 8)

    def allocate(self, nbytes: int) -> Array:
        """Room for a column, which `lend` can then send without a copy."""
        # User code may run a pipeline of its own, on other threads or in a fork.
        if nbytes < MAPPED_BYTES or threading.get_native_id() != self._owner:
            return np.empty(nbytes, np.uint8)
        return self._free_segment(nbytes).as_array()

    def lend(self, pieces: list[bytes | memoryview]) -> int:
        """Like `write`, but the file has been used before, or already holds the pieces."""
        segment = next((s for s in self._segments if len(pieces) == 1 and s.holds(pieces[0])), None)
        if segment is None:
            segment = self._free_segment(sum(map(len, pieces)))
            _fill(segment.descriptor, pieces)
        segment.memory[0] = Status.LENT
        return os.dup(segment.descriptor)

    def _free_segment(self, nbytes: int) -> _Segment:
        segments = self._segments = [s for s in self._segments if s.memory[0] != Status.SPOILED]
        free = [segment for segment in segments if segment.is_free()]
        if fitting := [segment for segment in free if segment.fits(nbytes)]:
            # The one that was used last is the most likely to be in the CPU's cache.
            segments.remove(chosen := min(reversed(fitting), key=lambda segment: segment.size))
        else:
            # Sizes are rounded up, so that blocks of about one size share files.
            chosen = _Segment(1 << (nbytes - 1).bit_length())
            # One that is forgotten while it is lent stays with its reader.
            if sum(s.size for s in free) > _MOST_UNFIT_BYTES or len(segments) >= self._most:
                segments.remove((free or segments)[0])
        segments.append(chosen)
        return chosen


class _Segment:
    def __init__(self, size: int) -> None:
        self.size, self.descriptor = size, _nameless_file()
        weakref.finalize(self, os.close, self.descriptor)
        os.ftruncate(self.descriptor, HEADER_BYTES + size)
        self.memory = mmap.mmap(self.descriptor, 0)
        self._array: Callable[[], Array | None] = lambda: None

    def is_free(self) -> bool:
        return self.memory[0] == Status.FREE and self._array() is None

    def fits(self, nbytes: int) -> bool:
        """It may not be far larger, since a reader keeps all of it."""
        return nbytes <= self.size <= 4 * nbytes

    def as_array(self) -> Array:
        array = np.frombuffer(self.memory, np.uint8, offset=HEADER_BYTES)
        self._array = weakref.ref(array)
        return array

    def holds(self, piece: bytes | memoryview) -> bool:
        """Whether `piece` is the start of the contents, and can be lent as it is."""
        array = self._array()
        return (
            array is not None
            and self.memory[0] == Status.FREE
            and array.ctypes.data == np.frombuffer(piece, np.uint8).ctypes.data
            and self.fits(len(piece))
        )


def _fill(descriptor: int, pieces: Iterable[bytes | memoryview]) -> None:
    with open(descriptor, "wb", closefd=False) as file:
        file.seek(HEADER_BYTES)
        file.writelines(pieces)


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("feedline")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
