"""Indexing a remote file downloads it, and a first pass in order wants the same bytes next."""

from __future__ import annotations

import threading

import numpy as np

from ...schema.types import Array
from .records import Frames, Records
from .requests import Spans

_MOST_BYTES = 1 << 25


class RecentFrames:
    """The latest frames that a scan has found, by their slot, until their last row is asked for."""

    def __init__(self) -> None:
        self._frames: dict[int, Frames] = {}
        self._lock = threading.Lock()

    def keep(self, slot: int, frames: Frames) -> None:
        with self._lock:
            self._frames[slot] = frames
            while sum(len(kept.data) for kept in self._frames.values()) > _MOST_BYTES:
                del self._frames[next(iter(self._frames))]

    def records(self, slots: Array, spans: Spans) -> Records | None:
        """The records of `spans`, if they are all here. `slots` say which frames hold each."""
        if not self._frames:
            return None
        pieces, starts, size = [], np.empty_like(spans.offsets), 0
        with self._lock:
            wanted = {slot: self._frames.get(slot) for slot in np.unique(slots).tolist()}
            for slot, frames in wanted.items():
                if frames is None:
                    continue
                rows = slots == slot
                inner = spans.offsets[rows] - frames.offset
                pieces.append(frames.data[inner.min() : (inner + spans.lengths[rows]).max()])
                starts[rows] = inner - inner.min() + size
                size += len(pieces[-1])
                if inner.max() == frames.starts[-1]:
                    del self._frames[slot]
        if len(pieces) < len(wanted):
            return None
        return spans.within(np.concatenate(pieces), starts)
