"""`prefetch`: moves the stages before it off the consumer's thread."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ...schema.types import Array
from ..runtime.context import PassContext
from ..runtime.read_ahead import ReadAhead
from ..runtime.scheduler import Caller
from ..runtime.work import Work
from ..runtime.workers.threads import ThreadExecutor
from .base import Piece, State
from .order import Reorder


@dataclass(frozen=True, eq=False, repr=False)
class Prefetch(Reorder):
    """A thread for what would run on the caller's, and a depth. It is invisible in the state.

    An indexed input stays indexed. The stream that takes rows from it then keeps the depth.
    """

    rows: int
    # Prefetches with the same name share a thread on indexed input.
    thread_name: str
    passes_ids = shares_cursor = True

    @property
    def remark(self) -> str:
        return "what is below runs on a background thread"

    @cached_property
    def rows_ahead(self) -> int:
        return self.rows

    def take(self, positions: Array, context: PassContext) -> Work:
        if context.runtime.settings.executor != "inline":
            thread = context.runtime.own((Prefetch, self.thread_name), lambda: ThreadExecutor(1))
            context = context._replace(user_thread=thread)
        return self.source.take(positions, context)

    def identify(self, positions: Array, context: PassContext) -> Array:
        return self.source.identify(positions, context)

    def open(self, context: PassContext, state: State) -> Iterator[Piece]:
        runtime = context.runtime
        if runtime.settings.executor == "inline":
            yield from self.source.open(context, state)
            return
        reader = Caller()
        pieces = self.source.open(context._replace(prefetcher=reader, user_thread=None), state)
        # A user's generator is closed on the thread that ran it.
        thread = ThreadExecutor(1, on_exit=getattr(pieces, "close", bool))
        try:
            runtime.own(thread, lambda: thread)
            runtime.own(reader, lambda: reader)
            label = f"{self.source.name} in {self.name}"
            ready = ReadAhead(
                pieces, context, self.name, rows=self.rows, threads=thread, size=_size, label=label
            )
            for piece in ready:
                runtime.meter.totals[self.name].stream_rows += len(piece.block)
                yield piece
        finally:
            runtime.disown(reader)
            runtime.disown(thread)


def _size(piece: Piece) -> tuple[int, int]:
    return len(piece.block), piece.block.nbytes
