"""Operators that choose and reorder the rows of one input, and never look inside them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from ..blocks.block import Block
from ..kernels import hashing
from ..runtime.context import PassContext
from ..runtime.lookahead import ahead
from ..runtime.task import Place, Stage
from ..runtime.work import Work
from .base import ENDLESS, After, Operator, State, Stream
from .deferring import Deferring
from .feed import Feed, holding
from .filters import keeping

# A random filter may leave some passes empty, but this many in a row are a mistake.
_MOST_EMPTY_PASSES = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Reorder(Operator):
    """On indexed input, this is arithmetic on positions: rows are read last."""

    reads_on_demand = True

    @cached_property
    def indexed(self) -> bool:
        return all(item.indexed for item in self.inputs)

    @cached_property
    def varies(self) -> bool:
        return any(item.varies for item in self.inputs)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted

    def reach(self, limit: int, context: PassContext) -> int:
        return self.source.reach(limit, context)

    def locate(self, positions: Array, context: PassContext) -> Array:
        """The input's positions for these positions of the output."""
        return positions

    def take(self, positions: Array, context: PassContext) -> Work:
        return self.source.take(self.locate(positions, context), context)


@dataclass(frozen=True, eq=False, repr=False)
class Take(Reorder):
    count: int

    @cached_property
    def endless(self) -> bool:
        return False

    def reach(self, limit: int, context: PassContext) -> int:
        return self.source.reach(min(limit, self.count), context)

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, context, state)
        while feed.at < self.count and (piece := feed.pull(self.count - feed.at)):
            yield piece.block, piece.after


@dataclass(frozen=True, eq=False, repr=False)
class Stride(Reorder, Deferring):
    """Every `step`-th row from `first` on: `skip` and `shard`."""

    first: int
    step: int

    def reach(self, limit: int, context: PassContext) -> int:
        rows = self.source.reach(self.first + (limit - 1) * self.step + 1, context) if limit else 0
        return max(0, -((self.first - rows) // self.step))

    def locate(self, positions: Array, context: PassContext) -> Array:
        located: Array = self.first + positions * self.step
        return located

    def stream(self, context: PassContext, state: State) -> Stream:
        feed, sizer = (
            Feed(self.feeder, context, state.get("input", {})),
            context.runtime.sizer(self.name),
        )

        def selections() -> Iterable[tuple[Block, Array, After]]:
            while piece := feed.pull(sizer.rows * self.step if self.deferred else ENDLESS):
                behind = self.first - piece.start
                rows = np.arange(max(behind, behind % self.step), len(piece.block), self.step)
                if len(rows):
                    yield piece.block.take(rows), piece.start + rows, keeping(piece.after, rows)

        if not self.deferred:
            return ((block, after) for block, _, after in selections())
        return ahead(
            ((self.catch_up(b, o, context), after) for b, o, after in selections()), context, sizer
        )


@dataclass(frozen=True, eq=False, repr=False)
class EvenShard(Reorder):
    """One of `count` equally long shards of an indexed input, wrapping round to fill the last.

    Its rows are every `count`-th or, if `contiguous`, one stretch.
    """

    count: int
    shard_id: int
    contiguous: bool = False

    def reach(self, limit: int, context: PassContext) -> int:
        return -(-self.source.reach(limit * self.count, context) // self.count)

    def locate(self, positions: Array, context: PassContext) -> Array:
        total = self.source.reach(ENDLESS, context)
        step, gap = (1, -(-total // self.count)) if self.contiguous else (self.count, 1)
        located: Array = (positions * step + self.shard_id * gap) % total
        return located


@dataclass(frozen=True, eq=False, repr=False)
class Part(Reorder):
    """One part of a `split`: a fixed stretch of an input whose own orders are held still."""

    first: int
    count: int
    total: int
    seed: int
    randomize: bool

    def reach(self, limit: int, context: PassContext) -> int:
        found = self.source.reach(ENDLESS, self._held_still(context))
        if found != self.total:
            raise PipelineError(f"the input had {self.total} rows when it was split, now {found}")
        return min(limit, self.count)

    def take(self, positions: Array, context: PassContext) -> Work:
        positions = positions + self.first
        if self.randomize:
            key = hashing.combine(self.seed, 0)
            positions = hashing.permute(key, positions, self.total, self.total)
        return self.source.take(positions, self._held_still(context))

    def _held_still(self, context: PassContext) -> PassContext:
        return context._replace(fixed_order=hashing.combine(self.seed, 1))


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Reorder):
    count: int | None
    level: int

    @cached_property
    def indexed(self) -> bool:
        return self.source.indexed and self.source.steady

    @cached_property
    def endless(self) -> bool:
        return self.count is None or self.source.endless

    def reach(self, limit: int, context: PassContext) -> int:
        if self.count is None and limit >= ENDLESS and not self.indexed:
            return limit
        rows = self.source.reach(limit, context)
        return min(limit, rows * (self.count or limit))

    def take(self, positions: Array, context: PassContext) -> Work:
        passes, within = np.divmod(positions, self.source.reach(int(positions.max()) + 1, context))
        if not self.source.varies:
            return self.source.take(within, context)
        parts, order = grouped(passes, within)
        works = [
            self.source.take(rows, context.branch(self.level, number)) for number, rows in parts
        ]
        return works[0] if len(works) == 1 else context.work(self._merge, *works, args=(order,))

    def stream(self, context: PassContext, state: State) -> Stream:
        resumed, empty_passes = state.get("input", {}), 0
        for number in itertools.count(state.get("pass", 0)):
            if number == self.count:
                return
            feed = Feed(self.source, context.branch(self.level, number), resumed)
            for piece in feed:
                yield piece.block, holding(piece.after, **{"pass": number})
            empty_passes = 0 if feed.at else empty_passes + 1
            if empty_passes and self.count is None:
                return
            if empty_passes == _MOST_EMPTY_PASSES and number + 1 != self.count:
                raise PipelineError(f"the input has been empty for {empty_passes} passes in a row")
            resumed = {}

    @cached_property
    def _merge(self) -> Stage:
        return Stage(self.name, _merge, Place.GLUE)


def grouped(keys: Array, values: Array) -> tuple[list[tuple[int, Array]], Array | None]:
    """The values of each key, and the rows (if any) that put the joined groups back in order."""
    order = None
    if (keys[1:] < keys[:-1]).any():
        by_key = np.argsort(keys, kind="stable")
        keys, values, order = keys[by_key], values[by_key], np.empty_like(by_key)
        order[by_key] = np.arange(len(by_key))
    starts = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return [(int(keys[a]), values[a:b]) for a, b in itertools.pairwise(starts)], order


def merged(blocks: list[Block], order: Array | None) -> Block:
    block = Block.concat(blocks)
    return block if order is None else block.take(order)


def _merge(*blocks_then_order: Any) -> Block:
    *blocks, order = blocks_then_order
    return merged(blocks, order)
