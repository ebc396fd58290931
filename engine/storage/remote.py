"""Objects behind fsspec URLs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from glob import has_magic
from typing import BinaryIO, ClassVar, NamedTuple

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from . import urls
from .client import Client, Details, HubClient, Reply, Stamp, stamp_of
from .file import HEAD_BYTES, File, Options, stream_of
from .parallel import REQUESTS_AT_ONCE, for_each
from .stream import REQUEST_BYTES, RemoteStream

# Fetching a gap of this size costs less than one more request.
_GAP_BYTES = 1 << 17


@dataclass(frozen=True, slots=True)
class RemoteFile(File):
    """`by_glob` says that it was found by listing the client's own path, which is a pattern."""

    client: Client = field(repr=False, compare=False)
    path: str = field(repr=False)
    url: str = field(repr=False)
    by_glob: bool = False
    is_remote: ClassVar[bool] = True

    @classmethod
    def gather(cls, files: Sequence[File], spans: Array, out: Array) -> None:
        def serve(request: _Request) -> bool:
            data, is_confirmed = request.file.request(request.start, request.stop)
            source, target = memoryview(data), out.data
            for _, offset, length, start in request.spans:
                offset -= request.start
                target[start : start + length] = source[offset : offset + length]
            # A span that is a whole object cannot be part of one version and part of another.
            return is_confirmed or request.spans[0][2] == request.file.size

        requests = _coalesced(files, spans)
        sure = for_each(serve, requests, REQUESTS_AT_ONCE)
        unsure = {
            id(r.file): r.file for r, is_sure in zip(requests, sure, strict=True) if not is_sure
        }
        for_each(RemoteFile.confirm, unsure.values(), REQUESTS_AT_ONCE)

    @classmethod
    def all_current(cls, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        """One page of a listing answers for a thousand objects."""
        listings = {}
        for client, file in {file.client: file for file in files if file.by_glob}.items():
            with urls.failures_named(file.url, "listed"):
                listings[client] = client.glob(client.path)

        def current(file: RemoteFile) -> RemoteFile:
            details = listings.get(file.client, {}).get(file.path)
            if details is None or details["size"] is None:
                return file.current()
            return replace(file, **stamp_of(details)._asdict())

        return for_each(current, files, REQUESTS_AT_ONCE)

    def fetch(self, offset: int, length: int) -> bytes:
        data, is_confirmed = self.request(offset, offset + length)
        if length < self.size and not is_confirmed:
            self.confirm()
        return data

    def head(self) -> bytes:
        return self.request(0, min(self.size, HEAD_BYTES)).data if self.size else b""

    def current(self) -> RemoteFile:
        with urls.failures_named(self.url, "read"):
            return replace(self, **stamp_of(self.client.details(self.path))._asdict())

    def open(self) -> BinaryIO:
        return stream_of(self.size, RemoteStream(self).fill, 1 << 13)

    def request(self, start: int, stop: int) -> Reply:
        with urls.failures_named(self.url, "read"):
            reply = self.client.read(self.path, Stamp(self.size, self.version), start, stop)
        if (length := len(reply.data)) != stop - start:
            self.confirm()
            message = f"the server sent {length} bytes when asked for a range of {stop - start}"
            raise PipelineError(message, path=self.name)
        return reply

    def confirm(self) -> None:
        """Raise if the object was replaced, which a ranged read may not reveal by itself."""
        if self.current() != self:
            raise self.changed()


def client_for(url: str, options: Options) -> Client:
    if url.startswith(("http://", "https://")):
        from .http import HttpClient  # It brings in asyncio, and start-up time counts.

        return HttpClient(url, options)
    return (HubClient if url.startswith("hf://") else Client)(url, options)


def matches(pattern: str, options: Options) -> list[File] | None:
    """The objects that a URL or glob names, or None if it names a folder."""
    client = client_for(pattern, options)
    path = client.path
    with urls.failures_named(pattern, "listed"):
        if has_magic(urls.public(path)) and (found := client.glob(path)):
            names = [n for n in found if found[n]["type"] == "file" and not _is_hidden(n, path)]
            threads = REQUESTS_AT_ONCE if any(found[n]["size"] is None for n in names) else 1
            return for_each(
                lambda name: _described(client, name, found[name], True), names, threads
            )
        try:
            details = client.details(path)
        except FileNotFoundError:
            return []
        return [_described(client, path, details)] if details["type"] == "file" else None


def entries(folder: str, options: Options) -> dict[str, File | None] | None:
    """All below a folder by relative path, with None for folders; None if it is not a folder."""
    client = client_for(folder, options)
    prefix = client.path.rstrip("/") + "/"
    found: dict[str, File | None] = {}
    with urls.failures_named(folder, "listed"):
        for name, details in client.below(client.path).items():
            relative = name[len(prefix) :].rstrip("/")
            if name.startswith(prefix) and relative and "/." not in f"/{relative}":
                is_file = details["type"] == "file" and not name.endswith("/")
                found[relative] = _described(client, name, details) if is_file else None
        return found if found or client.details(client.path)["type"] == "directory" else None


def _described(client: Client, path: str, details: Details, by_glob: bool = False) -> File:
    url = client.system.unstrip_protocol(path)
    size, version = stamp_of(client.details(path) if details["size"] is None else details)
    if size is None:
        raise PipelineError("the server does not tell the size", path=urls.public(url))
    return RemoteFile(urls.public(url), size, version, client, path, url, by_glob)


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
            if members and (offset > stop + _GAP_BYTES or offset + length > start + REQUEST_BYTES):
                requests.append(_Request(file, start, stop, members))
                start, stop, members = offset, 0, []
            stop = max(stop, offset + length)
            members.append(span)
        requests.append(_Request(file, start, stop, members))
    return requests
