"""Operators that keep rows by their ordinals alone, and so can do it before the rows are made."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...schema.types import Array
from ..blocks.block import ORDINALS, Block
from ..kernels import hashing
from ..runtime.context import Lane, PassContext
from ..runtime.work import Work
from .base import State, Stream, keeping
from .cursors import CursorForm
from .feed import Feed
from .order import Reorder


@dataclass(frozen=True, eq=False, repr=False)
class Select(Reorder):
    """On a stream, the optimizer moves it below maps, which then run only on the rows it keeps.

    It then adds the column `ORDINALS`, so that they draw as they would have. States are the same,
    since maps add nothing to them.
    """

    adds_ordinals: bool = field(default=False, kw_only=True)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns + (ORDINALS,) * self.adds_ordinals

    def kept_from(self, start: int, stop: int, context: PassContext) -> Array:
        """The ordinals that it keeps in that range of the input."""
        raise NotImplementedError

    def rows_for(self, count: int, start: int) -> int:
        """How many input rows from `start` on are needed, at least, for `count` more rows."""
        return count

    def source_context(self, context: PassContext) -> PassContext:
        return context

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, self.source_context(context), state.get("input", {}))
        while feed.fill(1, self.rows_for(feed.asked, feed.at)) or feed.failed:
            piece = feed.pull()
            assert piece is not None
            ordinals = self.kept_from(piece.start, feed.at, context)
            rows = ordinals - piece.start
            yield self.numbered(piece.block.take(rows), ordinals), keeping(piece.after, rows)

    def numbered(self, block: Block, ordinals: Array) -> Block:
        return block.with_columns({ORDINALS: ordinals}) if self.adds_ordinals else block


@dataclass(frozen=True, eq=False, repr=False)
class Stride(Select):
    """Every `step`-th row from `first` on: `skip` and `shard`."""

    first: int
    step: int

    def reach(self, limit: int, context: PassContext) -> int:
        rows = self.source.reach(self.first + (limit - 1) * self.step + 1, context) if limit else 0
        return max(0, -((self.first - rows) // self.step))

    def locate(self, positions: Array, context: PassContext) -> Array:
        located: Array = self.first + positions * self.step
        return located

    def kept_from(self, start: int, stop: int, context: PassContext) -> Array:
        return np.arange(start + self.rows_for(1, start) - 1, stop, self.step)

    def rows_for(self, count: int, start: int) -> int:
        behind = self.first - start
        return max(behind, behind % self.step) + (count - 1) * self.step + 1


@dataclass(frozen=True, eq=False, repr=False)
class LanePart(Select):
    """A lane's part of a source that cannot deal itself out, as files do.

    Each round of as many rows as there are lanes gives one to each, starting at a drawn lane.
    """

    @cached_property
    def varies(self) -> bool:
        return True

    @cached_property
    def steady(self) -> bool:
        return False

    def source_context(self, context: PassContext) -> PassContext:
        return context._replace(lane=None)

    def reach(self, limit: int, context: PassContext) -> int:
        lanes = _lane(context).count
        total = self.source.reach(limit * lanes, self.source_context(context))
        rounds = total // lanes
        return min(limit, rounds + len(self.kept_from(rounds * lanes, total, context)))

    def locate(self, positions: Array, context: PassContext) -> Array:
        index, lanes = _lane(context)
        turns = hashing.uniform(context.dealing_key(), positions, 1)[:, 0] * lanes
        located: Array = positions * lanes + (index + turns.astype(np.int64)) % lanes
        return located

    def take(self, positions: Array, context: PassContext) -> Work:
        return self.source.take(self.locate(positions, context), self.source_context(context))

    def kept_from(self, start: int, stop: int, context: PassContext) -> Array:
        lanes = _lane(context).count
        ordinals = self.locate(np.arange(start // lanes, -(-stop // lanes)), context)
        kept: Array = ordinals[(ordinals >= start) & (ordinals < stop)]
        return kept


def _lane(context: PassContext) -> Lane:
    """Questions about columns are asked outside any lane, and see all rows."""
    return context.lane or Lane(0, 1)
