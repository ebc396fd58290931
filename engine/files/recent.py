"""Indexing a remote file downloads it, and a first pass in order wants the same bytes next."""

from __future__ import annotations

import threading
from collections.abc import Hashable

import numpy as np

from ...schema.types import Array
from ..runtime.runtime import Runtime, current_runtime
from .records import Frames, Records
from .requests import Spans

_MOST_BYTES = 1 << 25
_SHARE_OF_BUDGET = 1 / 8


class RecentFrames:
    """The latest frames that an iterator's scans have found, until their last row is asked for.

    They are known by their index and their slot there, and count against the iterator's budget.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._most_bytes = min(_MOST_BYTES, runtime.settings.memory_budget * _SHARE_OF_BUDGET)
        self._frames: dict[tuple[Hashable, int], Frames] = {}
        self._lock = threading.Lock()

    @staticmethod
    def of_running_iterator() -> RecentFrames | None:
        if (runtime := current_runtime()) is None:
            return None
        return runtime.note(RecentFrames, lambda: RecentFrames(runtime))

    def keep(self, index: Hashable, slot: int, frames: Frames) -> None:
        with self._lock:
            self._frames[index, slot] = frames
            self._runtime.account(len(frames.data))
            while sum(len(kept.data) for kept in self._frames.values()) > self._most_bytes:
                self._drop(next(iter(self._frames)))

    def records(self, index: Hashable, slots: Array, spans: Spans) -> Records | None:
        """The records of `spans`, if they are all here. `slots` say which frames hold each."""
        if not self._frames:
            return None
        pieces, starts, size = [], np.empty_like(spans.offsets), 0
        with self._lock:
            wanted = np.unique(slots).tolist()
            for slot in wanted:
                if (frames := self._frames.get((index, slot))) is None:
                    continue
                rows = slots == slot
                inner = spans.offsets[rows] - frames.offset
                pieces.append(frames.data[inner.min() : (inner + spans.lengths[rows]).max()])
                starts[rows] = inner - inner.min() + size
                size += len(pieces[-1])
                if inner.max() == frames.starts[-1]:
                    self._drop((index, slot))
        if len(pieces) < len(wanted):
            return None
        return spans.within(np.concatenate(pieces), starts)

    def _drop(self, key: tuple[Hashable, int]) -> None:
        self._runtime.account(-len(self._frames.pop(key).data))
