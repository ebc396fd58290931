"""Names for rows that stay the same whatever is done to the rows on their way.

An id is a pair: the pass of the source that gave the row, and the row's ordinal in that pass. Steps
that hold rows back put ids into their states, so that a changed pipeline can go on without
repeating or losing a row.
"""

from __future__ import annotations

import base64
import zlib
from collections import deque

import numpy as np

from ...schema.types import Array

NO_IDS = np.empty((0, 2), np.int64)
_MOST_DECODED_BYTES = 1 << 31


def ids_of(source_pass: int, ordinals: Array) -> Array:
    ids = np.empty((len(ordinals), 2), np.int64)
    ids[:, 0], ids[:, 1] = source_pass, ordinals
    return ids


def encode(ids: Array) -> str:
    """Text that keeps the ids' order. Rising ordinals take almost no room."""
    passes, which = np.unique(ids[:, 0], return_inverse=True)
    steps = np.diff(ids[np.argsort(which, kind="stable"), 1], prepend=0)
    # Each byte of the numbers goes with the same byte of the others, which is mostly zero.
    planes = np.concatenate([which, steps]).astype("<i8").view(np.uint8).reshape(-1, 8).T
    head = np.append(len(passes), passes).astype("<i8")
    return base64.b64encode(zlib.compress(head.tobytes() + planes.tobytes())).decode()


def decode(text: str) -> Array:
    """Raises `ValueError` if the text is damaged."""
    try:
        inflater = zlib.decompressobj()
        data = np.frombuffer(
            inflater.decompress(base64.b64decode(text), _MOST_DECODED_BYTES), "<i8"
        )
        passes, planes = np.split(data[1:], data[:1])
        numbers = np.ascontiguousarray(planes.view(np.uint8).reshape(8, -1).T).view("<i8")
        which, steps = numbers.reshape(2, -1)
        ids = ids_of(0, steps)
        ids[:, 0], ids[np.argsort(which, kind="stable"), 1] = passes[which], steps.cumsum()
    except (zlib.error, IndexError) as error:
        raise ValueError(error) from None
    if not inflater.eof:
        raise ValueError("the ids are cut short")
    return ids


def is_encoded(value: object) -> bool:
    try:
        return isinstance(value, str) and decode(value) is not None
    except ValueError:
        return False


def as_set(ids: Array) -> str:
    """`encode` for ids whose order does not matter."""
    return encode(ids[np.lexsort(ids.T[::-1])])


class Trail:
    """The ids of the latest rows of a stream."""

    def __init__(self) -> None:
        self._runs: deque[tuple[int, Array]] = deque()

    def add(self, start: int, ids: Array) -> None:
        self._runs.append((start, ids))

    def since(self, start: int) -> Stretch:
        """The ids from the ordinal `start` on. Those before it are forgotten."""
        while self._runs and self._runs[0][0] + len(self._runs[0][1]) <= start:
            self._runs.popleft()
        return Stretch(self._runs)


class Stretch(tuple[tuple[int, Array], ...]):
    """Runs of ids, each with its first ordinal. They are joined only if a state is asked for."""

    def between(self, start: int, stop: int) -> Array:
        runs = (ids[max(start - first, 0) : max(stop - first, 0)] for first, ids in self)
        return np.concatenate([NO_IDS, *runs])
