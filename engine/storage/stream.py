"""Reads a remote file as a stream, a request ahead of its reader."""

from __future__ import annotations

from functools import partial

from ..runtime.workers.future import Future
from .file import File
from .parallel import running_fetcher

_FIRST_REQUEST_BYTES = 1 << 18
REQUEST_BYTES = 1 << 23
# Each stream holds two requests, and together they may take a quarter of the memory budget.
_BUDGET_SHARE = 8


class RemoteStream:
    """Requests grow while reading is sequential. For an iterator, the next one starts early."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._start, self._data = 0, b""
        self._next: Future[bytes] | None = None
        self._held = 0
        self._fetcher = None
        if fetcher := running_fetcher():
            self._fetcher = fetcher
            fetcher.streams.add(self)

    def fill(self, position: int, target: memoryview) -> int:
        if not 0 <= position - self._start < len(self._data):
            self._load(position, len(target))
        piece = memoryview(self._data)[position - self._start :][: len(target)]
        target[: len(piece)] = piece
        return len(piece)

    def __del__(self) -> None:
        if self._next:
            self._next.cancel()
        self._hold(0)

    def _load(self, position: int, wanted: int) -> None:
        is_sequential = bool(self._data) and position == self._start + len(self._data)
        length = self._next_length() if is_sequential else _FIRST_REQUEST_BYTES
        ahead, self._next = self._next, None
        if ahead and not ahead.cancel() and is_sequential:
            data = ahead.result()
        else:
            data = _fetch(self._file, position, max(wanted, length))
        self._start, self._data, position = position, data, position + len(data)
        coming = min(self._next_length(), self._file.size - position) if is_sequential else 0
        if self._fetcher and coming:
            self._next = self._fetcher.start(partial(_fetch, self._file, position, coming))
        self._hold(len(data) + coming)

    def _next_length(self) -> int:
        most = REQUEST_BYTES
        if self._fetcher and (runtime := self._fetcher.runtime):
            share = runtime.settings.memory_budget // (_BUDGET_SHARE * len(self._fetcher.streams))
            most = min(most, max(share, _FIRST_REQUEST_BYTES))
        return min(2 * len(self._data), most)

    def _hold(self, nbytes: int) -> None:
        if self._fetcher and self._fetcher.runtime:
            self._fetcher.runtime.account(nbytes - self._held)
        self._held = nbytes


def _fetch(file: File, position: int, length: int) -> bytes:
    return file.fetch(position, min(length, file.size - position))
