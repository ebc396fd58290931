"""`shuffle`: positions are permuted on indexed input, and rows on a stream."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...schema.types import Array
from ..kernels import hashing
from ..runtime.context import DrawSite, PassContext
from .base import After, State, Stream
from .feed import Feed
from .order import Reorder


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle(Reorder):
    """Permutes consecutive windows of rows. A window of `ENDLESS` rows is a global shuffle."""

    window: int
    site: DrawSite

    @cached_property
    def varies(self) -> bool:
        return True

    def locate(self, positions: Array, context: PassContext) -> Array:
        window_end = (int(positions.max()) // self.window + 1) * self.window
        total = self.source.reach(window_end, context)
        return hashing.permute(context.key(self.site), positions, self.window, total)

    def stream(self, context: PassContext, state: State) -> Stream:
        feed, sizer = (
            Feed(self.source, context, state.get("input", {})),
            context.runtime.sizer(self.name),
        )
        at = state.get("at", 0)
        while piece := feed.gather_groups(self.window):
            block = piece.block
            # A large window goes out in parts, so that it is never held twice.
            step = max(1, len(block) * sizer.most_bytes // max(block.nbytes, 1))
            while at < feed.at:
                positions = np.arange(at, min(at + step, feed.at))
                rows = hashing.permute(context.key(self.site), positions, self.window, feed.at)
                after = partial(self._state, piece.after, at - piece.start)
                yield block.take(rows - piece.start), after
                at += len(rows)

    def _state(self, after: After, offset: int, rows: int) -> State:
        return {"input": after((offset + rows) // self.window * self.window)}
