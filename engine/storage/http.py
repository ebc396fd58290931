"""HTTP, for which fsspec neither retries nor looks at what a server says of a range."""

from __future__ import annotations

import asyncio
import re
import tempfile
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import wait
from http.client import responses
from typing import Any, BinaryIO

from ...schema.errors import import_extra
from .client import Client, Details, Reply, Stamp, version_of
from .file import Options
from .parallel import Result, fetching

_PAUSES = (0.25, 0.5, 1, 2, 4)
_LONGEST_PAUSE = 60
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
# aiohttp's own limit is on a whole request, however well a download is going.
_SILENT_SECONDS = 60
_POLL_SECONDS = 0.05
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+|\*)")


class HttpError(OSError):
    """A server's refusal, without the URL that a redirect may have signed."""


class HttpClient(Client):
    def __init__(self, url: str, options: Options) -> None:
        self._aiohttp = import_extra("aiohttp", "remote")
        limit = self._aiohttp.ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        given = dict(options or {})
        given["client_kwargs"] = {"timeout": limit, **(given.get("client_kwargs") or {})}
        super().__init__(url, given)

    def call(self, action: Callable[[Any], Result]) -> Result:
        """It makes further attempts after failures that may pass."""
        with fetching() as fetcher:
            for pause in (*_PAUSES, None):
                try:
                    return action(self.system)
                except (OSError, self._aiohttp.ClientError) as raised:
                    # fsspec calls every failure a missing file, and gives the truth as the cause.
                    error = (isinstance(raised, FileNotFoundError) and raised.__cause__) or raised
                if pause is None or not self._may_pass(error):
                    break
                fetcher.closed.wait(min(max(pause, _retry_after(error)), _LONGEST_PAUSE))
                fetcher.ensure_open()
        if not isinstance(error, self._aiohttp.ClientResponseError) or error.status < 400:
            raise error
        kind = FileNotFoundError if error.status in (404, 410) else HttpError
        raise kind(f"the server answered {error.status} {responses.get(error.status, '')}".strip())

    def glob(self, pattern: str) -> Mapping[str, Details]:
        # By default, a page of the index that fails to load is taken to be empty.
        try:
            return self._afresh(None, lambda s: s.glob(pattern, detail=True, on_error="raise"))
        except FileNotFoundError:
            return {}

    def details(self, path: str) -> Details:
        found = super().details(path)
        if found["size"] is None:  # The server compresses the file as it sends it, or streams it.
            return {**found, "size": self.call(lambda _: self._run(self._whole(path, len))).size}
        return found

    def read(self, path: str, stamp: Stamp, start: int, stop: int) -> Reply:
        end = stamp.end(stop)
        with fetching() as fetcher:
            copy = fetcher.download((path, stamp), _Copy)
            if copy.stamp is None and (
                reply := self.call(lambda _: self._run(self._range(path, stamp, start, end)))
            ):
                return reply
            # RFC 9110 lets a server ignore ranges. One download then answers them all.
            with copy.lock:
                if copy.stamp is None:
                    copy.stamp = self.call(lambda _: self._run(self._whole(path, copy.restart())))
            return Reply(copy.read(start, end), copy.stamp == stamp)

    async def _range(self, path: str, stamp: Stamp, start: int, stop: int) -> Reply | None:
        """None if the server would first send all that comes before the range."""
        async with await self._get(path, {"Range": f"bytes={start}-{stop - 1}"}) as response:
            if response.status == 416:
                return Reply(b"")
            response.raise_for_status()
            if response.status == 206:
                span = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
                if span is None or int(span[1]) != start:
                    raise HttpError("the server sent another range than was asked for")
                if response.headers.get("Content-Encoding", "identity") != "identity":
                    return None  # The range is one of the compressed bytes.
                data, size = await response.read(), span[2]
            elif start:
                return None
            else:
                data, size = await _at_most(response.content, stop), str(response.content_length)
            return Reply(
                data, (size, version_of(response.headers)) == (str(stamp.size), stamp.version)
            )

    async def _whole(self, path: str, write: Callable[[bytes], int]) -> Stamp:
        async with await self._get(path, {}) as response:
            response.raise_for_status()
            size = 0
            async for piece in response.content.iter_any():
                size += write(piece)
            return Stamp(size, version_of(response.headers))

    async def _get(self, path: str, headers: dict[str, str]) -> Any:
        system = self.system
        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity", **headers}
        session = await system.set_session()
        return await session.get(system.encode_url(path), **system.kwargs | {"headers": headers})

    def _run(self, request: Coroutine[Any, Any, Result]) -> Result:
        """Run a request on fsspec's event loop, and give it up if the iterator is released."""
        with fetching() as fetcher:
            future = asyncio.run_coroutine_threadsafe(request, self.system.loop)
            try:
                while not wait([future], _POLL_SECONDS).done:
                    fetcher.ensure_open()
                return future.result()
            finally:
                future.cancel()

    def _may_pass(self, error: BaseException) -> bool:
        aiohttp = self._aiohttp
        if isinstance(error, aiohttp.ClientResponseError):
            return error.status in _PASSING_STATUSES
        broken = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError)
        return isinstance(error, broken) and not isinstance(error, aiohttp.ClientSSLError)


class _Copy:
    """A nameless file in the temporary folder. `stamp` is set once it is whole."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stamp: Stamp | None = None
        self._file: BinaryIO | None = None

    def restart(self) -> Callable[[bytes], int]:
        """Empty it, and give the function that appends to it."""
        self.close()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        return self._file.write

    def read(self, start: int, stop: int) -> bytes:
        assert self._file is not None
        with self.lock:
            self._file.seek(start)
            return self._file.read(stop - start)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    __del__ = close


async def _at_most(content: Any, length: int) -> bytes:
    data = bytearray()
    while len(data) < length and (piece := await content.read(length - len(data))):
        data += piece
    return bytes(data)


def _retry_after(error: BaseException) -> int:
    seconds = (getattr(error, "headers", None) or {}).get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0
