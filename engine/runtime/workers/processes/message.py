"""A pickled value laid out for another process: as bytes if small, else in shared memory.

The shared memory is a file without a name. It does not count against the size of /dev/shm, and the
kernel frees it with its last descriptor or mapping, however the processes end.
"""

from __future__ import annotations

import errno
import os
import socket
import struct
import tempfile
from collections.abc import Iterator
from typing import Self

import numpy as np

from ....kernels.process import Mapping
from ..pickling import Pickled

# Several messages of this size fit in a socket's buffer, so a sender seldom waits for its reader.
INLINE_BYTES = 32 << 10
# Below this, reading is faster than mapping; and a process may hold only so many mappings.
_MAPPED_BYTES = 1 << 20
_ALIGNMENT = 64
_COUNT = struct.Struct("Q")


class Message:
    """Either `inline` holds the value, or the file `descriptors[0]` does, until `close`."""

    def __init__(self, inline: bytes, descriptors: list[int]) -> None:
        self.inline = inline
        self.descriptors = descriptors

    @classmethod
    def pack(cls, pickled: Pickled) -> Self:
        pieces = list(_pieces([pickled.stream, *pickled.buffers]))
        if sum(map(len, pieces)) <= INLINE_BYTES:
            return cls(b"".join(pieces), [])
        message = cls(b"", [_nameless_file()])
        try:
            with open(message.descriptors[0], "wb", closefd=False) as file:
                file.writelines(pieces)
        except BaseException:
            message.close()
            raise
        return message

    def unpack(self) -> Pickled:
        """A copy in which each array owns its memory, so that a user can be given it as it is."""
        stream, buffers = self.share()
        return Pickled(stream, [np.frombuffer(buffer, np.uint8).copy() for buffer in buffers])

    def share(self) -> Pickled:
        """The arrays share their pages until they are written to. They outlast `close`."""
        memory = self._memory()
        (count,) = _COUNT.unpack_from(memory)
        start = _aligned(_COUNT.size * (count + 1))
        parts = []
        for size in struct.unpack_from(f"{count}Q", memory, _COUNT.size):
            parts.append(memory[start : start + size])
            start += _aligned(size)
        return Pickled(parts[0], parts[1:])

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _memory(self) -> memoryview:
        if self.inline:
            return memoryview(bytearray(self.inline))
        if not self.descriptors:  # The kernel drops one that the receiver has no room for.
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        (descriptor,) = self.descriptors
        size = os.fstat(descriptor).st_size
        if size >= _MAPPED_BYTES:
            return memoryview(Mapping(descriptor, size))
        memory = memoryview(bytearray(size))
        os.preadv(descriptor, [memory], 0)
        return memory

    def send(self, connection: socket.socket, header: bytes, flags: int = 0) -> int:
        """One system call, which returns how much of the header and the inline bytes it took."""
        rights = [
            (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor))
            for descriptor in self.descriptors
        ]
        return connection.sendmsg([header, self.inline], rights, flags)


def _pieces(parts: list[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    sizes = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
    for part in (sizes, *parts):
        yield part
        yield bytes(-len(part) % _ALIGNMENT)


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("feedline")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
