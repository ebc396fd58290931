"""One version of one file, wherever it is stored."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar, Self, TypeAlias, cast

import numpy as np

from ...schema import offsets as offset_math
from ...schema.errors import CorruptRecordError, PipelineError
from ...schema.types import Array

Options: TypeAlias = "Mapping[str, Any] | None"

HEAD_BYTES = 64


@dataclass(frozen=True, slots=True)
class File(ABC):
    """It holds no descriptor. Reads give exactly the bytes asked for, of this version, or raise.

    `name` is for messages, and has no credentials. `version` changes when the file is written.
    """

    name: str
    size: int
    version: Any
    is_remote: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def gather(cls, files: Sequence[Self], spans: Array, out: Array) -> None:
        """Fill `out` from rows of (file, offset, length, start in `out`), sorted and not empty."""

    @abstractmethod
    def fetch(self, offset: int, length: int) -> bytes:
        """`read`, of a range that is known to lie within the file and not to be empty."""

    @abstractmethod
    def current(self) -> Self:
        """The version that is stored now."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """A buffered, seekable stream, which needs no closing."""

    @classmethod
    def all_current(cls, files: Sequence[Self]) -> list[Self]:
        """`current` of each."""
        return [file.current() for file in files]

    def read(self, offset: int, length: int) -> bytes:
        if offset < 0 or length < 0 or offset + length > self.size:
            raise self.outside(offset, length)
        return self.fetch(int(offset), int(length)) if length else b""

    def head(self) -> bytes:
        """Enough bytes to tell the format."""
        return self.read(0, min(self.size, HEAD_BYTES))

    def outside(self, offset: int, length: int) -> PipelineError:
        message = f"{length} bytes are needed here, but the file ends at byte {self.size}"
        return CorruptRecordError(message, path=self.name, offset=int(offset))

    def changed(self) -> PipelineError:
        message = "the file changed while it was being read; a new iterator reads it afresh"
        return PipelineError(message, path=self.name)


def read_spans(
    files: Sequence[File], which: Array, offsets: Array, lengths: Array
) -> tuple[Array, Array]:
    """Spans of `files[which]`, packed in the order given, and where each starts.

    Neighbours are read together.
    """
    spans = np.empty((len(which), 4), np.int64)
    spans[:, 0], spans[:, 1], spans[:, 2] = which, offsets, lengths
    which, offsets, lengths = spans[:, 0], spans[:, 1], spans[:, 2]
    sizes = np.array([file.size for file in files], np.int64)
    outside = (offsets < 0) | (lengths < 0) | (offsets > sizes[which] - lengths)
    if outside.any():
        number, offset, length, _ = spans[outside.argmax()].tolist()
        raise files[number].outside(offset, length)
    bounds = offset_math.from_lengths(lengths)
    spans[:, 3] = bounds[:-1]
    data = np.empty(bounds[-1], np.uint8)
    spans = spans.take(np.argsort(offset_math.from_lengths(sizes + 1)[which] + offsets), axis=0)
    kinds = dict.fromkeys(type(file) for file in files)
    for kind in kinds:
        wanted = spans[:, 2] > 0
        if len(kinds) > 1:
            wanted &= np.array([type(file) is kind for file in files])[spans[:, 0]]
        if wanted.any():
            kind.gather(files, spans if wanted.all() else spans[wanted], data)
    return data, bounds[:-1]


def stream_of(size: int, fill: Callable[[int, memoryview], int], buffer_size: int) -> BinaryIO:
    """A stream whose bytes come from `fill(position, target)`, which says how many it gave."""
    return cast(BinaryIO, io.BufferedReader(_Cursor(size, fill), buffer_size))


class _Cursor(io.RawIOBase):
    def __init__(self, size: int, fill: Callable[[int, memoryview], int]) -> None:
        self._size = size
        self._fill = fill
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("cannot seek to before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")[: max(self._size - self._position, 0)]
        count = self._fill(self._position, target) if len(target) else 0
        self._position += count
        return count

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(min(self._size, 1 << 23)), b""))
