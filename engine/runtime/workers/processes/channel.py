"""The sockets that messages travel through."""

from __future__ import annotations

import errno
import os
import socket
import struct
import sys
import time
import weakref
from contextlib import suppress
from typing import Any

from ..pickling import Pickler, ReplyPickler
from .message import INLINE_BYTES, MOST_DESCRIPTORS, Message

_NUMBER = struct.Struct("Q")
_BUFFER_BYTES = 1 << 20
# The last of these means that too many descriptors are on their way between processes.
_NO_ROOM = (errno.EAGAIN, errno.ENOBUFS, errno.ETOOMANYREFS)


class Channel:
    """One end of an ordered, two-way link between a parent and its child.

    Arrays and exceptions (with causes and tracebacks) may be anywhere in a value. `send` waits
    while the link is full. Every method raises `EOFError` once the other end has gone.
    """

    def __init__(self, connection: socket.socket, *, in_child: bool) -> None:
        self._connection = connection
        self._pickler = ReplyPickler if in_child else Pickler
        _CHANNELS.add(self)

    def fileno(self) -> int:
        """Readable when `receive` has something to return or to raise."""
        return self._connection.fileno()

    def send(self, value: object) -> None:
        """If the value cannot be pickled, nothing is sent."""
        with Message.pack(self._pickler().pickled(value)) as message:
            self.send_message(message)

    def receive(self) -> Any:
        """If the value cannot be unpickled, the next one can still be received."""
        with self.receive_message() as message:
            return message.unpack().load()

    def send_message(self, message: Message) -> None:
        header = _NUMBER.pack(len(message.inline))
        try:
            while not (sent := _offer(message, self._connection, header)):
                time.sleep(0.005)
            if sent < len(header) + len(message.inline):
                self._connection.sendall((header + message.inline)[sent:])
        except ConnectionError as error:
            raise EOFError from error

    def receive_message(self) -> Message:
        try:
            header, descriptors, _, _ = socket.recv_fds(
                self._connection, _NUMBER.size, MOST_DESCRIPTORS
            )
            (size,) = _NUMBER.unpack(self._complete(header, _NUMBER.size))
            return Message(self._complete(b"", size), descriptors)
        except ConnectionError as error:
            raise EOFError from error

    def close(self) -> None:
        self._connection.close()

    def _complete(self, start: bytes, size: int) -> bytes:
        while len(start) < size:
            if not (more := self._connection.recv(size - len(start))):
                raise EOFError
            start += more
        return start


class SharedQueue:
    """One end of a queue of numbered messages, each of which goes to whoever asks first.

    The kernel holds the messages, so it needs no lock that a killed process could leave locked.
    """

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._connection = connection

    def fileno(self) -> int:
        return self._connection.fileno()

    def offer(self, number: int, message: Message) -> bool:
        """Whether there was room."""
        return bool(_offer(message, self._connection, _NUMBER.pack(number)))

    def take(self) -> tuple[int, Message] | None:
        try:
            data, descriptors, _, _ = socket.recv_fds(
                self._connection, _NUMBER.size + INLINE_BYTES, 1
            )
        except BlockingIOError:
            return None
        return _NUMBER.unpack_from(data)[0], Message(data[_NUMBER.size :], descriptors)

    def close(self) -> None:
        self._connection.close()


def socket_pair(kind: socket.SocketKind) -> tuple[socket.socket, socket.socket]:
    ends = socket.socketpair(socket.AF_UNIX, kind)
    for end in ends:
        end.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, option, _BUFFER_BYTES)
    return ends


def _offer(message: Message, connection: socket.socket, header: bytes) -> int:
    try:
        return message.send(
            connection, header, socket.MSG_NOSIGNAL if sys.platform == "linux" else 0
        )
    except OSError as error:
        if error.errno in _NO_ROOM:
            return 0
        raise


def _close_inherited_channels() -> None:
    """A copy of an end in some other process would hide the death of its owner."""
    for channel in list(_CHANNELS):
        channel.close()


_CHANNELS: weakref.WeakSet[Channel] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_inherited_channels)
