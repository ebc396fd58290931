"""Operators that choose and reorder the rows of one input, and never look inside them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...schema.arrays import stable_order
from ...schema.errors import PipelineError
from ...schema.types import Array
from ..blocks.block import Block
from ..kernels import hashing
from ..runtime.context import PassContext
from ..runtime.task import Place, Stage
from ..runtime.work import Work
from .base import ENDLESS, After, Operator, State, Stream
from .cursors import CursorForm, below, list_of, optional
from .feed import Feed, holding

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
    passes_ids = shares_cursor = True

    @cached_property
    def endless(self) -> bool:
        return False

    def reach(self, limit: int, context: PassContext) -> int:
        return self.source.reach(min(limit, self.count), context)

    def identify(self, positions: Array, context: PassContext) -> Array:
        return self.source.identify(positions, context)

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, context, state)
        while feed.at < self.count and (piece := feed.pull(self.count - feed.at)):
            yield piece.block, piece.after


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
    # A lane's passes differ in length.
    is_in_lanes: bool = False
    passes_ids = True

    @cached_property
    def indexed(self) -> bool:
        return self.source.indexed and self.source.steady and not self.is_in_lanes

    @cached_property
    def endless(self) -> bool:
        return self.count is None or self.source.endless

    def reach(self, limit: int, context: PassContext) -> int:
        if self.count is None and limit >= ENDLESS and not self.indexed:
            return limit
        rows = self.source.reach(limit, context)
        return min(limit, rows * (self.count or limit))

    def take(self, positions: Array, context: PassContext) -> Work:
        passes, within = self.addresses(positions, context)
        if not self.source.varies:
            return self.source.take(within, context)
        parts, order = grouped(passes, within)
        works = [self.source.take(rows, self.input_context(n, context)) for n, rows in parts]
        return works[0] if len(works) == 1 else context.work(self._merge, *works, args=(order,))

    def identify(self, positions: Array, context: PassContext) -> Array:
        return regrouped(
            *self.addresses(positions, context),
            lambda number, rows: self.source.identify(rows, self.input_context(number, context)),
        )

    def addresses(self, positions: Array, context: PassContext) -> tuple[Array, Array]:
        """The pass that has each row, and the row's position there."""
        return np.divmod(positions, self.source.reach(int(positions.max()) + 1, context))

    def input_context(self, number: int, context: PassContext) -> PassContext:
        return context.branch(self.level, number)

    def cursor_form(self, state: State) -> CursorForm:
        accepts = self.source.accepts
        is_pass = below(self.count or ENDLESS)
        return {"pass": is_pass, "input": accepts, "next": optional(list_of(accepts))}

    def stream(self, context: PassContext, state: State) -> Stream:
        empty_passes = 0
        # With fewer rows than lanes, most passes have nothing for a lane.
        most = _MOST_EMPTY_PASSES + (30 * context.lane.count if context.lane else 0)
        for number, cursor, after in in_turn(state, "pass", self.count):
            if empty_passes == most:
                raise PipelineError(f"the input has been empty for {most} passes in a row")
            empty_passes = 0 if cursor else empty_passes + 1
            for piece in self.source.open(self.input_context(number, context), cursor):
                empty_passes = 0
                yield piece.block, after(piece.after)
            if empty_passes and self.count is None and context.lane is None:
                return

    @cached_property
    def _merge(self) -> Stage:
        return Stage(self.name, _merge, Place.GLUE)


def in_turn(
    state: State, key: str, count: int | None
) -> Iterator[tuple[int, State, Callable[[After], After]]]:
    """The number and cursor of each pass or input that is left, and how to wrap its states.

    After `adapt=True`, the "next" ones may have cursors before they start.
    """
    first, cursors = state.get(key, 0), [state.get("input", {}), *state.get("next", ())]
    for number in itertools.count(first) if count is None else range(first, count):
        cursor, *cursors = cursors or [{}]
        fields = {key: number, "next": cursors} if cursors else {key: number}
        yield number, cursor, partial(holding, **fields)


def regrouped(keys: Array, values: Array, function: Callable[[int, Array], Array]) -> Array:
    """The function's results for the values of each key, in the order of the values."""
    parts, order = grouped(keys, values)
    results = np.concatenate([function(key, group) for key, group in parts])
    return results if order is None else results[order]


def grouped(keys: Array, values: Array) -> tuple[list[tuple[int, Array]], Array | None]:
    """The values of each key, and the rows (if any) that put the joined groups back in order."""
    order = None
    if (keys[1:] < keys[:-1]).any():
        ranks = keys - keys.min()
        by_key = stable_order(ranks, ranks.max())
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
