"""Large arrays are made in the memory of earlier ones that nobody refers to any more.

The C library gives such memory back to the system, which then has to zero it page by page.
"""

from __future__ import annotations

import math
import sys
import threading

import numpy as np

from ...schema.types import Array, DType
from .runtime import current_runtime

_LEAST_BYTES = 2**20
_MOST_BUFFERS = 64
_SHARE_OF_BUDGET = 0.25


def empty(shape: tuple[int, ...], dtype: DType) -> Array:
    """As `np.empty`. The memory that waits for reuse goes with the running iterator."""
    nbytes, runtime = math.prod(shape) * dtype.itemsize, current_runtime()
    if nbytes < _LEAST_BYTES or runtime is None:
        return np.empty(shape, dtype)
    most_bytes = runtime.settings.memory_budget * _SHARE_OF_BUDGET
    buffers = runtime.note(_Buffers, lambda: _Buffers(most_bytes))
    return buffers.take(nbytes).view(dtype).reshape(shape)


class _Buffers:
    """The latest buffers, oldest first. Every view of one holds a reference to it."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self._buffers: list[Array] = []
        self._unused = _references([np.empty(0)], 0)

    def take(self, nbytes: int) -> Array:
        with self._lock:
            buffers = self._buffers
            for index in range(len(buffers)):
                if buffers[index].nbytes == nbytes and _references(buffers, index) == self._unused:
                    buffer = buffers.pop(index)
                    break
            else:
                buffer = np.empty(nbytes, np.uint8)
                room = self._most_bytes - nbytes
                while buffers and (len(buffers) >= _MOST_BUFFERS or sum(map(len, buffers)) > room):
                    del buffers[0]
            if nbytes <= self._most_bytes:
                buffers.append(buffer)
            return buffer


def _references(buffers: list[Array], index: int) -> int:
    return sys.getrefcount(buffers[index])
