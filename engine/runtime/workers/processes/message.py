"""A pickled value laid out for another process: as bytes if small, else in shared memory."""

from __future__ import annotations

import errno
import os
import socket
import struct
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from ..pickling import Pickled
from . import shared_memory
from .shared_memory import MAPPED_BYTES, Segments

# Several messages of this size fit in a socket's buffer, so a sender seldom waits for its reader.
INLINE_BYTES = 32 << 10
MOST_DESCRIPTORS = 9
_ALIGNMENT = 64
_COUNT = struct.Struct("Q")


class Message:
    """A body, which lists the sizes of the pickle and its buffers, and then holds them.

    `inline` is the body's size, and the body itself if that is small. Otherwise the first of the
    `descriptors` has it. The others each have one large buffer, whose size the body lists as
    negative. They are open until `close`.
    """

    def __init__(self, inline: bytes, descriptors: list[int]) -> None:
        self.inline = inline
        self.descriptors = descriptors

    @classmethod
    def pack(cls, pickled: Pickled, segments: Segments | None = None) -> Self:
        """With `segments`, the message may be read only once, and its large arrays need no copy."""
        parts = [pickled.stream, *pickled.buffers]
        large = [i for i, part in enumerate(parts) if segments and len(part) >= MAPPED_BYTES]
        apart = large[: MOST_DESCRIPTORS - 1]
        body = list(_body(parts, apart))
        size = sum(map(len, body))
        files = [[parts[i]] for i in apart]
        if size > INLINE_BYTES - _COUNT.size:
            files, body = [body, *files], []
        message = cls(b"".join([_COUNT.pack(size), *body]), [])
        try:
            message.descriptors.extend(
                map(segments.lend if segments else shared_memory.write, files)
            )
        except BaseException:
            message.close()
            raise
        return message

    def unpack(self) -> Pickled:
        """Each array has memory of its own, so that a user can be given it as it is."""
        stream, *buffers = self._parts()
        return Pickled(stream, [np.array(b) if isinstance(b, memoryview) else b for b in buffers])

    def share(self) -> Pickled:
        """The arrays share their pages until they are written to. They outlast `close`."""
        stream, *buffers = self._parts()
        return Pickled(stream, buffers)

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def send(self, connection: socket.socket, header: bytes, flags: int = 0) -> int:
        """One system call, which returns how much of the header and the inline bytes it took."""
        packed = struct.pack(f"{len(self.descriptors)}i", *self.descriptors)
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if packed else []
        return connection.sendmsg([header, self.inline], rights, flags)

    def _parts(self) -> Iterator[Any]:
        """A memoryview for each part that is in the body, and an array for each of the others."""
        descriptors = iter(self.descriptors)

        def read_next(nbytes: int) -> Any:
            # The kernel drops those that the receiver has no room for.
            if (descriptor := next(descriptors, None)) is None:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            return shared_memory.read(descriptor, nbytes)

        (body_size,) = _COUNT.unpack_from(self.inline)
        body = memoryview(bytearray(self.inline[_COUNT.size :]) or read_next(body_size))
        (count,) = _COUNT.unpack_from(body)
        start = _aligned(_COUNT.size * (count + 1))
        for size in struct.unpack_from(f"{count}q", body, _COUNT.size):
            if size < 0:
                yield read_next(-size)
            else:
                yield body[start : start + size]
                start += _aligned(size)


def _body(parts: list[bytes | memoryview], apart: list[int]) -> Iterator[bytes | memoryview]:
    sizes = [-len(part) if i in apart else len(part) for i, part in enumerate(parts)]
    inside = (part for i, part in enumerate(parts) if i not in apart)
    for part in (struct.pack(f"{len(parts) + 1}q", len(parts), *sizes), *inside):
        yield part
        yield bytes(-len(part) % _ALIGNMENT)


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT
