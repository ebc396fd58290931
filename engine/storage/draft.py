"""Writing a file that appears whole or not at all."""

from __future__ import annotations

import errno
import os
import tempfile
import uuid
import weakref
from contextlib import suppress
from typing import Any, BinaryIO, Self

from . import urls
from .client import Client
from .file import Options
from .remote import client_for

_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class Draft:
    """Collects bytes out of sight, until `publish` gives them a name that nothing else has.

    The draft of a URL waits in the temporary folder. As a context manager it publishes, or
    discards after an exception.
    """

    def __init__(self, location: str | os.PathLike[str], options: Options = None) -> None:
        self._location = os.fspath(location)
        self._client: Client | None = None
        self.name = path = self._location
        if urls.is_url(path):
            self.name, client = urls.public(path), client_for(path, options)
            # fsspec's local system would neither refuse to overwrite nor publish at one stroke.
            is_local = path.startswith(("file://", "local://"))
            self._client, path = None if is_local else client, client.path
        if self._client:
            self._target, taken, folder = path, self._is_stored(self._client), tempfile.gettempdir()
        else:
            self._target = os.path.abspath(os.path.expanduser(path))
            taken, folder = os.path.lexists(self._target), os.path.dirname(self._target)
            if not os.path.isdir(folder):
                raise FileNotFoundError(errno.ENOENT, "The folder does not exist", folder)
        if taken:
            raise self._taken()
        self._stream, self._scratch, named = _scratch_file(folder)
        self._clean_up = weakref.finalize(
            self, _remove, self._stream, self._scratch if named else None, os.getpid()
        )

    def write(self, data: Any) -> None:
        """Append bytes. A failure discards the draft, which may now have a hole."""
        self._check_open()
        try:
            rest = memoryview(data)
            rest = rest.cast("B") if rest.nbytes else memoryview(b"")
            while rest:
                rest = rest[self._stream.write(rest) :]
        except BaseException as error:
            self.discard()
            if isinstance(error, OSError):
                error.filename = self.name
            raise

    def publish(self) -> None:
        """Make the file appear, once its bytes are safe. Raises if its name is taken by now."""
        self._check_open()
        try:
            if self._client is None:
                self._link()
            elif self._is_stored(self._client):  # Not every system heeds the mode below.
                raise FileExistsError
            else:
                with urls.failures_named(self._location, "written"):
                    self._client.call(
                        lambda s: s.put_file(self._scratch, self._target, mode="create")
                    )
        except FileExistsError:
            raise self._taken() from None
        finally:
            self.discard()

    def discard(self) -> None:
        self._clean_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.publish()
        self.discard()

    def _is_stored(self, client: Client) -> bool:
        with urls.failures_named(self._location, "written"):
            try:
                client.details(client.path)
            except FileNotFoundError:
                return False
        return True

    def _link(self) -> None:
        os.fsync(self._stream.fileno())
        folder = os.open(os.path.dirname(self._target), os.O_RDONLY)
        try:
            try:
                # Unlike a rename, a link never replaces a file.
                os.link(self._scratch, self._target, dst_dir_fd=folder)
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                if os.path.lexists(self._target):
                    raise self._taken() from None
                os.rename(self._scratch, self._target)
            os.fsync(folder)
        finally:
            os.close(folder)

    def _check_open(self) -> None:
        if not self._clean_up.alive:
            raise ValueError(f"The writing of {self.name!r} has ended or failed.")

    def _taken(self) -> FileExistsError:
        return FileExistsError(errno.EEXIST, "The file exists, and is never overwritten", self.name)


def _scratch_file(folder: str) -> tuple[BinaryIO, str, bool]:
    """An open file, a path that reaches it, and whether that path must be removed."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        # Where the file system has nameless files, even a killed writer leaves nothing behind.
        with suppress(OSError):
            descriptor = os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
            return open(descriptor, "wb", buffering=0), f"/proc/self/fd/{descriptor}", False
    path = os.path.join(folder, f".feedline-{uuid.uuid4().hex}.partial")
    return open(path, "xb", buffering=0), path, True


def _remove(stream: BinaryIO, path: str | None, owner: int) -> None:
    with suppress(OSError):
        stream.close()
    if path and os.getpid() == owner:
        with suppress(FileNotFoundError):
            os.unlink(path)
