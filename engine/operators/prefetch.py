"""`prefetch`: moves the stages before it off the consumer's thread."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from ...schema.types import Array
from ..execution.lap import Lap
from ..execution.meter import Section
from ..execution.watch import POLL_SECONDS, Watch
from ..execution.work import Work
from ..executors.pump import Pump
from ..executors.threads import ThreadExecutor
from .base import Piece, State
from .order import Reorder


@dataclass(frozen=True, eq=False, repr=False)
class Prefetch(Reorder):
    """Invisible in the state, and leaves an indexed input indexed."""

    rows: int | None

    @property
    def remark(self) -> str:
        return "what is below runs on a background thread"

    def take(self, positions: Array, lap: Lap) -> Work:
        if lap.runtime.settings.executor != "inline":
            thread = lap.runtime.own((Prefetch, self.name), lambda: ThreadExecutor(1))
            lap = lap._replace(in_background=True, caller=thread)
        return self.source.take(positions, lap)

    def open(self, lap: Lap, state: State) -> Iterator[Piece]:
        if lap.runtime.settings.executor == "inline":
            return self.source.open(lap, state)
        return self._pumped(lap._replace(in_background=True), state)

    def _pumped(self, lap: Lap, state: State) -> Iterator[Piece]:
        runtime, key = lap.runtime, object()
        rows, watch = self.rows or runtime.settings.prefetch_size, Watch(runtime)
        waiting_bytes: deque[int] = deque()

        def share_of_capacity(piece: Piece) -> float:
            waiting_bytes.append(nbytes := piece.block.nbytes)
            runtime.account(nbytes)
            # Two pieces always fit by rows, so that one is made while another waits.
            by_bytes = 2 * nbytes / runtime.settings.memory_budget
            return max(min(0.5, len(piece.block) / rows), by_bytes)

        def start() -> Pump[Piece]:
            return Pump(lambda: self.source.open(lap, state), 1, share_of_capacity)

        pump = runtime.own(key, start)
        try:
            while True:
                began = time.perf_counter()
                with Section(runtime.meter):
                    while not pump.wait(POLL_SECONDS):
                        runtime.ensure_open()
                        idle = time.perf_counter() - max(began, runtime.meter.last_progress)
                        watch.check(f"{self.source.name} in {self.name}", "its next rows", idle)
                runtime.meter.totals[self.name].waited_seconds += time.perf_counter() - began
                if (piece := next(pump, None)) is None:
                    return
                runtime.account(-waiting_bytes.popleft())
                runtime.meter.totals[self.name].stream_rows += len(piece.block)
                yield piece
        finally:
            runtime.disown(key)
            runtime.account(-sum(waiting_bytes.copy()))
