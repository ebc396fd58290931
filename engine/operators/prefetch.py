"""`prefetch`: moves the stages before it off the consumer's thread."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from ...schema.types import Array
from ..runtime.context import PassContext
from ..runtime.meter import Section
from ..runtime.watch import POLL_SECONDS, Watch
from ..runtime.work import Work
from ..runtime.workers.pump import Pump
from ..runtime.workers.threads import ThreadExecutor
from .base import Piece, State
from .order import Reorder


@dataclass(frozen=True, eq=False, repr=False)
class Prefetch(Reorder):
    """Invisible in the state, and leaves an indexed input indexed."""

    rows: int | None

    @property
    def remark(self) -> str:
        return "what is below runs on a background thread"

    def take(self, positions: Array, context: PassContext) -> Work:
        if context.runtime.settings.executor != "inline":
            thread = context.runtime.own((Prefetch, self.name), lambda: ThreadExecutor(1))
            context = context._replace(in_background=True, caller=thread)
        return self.source.take(positions, context)

    def open(self, context: PassContext, state: State) -> Iterator[Piece]:
        if context.runtime.settings.executor == "inline":
            return self.source.open(context, state)
        return self._pumped(context._replace(in_background=True), state)

    def _pumped(self, context: PassContext, state: State) -> Iterator[Piece]:
        runtime, key = context.runtime, object()
        rows, watch = self.rows or runtime.settings.prefetch_size, Watch(runtime)
        waiting_bytes: deque[int] = deque()

        def share_of_capacity(piece: Piece) -> float:
            waiting_bytes.append(nbytes := piece.block.nbytes)
            runtime.account(nbytes)
            # Two pieces always fit by rows, so that one is made while another waits.
            by_bytes = 2 * nbytes / runtime.settings.memory_budget
            return max(min(0.5, len(piece.block) / rows), by_bytes)

        def start() -> Pump[Piece]:
            return Pump(lambda: self.source.open(context, state), 1, share_of_capacity)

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
