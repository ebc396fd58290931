"""Has a batch read only one rank's rows, rather than cut them out of the finished batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ....schema.types import Array
from ...blocks.block import ORDINALS, Block
from ...runtime.context import PassContext
from ...runtime.lookahead import skipping
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import After, Operator, State, Stream, is_plain
from ..combining.zip import Zip
from ..feed import Feed
from ..order import Reorder
from ..rowwise import Project, Rename
from ..select import Select, Stride
from .batch import Batch
from .distribute import RankSlice
from .lanes import Lanes


def sliced(operator: Operator, rank_slice: RankSlice) -> Operator | None:
    """An operator with the output of `Distribute`, if every batch below can read just its slice."""
    # Padding and per-batch functions, which are subclasses, need to see the whole batch.
    if type(operator) is Batch and isinstance(operator.size, int):
        return _sliced_batch(operator, operator.size, rank_slice)
    if isinstance(operator, Project):
        operator = replace(operator, names=operator.names + rank_slice.columns)
    elif isinstance(operator, Zip) or not isinstance(operator, Reorder | Rename):
        return None
    inputs = [found for item in operator.inputs if (found := sliced(item, rank_slice))]
    return replace(operator, inputs=tuple(inputs)) if len(inputs) == len(operator.inputs) else None


def _sliced_batch(batch: Batch, size: int, rank_slice: RankSlice) -> Operator | None:
    rows = batch.source
    if set(rank_slice.columns) & set(batch.columns):
        return None
    if isinstance(rows, Lanes) and rows.rank_slice.world_size == 1:
        rows = replace(rows, rank_slice=rank_slice)
    elif batch.is_sliced:
        return None
    else:
        name = f"{batch.name} rows"
        rows = RankRows(name, (rows,), rank_slice, size, batch.drop_remainder, adds_ordinals=True)
    share = size // rank_slice.world_size
    return replace(batch, inputs=(rows,), size=share, drop_remainder=False, is_sliced=True)


@dataclass(frozen=True, eq=False, repr=False)
class RankRows(Select):
    """One rank's rows of each batch of `size` rows."""

    rank_slice: RankSlice
    size: int
    drop_remainder: bool

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (*self.source.columns, *self.rank_slice.columns, ORDINALS)

    @cached_property
    def rows_ahead(self) -> int:
        return -(-self.source.rows_ahead // self.rank_slice.world_size)

    @property
    def remark(self) -> str:
        return f"only {self.rank_slice}"

    def reach(self, limit: int, context: PassContext) -> int:
        rows = self.source.reach(-(-limit // self._share) * self.size, context)
        return min(limit, self._kept(rows))

    def take(self, positions: Array, context: PassContext) -> Work:
        total = self.source.reach((int(positions.max()) // self._share + 1) * self.size, context)
        ordinals, mask = self._choose(positions, total)
        rows = self.source.take(ordinals, context)
        return context.work(self._stage, rows, args=(self._added(ordinals, mask),))

    def stream(self, context: PassContext, state: State) -> Stream:
        cursor = state.get("input", {})
        if self.source.indexed and is_plain(cursor):
            return self._by_position(context, cursor.get("at", 0))
        return self._from_feed(Feed(self.source, context, cursor))

    def _from_feed(self, feed: Feed) -> Stream:
        while piece := feed.gather_groups(self.size):
            total = len(piece.block)
            rows, mask = self._choose(np.arange(self._kept(total)), total)
            block = piece.block.take(rows).with_columns(self._added(piece.start + rows, mask))
            yield block, partial(self._state, piece.after, total)

    def _by_position(self, context: PassContext, first: int) -> Iterator[tuple[Block, After]]:
        """After a change of the batch size, batches start at a row that they do not divide."""
        rest = Stride(f"{self.name} rest", self.inputs, first, 1)
        for block, start, _ in replace(self, name=rest.name, inputs=(rest,)).open(context, {}):
            total = rest.reach(-(-(start + len(block)) // self._share) * self.size, context)
            after = partial(self._state, lambda rows: {"at": first + rows}, total)
            yield block, partial(skipping, after, start)

    def _state(self, after: After, total: int, rows: int) -> State:
        return {"input": after(min(-(-rows // self._share) * self.size, total))}

    def _kept(self, rows: int) -> int:
        batches, rest = divmod(rows, self.size)
        last = 0 if self.drop_remainder else -(-rest // self.rank_slice.world_size)
        return batches * self._share + last

    def _choose(self, positions: Array, total: int) -> tuple[Array, Array]:
        """The input's rows at these positions, and which of them are not filler."""
        batches, within = np.divmod(positions, self._share)
        starts = batches * self.size
        rows, mask = self.rank_slice.place(within, np.minimum(self.size, total - starts))
        return starts + rows, mask

    def _added(self, ordinals: Array, mask: Array) -> dict[str, Array]:
        return {**dict.fromkeys(self.rank_slice.columns, mask), ORDINALS: ordinals}

    @property
    def _share(self) -> int:
        return self.size // self.rank_slice.world_size

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, Block.with_columns, Place.GLUE)
