"""Objects behind fsspec URLs. The client library does the retrying."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from glob import has_magic
from typing import Any, BinaryIO, ClassVar, NamedTuple

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from ..runtime.workers.future import Future
from . import urls
from .file import HEAD_BYTES, File, Options, stream_of
from .parallel import REQUESTS_AT_ONCE, for_each

# Fetching a gap of this size costs less than one more request.
_GAP_BYTES = 1 << 17
_FIRST_REQUEST_BYTES = 1 << 18
_REQUEST_BYTES = 1 << 23
# What each kind of store calls the mark that changes when an object is written.
_VERSION_KEYS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")


@dataclass(frozen=True, slots=True)
class RemoteFile(File):
    """`glob` is the pattern, if any, whose listing found it."""

    system: Any = field(repr=False)
    path: str = field(repr=False)
    url: str = field(repr=False)
    glob: str | None = field(default=None, repr=False)
    is_remote: ClassVar[bool] = True

    @classmethod
    def gather(cls, files: Sequence[File], spans: Array, out: Array) -> None:
        def serve(request: _Request) -> None:
            data = request.file.request(request.start, request.stop)
            source, target = memoryview(data), out.data
            for _, offset, length, start in request.spans:
                offset -= request.start
                target[start : start + length] = source[offset : offset + length]

        requests = _coalesced(files, spans)
        for_each(serve, requests, REQUESTS_AT_ONCE)
        # A span that is a whole object cannot be part of one version and part of another.
        partly_read = {id(r.file): r.file for r in requests if r.spans[0][2] < r.file.size}
        for_each(RemoteFile.confirm, partly_read.values(), REQUESTS_AT_ONCE)

    @classmethod
    def all_current(cls, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        """One page of a listing answers for a thousand objects."""
        listings: dict[tuple[Any, str | None], Any] = {}
        for source, file in {(f.system, f.glob): f for f in files if f.glob}.items():
            with urls.failures_named(file.url, "listed"):
                file.system.invalidate_cache()
                listings[source] = file.system.glob(file.glob, detail=True)

        def current(file: RemoteFile) -> RemoteFile:
            details = listings.get((file.system, file.glob), {}).get(file.path)
            if details is None or details["size"] is None:
                return file.current()
            return replace(file, size=details["size"], version=_version(details))

        return for_each(current, files, REQUESTS_AT_ONCE)

    def fetch(self, offset: int, length: int) -> bytes:
        data = self.request(offset, offset + length)
        if length < self.size:
            self.confirm()
        return data

    def head(self) -> bytes:
        return self.request(0, min(self.size, HEAD_BYTES)) if self.size else b""

    def current(self) -> RemoteFile:
        with urls.failures_named(self.url, "read"):
            self.system.invalidate_cache(self.path)
            details = self.system.info(self.path)
        return replace(self, size=details["size"], version=_version(details))

    def open(self) -> BinaryIO:
        return stream_of(self.size, _ReadAhead(self).fill, 1 << 13)

    def request(self, start: int, stop: int) -> bytes:
        # A byte past the end comes only if the object has grown.
        end = stop + (stop == self.size)
        with urls.failures_named(self.url, "read"):
            data: bytes = self.system.cat_file(self.path, start=start, end=end)
        if len(data) != stop - start:
            self.confirm()
            message = f"the server sent {len(data)} bytes when asked for a range of {stop - start}"
            raise PipelineError(message, path=self.name)
        return data

    def confirm(self) -> None:
        """Raise if the object was replaced, which a ranged read does not reveal by itself."""
        now = self.current()
        if (now.size, now.version) != (self.size, self.version):
            raise self.changed()


def matches(pattern: str, options: Options) -> list[File] | None:
    """The objects that a URL or glob names, or None if it names a folder."""
    system, path = urls.file_system(pattern, options)
    with urls.failures_named(pattern, "listed"):
        system.invalidate_cache()
        found = system.glob(path, detail=True) if has_magic(urls.public(path)) else {}
        if found:
            return [
                replace(_described(system, name, details, pattern), glob=path)
                for name, details in found.items()
                if details["type"] == "file" and not _is_hidden(name, path)
            ]
        try:
            details = system.info(path)
        except FileNotFoundError:
            return []
        return [_described(system, path, details, pattern)] if details["type"] == "file" else None


def entries(folder: str, options: Options) -> dict[str, File | None] | None:
    """All below a folder by relative path, with None for folders; None if it is not a folder."""
    system, root = urls.file_system(folder, options)
    prefix = root.rstrip("/") + "/"
    found: dict[str, File | None] = {}
    with urls.failures_named(folder, "listed"):
        system.invalidate_cache()
        for name, details in system.find(root, withdirs=True, detail=True).items():
            relative = name[len(prefix) :].rstrip("/")
            if name.startswith(prefix) and relative and "/." not in f"/{relative}":
                is_file = details["type"] == "file" and not name.endswith("/")
                found[relative] = _described(system, name, details, folder) if is_file else None
        return found if found or system.info(root)["type"] == "directory" else None


def _described(system: Any, path: str, details: Mapping[str, Any], pattern: str) -> RemoteFile:
    url = system.unstrip_protocol(path)
    if details["size"] is None:
        details = system.info(path)
    if details["size"] is None:
        raise PipelineError("the server does not tell the size", path=urls.public(pattern))
    return RemoteFile(urls.public(url), details["size"], _version(details), system, path, url)


def _version(details: Mapping[str, Any]) -> str | None:
    mark = next((details[key] for key in _VERSION_KEYS if key in details), None)
    # A store may spell it one way in a listing, and another way for a single object.
    if isinstance(mark, datetime | float):
        return f"{mark.timestamp() if isinstance(mark, datetime) else mark:.6f}"
    return None if mark is None else str(mark).strip('"')


def _is_hidden(name: str, pattern: str) -> bool:
    """As in a shell, a wildcard matches no leading dot."""
    return f"/{name}".count("/.") > f"/{pattern}".count("/.")


class _Request(NamedTuple):
    file: RemoteFile
    start: int
    stop: int
    spans: list[list[int]]


def _coalesced(files: Sequence[File], spans: Array) -> list[_Request]:
    requests = []
    for run in np.split(spans, np.flatnonzero(np.diff(spans[:, 0])) + 1):
        file = files[run[0, 0]]
        assert isinstance(file, RemoteFile)
        start, stop, members = int(run[0, 1]), 0, list[list[int]]()
        for span in run.tolist():
            _, offset, length, _ = span
            if members and (offset > stop + _GAP_BYTES or offset + length > start + _REQUEST_BYTES):
                requests.append(_Request(file, start, stop, members))
                start, stop, members = offset, 0, []
            stop = max(stop, offset + length)
            members.append(span)
        requests.append(_Request(file, start, stop, members))
    return requests


class _ReadAhead:
    """Requests grow while reading is sequential, and the next one runs in the background."""

    def __init__(self, file: RemoteFile) -> None:
        self._file = file
        self._start = 0
        self._data = b""
        self._next: Future[bytes] | None = None

    def fill(self, position: int, target: memoryview) -> int:
        if not 0 <= position - self._start < len(self._data):
            self._load(position, len(target))
        piece = memoryview(self._data)[position - self._start :][: len(target)]
        target[: len(piece)] = piece
        return len(piece)

    def _load(self, position: int, wanted: int) -> None:
        sequential = bool(self._data) and position == self._start + len(self._data)
        ahead, self._next = self._next, None
        if sequential and ahead:
            data = ahead.result()
        else:
            data = self._fetch(position, max(wanted, _FIRST_REQUEST_BYTES))
        self._start, self._data = position, data
        if sequential and position + len(data) < self._file.size:
            self._start_next(position + len(data), min(2 * len(data), _REQUEST_BYTES))

    def _fetch(self, position: int, length: int) -> bytes:
        return self._file.fetch(position, min(length, self._file.size - position))

    def _start_next(self, position: int, length: int) -> None:
        ahead = self._next = Future()

        def run() -> None:
            try:
                ahead.set_result(self._fetch(position, length))
            except Exception as error:
                ahead.set_exception(error)

        threading.Thread(target=run, name="feedline-read-ahead", daemon=True).start()
