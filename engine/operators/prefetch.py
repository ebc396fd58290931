"""`prefetch`: moves the stages before it off the consumer's thread."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from ...schema.types import Array
from ..runtime.context import Demand, PassContext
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

    def pieces(self, context: PassContext, state: State) -> Generator[Piece, None, None]:
        runtime = context.runtime
        if runtime.settings.executor == "inline":
            yield from self.source.open(context, state)
            return
        reader, relay = Caller(), _Relay(context.demand)
        below = context._replace(prefetcher=reader, user_thread=None, demand=relay.demand)
        pieces = relay.counted(self.source.pieces(below, state))
        # A user's generator is closed on the thread that ran it.
        thread = ThreadExecutor(1, on_exit=pieces.close)
        try:
            runtime.own(thread, lambda: thread)
            runtime.own(reader, lambda: reader)
            label = f"{self.source.name} in {self.name}"
            ready = ReadAhead(
                pieces, context, self.name, rows=self.rows, threads=thread, size=_size, label=label
            )
            with closing(ready):
                for piece in ready:
                    runtime.meter.totals[self.name].stream_rows += len(piece.block)
                    yield piece
                    relay.ask_after(len(piece.block))
        finally:
            runtime.disown(reader)
            runtime.disown(thread)


class _Relay:
    """Passes the reader's demand on to the thread, less the rows that are already on their way.

    Rows beyond the demand are read singly, so none is held back while a generator waits.
    """

    def __init__(self, asked: Demand | None) -> None:
        self._asked, self.demand = asked, asked and Demand()
        self._taken = self._needed = 0
        self.ask_after(0)

    def ask_after(self, rows: int) -> None:
        """The reader has taken so many more rows, and is back for the next."""
        self._taken += rows
        self._needed = self._taken + (self._asked.rows if self._asked else 0)

    def counted(self, pieces: Generator[Piece, None, None]) -> Generator[Piece, None, None]:
        made = 0
        self._demand_after(made)
        with closing(pieces):
            for piece in pieces:
                yield piece
                made += len(piece.block)
                self._demand_after(made)

    def _demand_after(self, made: int) -> None:
        if self.demand:
            self.demand.rows = max(1, self._needed - made)


def _size(piece: Piece) -> tuple[int, int]:
    return len(piece.block), piece.block.nbytes
