"""Keeps the servers that tests start away from every other network."""

import ctypes
import fcntl
import socket
import struct
import sys
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextmanager
def only_loopback():
    """Where that is permitted, give this thread, and all that it starts, a network of its own."""
    if sys.platform != "linux":
        yield
        return
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net", "rb") as outside:
        isolated = libc.unshare(CLONE_NEWNET) == 0
        try:
            if isolated:
                with socket.socket() as handle:
                    fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            if isolated:
                libc.setns(outside.fileno(), CLONE_NEWNET)
