"""`shuffle`: positions are permuted on indexed input, and rows on a stream."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from ...schema.types import Array
from ..blocks.block import Block
from ..blocks.gathering import gather
from ..kernels import hashing
from ..runtime.context import DrawSite, PassContext
from ..runtime.lookahead import ahead
from ..runtime.task import Place, Stage
from ..runtime.work import Work
from .base import After, Piece, State, Stream
from .cursors import CursorForm
from .feed import Feed
from .order import Reorder

# A window above this share of the budget goes out whole before the next is read.
_LARGE_SHARE = 1 / 8


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle(Reorder):
    """Permutes consecutive windows of rows. A window of `ENDLESS` rows is a global shuffle."""

    window: int
    site: DrawSite
    # Set by the optimizer, when the rows go straight into batches of this size.
    batch_rows: int = field(default=0, kw_only=True)

    @cached_property
    def varies(self) -> bool:
        return True

    def window_in(self, context: PassContext) -> int:
        return self.window

    def locate(self, positions: Array, context: PassContext) -> Array:
        window = self.window_in(context)
        total = self.source.reach((int(positions.max()) // window + 1) * window, context)
        return hashing.permute(context.key(self.site), positions, window, total)

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, context, state.get("input", {}))
        return self.shuffled(feed, context, state.get("at", 0))

    def shuffled(self, feed: Feed, context: PassContext, at: int) -> Stream:
        """The rows from the position `at` on, where `feed` is at the start of its window."""
        sizer, budget = context.runtime.sizer(self.name), context.budget
        key, window = context.key(self.site), self.window_in(context)

        unit = self.batch_rows or 1
        batch = 0 if window % unit or at % unit else self.batch_rows
        # On demand nothing is read ahead, so the caller would only wait for a worker.
        stage = Stage(self.name, _permuted, Place.CALLER if context.demand else Place.LOCAL)

        def requests(at: int) -> Iterator[tuple[Work, After]]:
            while pieces := _whole_windows(feed, window):
                start, stop = pieces[0].start, feed.at
                blocks = [piece.block for piece in pieces]
                marks = [piece.start for piece in pieces], [piece.after for piece in pieces]
                nbytes = sum(block.nbytes for block in blocks)
                # A large window goes out in parts, so that it is never held twice.
                step = max(1, (stop - start) * sizer.most_bytes // max(nbytes, 1))
                size = batch if batch <= step else 0
                step -= step % (size or 1)
                for first in range(max(at, start), stop, step):
                    args = (blocks, key, window, range(start, stop), first, step, size)
                    yield context.work(stage, args=args), partial(_state, *marks, window, first)
                if nbytes > budget * _LARGE_SHARE:
                    return

        while True:
            yield from ahead(requests(at), context, sizer)
            if not feed.fill(1, window) and not feed.failed:
                return


def _whole_windows(feed: Feed, window: int) -> list[Piece]:
    """As many whole windows as are at hand: at least one, or the last rows. They are not joined."""
    ready = feed.fill_groups(window)
    if ready < window and feed.failed:
        feed.gather(window)  # This raises the error.
    stop, pieces = feed.at + (ready // window * window or ready), []
    while feed.at < stop and (piece := feed.pull(stop - feed.at)):
        pieces.append(piece)
    return pieces


def _permuted(
    blocks: list[Block], key: int, window: int, held: range, first: int, count: int, batch_rows: int
) -> Block:
    """`count` rows of the output from `first` on. `held` are the ordinals of the blocks' rows."""
    positions = np.arange(first, min(first + count, held.stop))
    rows = hashing.permute(key, positions, window, held.stop) - held.start
    return gather(blocks, rows, batch_rows)


def _state(starts: list[int], afters: list[After], window: int, first: int, rows: int) -> State:
    """The input's state at the start of the window that holds the next row."""
    at = (first + rows) // window * window
    piece = max(bisect_left(starts, at) - 1, 0)
    return {"input": afters[piece](at - starts[piece])}
