"""A user's `shuffle(n)`, whose state says which rows its window holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids
from ..blocks.row_ids import Stretch, Trail
from ..kernels import hashing
from ..runtime.context import PassContext
from .base import After, State, Stream
from .continuation import renumbered
from .cursors import CursorForm, is_count, optional
from .feed import Feed
from .shuffle import Shuffle


@dataclass(frozen=True, eq=False, repr=False)
class WindowShuffle(Shuffle):
    """If `may_be_rechosen`, a cursor in the middle of a window has its rows' ids under "window".

    After `adapt=True` the first window holds only the rows that had not come out. The cursor then
    has their number under "waiting", and under "done" how many of them have come out since.
    """

    passes_ids = True

    def identify(self, positions: Array, context: PassContext) -> Array:
        return self.source.identify(self.locate(positions, context), context)

    def cursor_form(self, state: State) -> CursorForm:
        counts = dict.fromkeys(("waiting", "done"), optional(is_count))
        return {"input": self.source.accepts, "window": optional(row_ids.is_encoded), **counts}

    def stream(self, context: PassContext, state: State) -> Stream:
        trail, at = Trail(), state.get("at", 0)
        if not (self.may_be_rechosen or "waiting" in state):
            yield from super().stream(context, state)
            return
        feed = Feed(self.source, context._replace(tracks_rows=True), state.get("input", {}), trail)
        if "waiting" in state:
            yield from self._after_a_change(feed, context, state)
            return
        latest: dict[int, str] = {}
        for block, after in self.shuffled(feed, context, at):
            stretch = trail.since(at - at % self.window)
            yield block, partial(self._with_window, after, stretch, latest, at)
            at += len(block)

    def rows_out(self, state: State, length: int, context: PassContext) -> Array:
        """Which rows have come out of the state's window, which holds `length` rows."""
        if "waiting" in state:
            return self._order(state, length, context)[: state.get("done", 0)]
        start = state["at"] - state["at"] % self.window
        positions = np.arange(start, state["at"])
        key = context.key(self.site)
        rows: Array = hashing.permute(key, positions, self.window, start + length) - start
        return rows

    def _with_window(
        self, after: After, stretch: Stretch, latest: dict[int, str], at: int, rows: int
    ) -> State:
        done = (at + rows) % self.window
        if not done:
            return after(rows)
        if (start := at + rows - done) not in latest:
            latest.clear()
            latest[start] = row_ids.encode(stretch.between(start, start + self.window))
        return {**after(rows), "window": latest[start]}

    def _after_a_change(self, feed: Feed, context: PassContext, state: State) -> Stream:
        at, done, before = state["at"], state.get("done", 0), feed.mark()
        piece = feed.gather(state["waiting"])
        length = len(piece.block) if piece else 0
        # Later windows must start at multiples of their size, so they get numbers of their own.
        at += length - done
        start = -(-at // self.window) * self.window
        rest = {"at": at, "from": {"at": start, "input": renumbered(feed.mark(), start)}}
        if piece and piece.block.ids is not None:
            held = {"input": before, "waiting": length, "window": row_ids.encode(piece.block.ids)}
            block = piece.block.take(self._order(state, length, context)[done:])
            yield block, lambda rows: rest if rows == len(block) else held | {"done": done + rows}
        del piece, feed
        for block_after, _, after in self.open(context, rest):
            yield block_after, after

    def _order(self, state: State, length: int, context: PassContext) -> Array:
        key = hashing.combine(context.key(self.site), state["at"] - state.get("done", 0))
        return hashing.permute(key, np.arange(length), length, length)
