"""Indexes that last: a file's offsets, kept in a folder for other ranks and later runs.

An index is named by a digest of the file's version and of all that decides its records, so a
stale one is never found. It ends in a checksum, so a damaged one is made again.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import numpy as np

from ...schema.types import Array
from ..runtime.runtime import current_runtime
from ..storage import Draft, File, digest
from .format import SpanFormat
from .records import NO_DATA, Frames

# Raise this when a format changes where it finds its records.
_VERSION = 1
_PLAIN = np.dtype([("offset", "<i8"), ("length", "<u4")])
_WITH_LINES = np.dtype([*_PLAIN.descr, ("line", "<u4")])
_CHECKSUM_BYTES = 32
_POLL_SECONDS = 0.02
# A process that scans more slowly than this is not waited for, since it may be stopped.
_LEAST_PATIENCE_SECONDS = 10
_SLOWEST_BYTES_A_SECOND = 10 << 20


def lasting_frames(folder: str, file: File, format: SpanFormat) -> Iterator[Frames]:
    """`format.offsets(file)`, from the folder if it is there. Otherwise it is put there."""
    scan = format.offsets(file)
    # The start is read even if there is an index, to check a header against other files' headers.
    first = next(scan, None)
    if first is None:
        return
    marks = [
        _VERSION,
        type(format).__name__,
        format.settings(),
        file.is_remote and file.name,
        file.version,
    ]
    name = hashlib.sha256(json.dumps([*marks, digest([file])], default=str).encode()).hexdigest()
    path = os.path.join(folder, f"{name[:32]}.index")
    kind = _PLAIN if first.lines is None else _WITH_LINES
    table, damage = _loaded(path, name, kind), None
    if table is None:
        with ExitStack() as lock:
            _wait_for_turn(path, file, lock)
            if (table := _loaded(path, name, kind)) is None:
                parts = [_table(first, kind)]
                try:
                    parts.extend(_table(frames, kind) for frames in scan)
                except Exception as error:
                    damage = error
                table = np.concatenate(parts)
                if damage is None:
                    _save(path, name, table)
    lines = None if kind is _PLAIN else table["line"]
    yield Frames(NO_DATA, 0, table["offset"], table["length"], lines)
    if damage is not None:
        raise damage


def _table(frames: Frames, kind: np.dtype[np.void]) -> Array:
    table = np.empty(len(frames.starts), kind)
    table["offset"], table["length"] = frames.starts + frames.offset, frames.lengths
    if frames.lines is not None:
        table["line"] = frames.lines
    return table


def _wait_for_turn(path: str, file: File, lock: ExitStack) -> None:
    """Ranks that start together let one of them scan. Without locks, each does so itself."""
    deadline = time.monotonic() + _LEAST_PATIENCE_SECONDS + file.size / _SLOWEST_BYTES_A_SECOND
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        handle = lock.enter_context(open(f"{path}.lock", "ab"))  # noqa: SIM115
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing is not enough, since a forked child may have the descriptor too.
                lock.callback(fcntl.flock, handle, fcntl.LOCK_UN)
                lock.callback(_remove, handle.name)
                return
            if runtime := current_runtime():
                runtime.ensure_open()
            time.sleep(_POLL_SECONDS)


def _loaded(path: str, name: str, kind: np.dtype[np.void]) -> Array | None:
    try:
        content = np.fromfile(path, np.uint8)
    except OSError:
        return None
    table, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:].tobytes()
    return table.view(kind) if checksum == _checksum(name, table) else None


def _save(path: str, name: str, table: Array) -> None:
    _remove(path)
    try:
        with suppress(FileExistsError), Draft(path) as draft:
            draft.write(table.view(np.uint8))
            draft.write(_checksum(name, table.view(np.uint8)))
    except OSError as error:
        folder = os.path.dirname(path)
        warnings.warn(
            f"No index can be kept in {folder!r} ({error.strerror}), so each run scans the files.",
            stacklevel=2,
        )


def _checksum(name: str, table: Array) -> bytes:
    state = hashlib.sha256(name.encode())
    state.update(table.data)
    return state.digest()


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
