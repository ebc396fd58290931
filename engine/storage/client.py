"""fsspec's file systems, each used only in the ways that it allows."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from . import urls
from .file import Options
from .parallel import Result

Details: TypeAlias = Mapping[str, Any]

# What each kind of store calls the mark that changes when an object is written.
_VERSION_KEYS = (
    *("ETag", "etag", "generation", "blob_id", "mtime", "LastModified"),
    *("last_modified", "Last-Modified", "created"),
)
# Of the systems that are not asynchronous, these share no cursor or connection between calls.
_THREAD_SAFE = frozenset({"file", "memory", "hf", "hdfs", "webhdfs"})
_COMMIT = re.compile(r"@[0-9a-f]{40}/")

# fsspec hands out one instance for equal arguments, so a lock belongs to that, not to a client.
_locks: WeakKeyDictionary[Any, threading.RLock] = WeakKeyDictionary()
os.register_at_fork(after_in_child=_locks.clear)


class Stamp(NamedTuple):
    """What tells one version of an object from another."""

    size: int
    version: str | None

    def end(self, stop: int) -> int:
        """Where a request for bytes up to `stop` ends. One more comes only if the object grew."""
        return stop + (stop == self.size)


class Reply(NamedTuple):
    """`is_confirmed` says that the bytes are known to be of the version that was asked for."""

    data: bytes
    is_confirmed: bool = False


class Client:
    """The file system of a URL. It is made anew in each process, since none survives a fork."""

    def __init__(self, url: str, options: Options) -> None:
        self._url, self._options = url, options
        # A child keeps its parent's: dropping that would close connections that they share.
        self._opened: dict[int, tuple[Any, str]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._url, self._options)

    @property
    def system(self) -> Any:
        return self._open()[0]

    @property
    def path(self) -> str:
        """The URL's own path in the system."""
        return self._open()[1]

    def call(self, action: Callable[[Any], Result]) -> Result:
        """What `action` gives for the system, which other threads leave alone if they must."""
        kind = type(system := self.system)
        names = [kind.protocol] if isinstance(kind.protocol, str) else kind.protocol
        is_safe = kind.async_impl or not _THREAD_SAFE.isdisjoint(names)
        with nullcontext() if is_safe else _locks.setdefault(system, threading.RLock()):
            return action(system)

    def glob(self, pattern: str) -> Mapping[str, Details]:
        return self._afresh(None, lambda system: system.glob(pattern, detail=True))

    def below(self, folder: str) -> Mapping[str, Details]:
        return self._afresh(None, lambda system: system.find(folder, withdirs=True, detail=True))

    def details(self, path: str) -> Details:
        """Raises `FileNotFoundError` if there is no such object, and for no other reason."""
        return self._afresh(path, lambda system: system.info(path))

    def read(self, path: str, stamp: Stamp, start: int, stop: int) -> Reply:
        end = stamp.end(stop)
        return Reply(self.call(lambda system: system.cat_file(path, start=start, end=end)))

    def _afresh(self, path: str | None, ask: Callable[[Any], Details]) -> Details:
        def without_cache(system: Any) -> Details:
            system.invalidate_cache(path)
            return ask(system)

        return self.call(without_cache)

    def _open(self) -> tuple[Any, str]:
        if (opened := self._opened.get(os.getpid())) is None:
            opened = urls.file_system(self._url, self._options)
        return self._opened.setdefault(os.getpid(), opened)


class HubClient(Client):
    """Hugging Face's system lists a whole folder to describe one file, unless it is told not to."""

    def details(self, path: str) -> Details:
        # Without `expand_info`, the answer leaves out `blob_id`.
        found: Details = self.system.info(path, refresh=True, expand_info=True)
        return found

    def read(self, path: str, stamp: Stamp, start: int, stop: int) -> Reply:
        # By default it would look up the size, and fetch megabytes past the range.
        options = {"size": stamp.size + 1, "cache_type": "none"}
        data = self.system.cat_file(path, start=start, end=stamp.end(stop), **options)
        return Reply(data, _COMMIT.search(path) is not None)


def stamp_of(details: Details) -> Stamp:
    return Stamp(details["size"], version_of(details))


def version_of(details: Details) -> str | None:
    mark = next((details[key] for key in _VERSION_KEYS if key in details), None)
    # A store may spell it one way in a listing, and another way for a single object.
    if isinstance(mark, datetime | float):
        return f"{mark.timestamp() if isinstance(mark, datetime) else mark:.6f}"
    return None if mark is None else str(mark).removeprefix("W/").strip('"')
