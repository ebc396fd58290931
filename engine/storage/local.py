"""Files on this machine. They are read, never mapped: a mapped file that shrinks kills us."""

from __future__ import annotations

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from ...schema import offsets as offset_math
from ...schema.errors import PipelineError
from ...schema.types import Array
from ..kernels import reading
from .file import File, stream_of

_BUFFER_BYTES = 1 << 16
_HOST = os.uname().nodename


@dataclass(frozen=True, slots=True)
class LocalFile(File):
    """`path` is absolute, so that it means the same in a worker or after a change of folder.

    `version` has the times of the last write and the last change of status, since images and
    archives give all files one time of writing. A `chmod` changes the second too, so that alone
    fails no read: another inode must have taken the path as well.
    """

    path: bytes
    inode: int = field(compare=False)
    host: str = field(default=_HOST, compare=False)

    @staticmethod
    def at(name: str) -> LocalFile:
        path = os.fsencode(name if os.path.isabs(name) else os.path.join(os.getcwd(), name))
        return _described(name, path, os.stat(name))

    @classmethod
    def gather(cls, files: Sequence[File], spans: Array, out: Array) -> None:
        failure, which = reading.gather(*_paths_and_stamps(files), spans, out)
        _check(files[which], failure)

    def fetch(self, offset: int, length: int) -> bytes:
        data = bytearray(length)
        self._fill(offset, memoryview(data))
        return bytes(data)

    def current(self) -> LocalFile:
        try:
            return _described(self.name, self.path, os.stat(self.path))
        except OSError as error:
            raise _unreadable(self, error) from error

    def open(self) -> BinaryIO:
        return stream_of(self.size, self._fill, _BUFFER_BYTES)

    def tar_members(self, offset: int, largest: int) -> list[tuple[str, int, int, int]]:
        """As `kernels.reading.tar_members`."""
        failure, members = reading.tar_members(self.path, self._stamp(), offset, largest)
        _check(self, failure)
        return members

    def _fill(self, offset: int, target: memoryview) -> int:
        _check(self, reading.fill(self.path, self._stamp(), offset, target))
        return len(target)

    def _stamp(self) -> tuple[int, int, int, int]:
        written, changed = self.version
        # Another machine may well have a copy of its own under this path.
        return self.size, written, changed, self.inode if self.host == _HOST else 0


def read_strings(files: Sequence[File], which: Array, offsets: Array, lengths: Array) -> Array:
    """Spans of the local `files[which]`, each read straight into a `bytes` of its own."""
    spans = np.column_stack([which, offsets, lengths, np.arange(len(which))])
    in_order, strings = spans[np.lexsort([offsets, which])], np.empty(len(spans), object)
    failure, failed = reading.gather_strings(*_paths_and_stamps(files), in_order, strings)
    _check(files[failed], failure)
    return strings


def matches(pattern: str) -> list[File] | None:
    """The files that a path or glob names, or None if it names a folder."""
    pattern = os.path.expanduser(pattern)
    if not os.path.exists(pattern):
        return [LocalFile.at(n) for n in glob.iglob(pattern, recursive=True) if _is_data(n)]
    mode = os.stat(pattern).st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise ValueError(f"{pattern!r} is a pipe or a device, which cannot be read twice.")
    return [LocalFile.at(pattern)] if stat.S_ISREG(mode) else None


def entries(folder: str) -> dict[str, File | None] | None:
    """All below a folder by relative path, with None for folders; None if it is not a folder."""
    folder = os.path.expanduser(folder)
    return dict(_descend(folder, "", ())) if os.path.isdir(folder) else None


def _paths_and_stamps(files: Sequence[File]) -> tuple[Array, Array]:
    paths = [file.path + b"\0" if isinstance(file, LocalFile) else b"" for file in files]
    table = np.empty((len(files), 5), np.int64)
    table[:, 0] = offset_math.from_lengths(list(map(len, paths)))[:-1]
    table[:, 1:] = [f._stamp() if isinstance(f, LocalFile) else (0, 0, 0, 0) for f in files]
    return np.frombuffer(b"".join(paths), np.uint8), table


def _described(name: str, path: bytes, status: os.stat_result) -> LocalFile:
    version = status.st_mtime_ns, status.st_ctime_ns
    return LocalFile(name, status.st_size, version, path, status.st_ino % 2**63)


def _descend(folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, File | None]]:
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as scan:
        visible = [entry for entry in scan if not entry.name.startswith(".")]
    for entry in visible:
        if entry.is_dir():
            yield prefix + entry.name, None
            yield from _descend(entry.path, f"{prefix}{entry.name}/", (*above, real))
        elif entry.is_file() or _is_data(entry.path):
            yield prefix + entry.name, LocalFile.at(entry.path)


def _is_data(name: str) -> bool:
    if not os.path.exists(name):
        # Passing over it would drop a file's rows without a word.
        raise ValueError(f"{name!r} is a link to a file that does not exist.")
    return os.path.isfile(name)


def _check(file: File, failure: int) -> None:
    if failure < 0:
        raise file.changed()
    if failure:
        raise _unreadable(file, OSError(failure, os.strerror(failure)))


def _unreadable(file: File, cause: OSError) -> PipelineError:
    error = PipelineError(f"the file cannot be read: {cause.strerror}", path=file.name)
    error.__cause__ = cause
    return error
