"""`batch`: consecutive rows, a fixed number at a time or as many as a function says."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....schema import offsets as offset_math
from ....schema.errors import PipelineError
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import DrawSite, PassContext
from ...runtime.draws import RowScope
from ...runtime.lookahead import ahead
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import After, Piece, State, Stream
from ..deferring import Deferring
from ..feed import Feed
from ..user_code import user_error
from .base import Batching
from .distribute import RankSlice

MOST_BATCH_SIZE = 2**31 - 1


class BatchInfo:
    """What a batch's functions are told about it."""

    def __init__(self, batch_num: int, epoch_num: int) -> None:
        self._batch_num, self._epoch_num = batch_num, epoch_num

    def get_batch_num(self) -> int:
        """The batch's number, from 0 in each pass."""
        return self._batch_num

    def get_epoch_num(self) -> int:
        """The iterator's epoch."""
        return self._epoch_num


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Batching, Deferring):
    """Subclasses change how rows become batches by overriding `collate`."""

    size: int | Callable[[BatchInfo], Any]
    drop_remainder: bool
    reads_on_demand = True
    # Where a size function draws.
    size_site: DrawSite | None = field(default=None, kw_only=True)
    # Set by the optimizer, when only one rank's slice of each batch is wanted.
    rank_slice: RankSlice | None = field(default=None, kw_only=True)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.row_columns + (self.rank_slice.columns if self.rank_slice else ())

    @cached_property
    def indexed(self) -> bool:
        return self.source.indexed and isinstance(self.size, int)

    @cached_property
    def varies(self) -> bool:
        return self.source.varies

    @cached_property
    def rows_ahead(self) -> int:
        return -(-self.source.rows_ahead // self.size) if isinstance(self.size, int) else 0

    @property
    def remark(self) -> str:
        return f"only {self.rank_slice}" if self.rank_slice else ""

    def reach(self, limit: int, context: PassContext) -> int:
        if not isinstance(self.size, int):
            return super().reach(limit, context)
        rows = self.source.reach(limit * self.size, context)
        return rows // self.size if self.drop_remainder else -(-rows // self.size)

    def take(self, positions: Array, context: PassContext) -> Work:
        assert isinstance(self.size, int)
        starts = positions * self.size
        total = self.source.reach(int(starts.max()) + self.size, context)
        sizes = np.minimum(self.size, total - starts)
        return self._batches(
            lambda rows: self.source.take(rows, context), starts, sizes, positions, context
        )

    def stream(self, context: PassContext, state: State) -> Stream:
        feed, sizer = (
            Feed(self.feeder, context, state.get("input", {})),
            context.runtime.sizer(self.name),
        )

        def requests(number: int) -> Iterator[tuple[Work, After]]:
            while True:
                if isinstance(self.size, int):
                    size = self.size
                    count = min(max(1, feed.fill(size) // size), sizer.rows)
                else:
                    size, count = self._size_of(number, context) if feed.fill(1) else 1, 1
                piece = feed.gather(size * count)
                if piece is None or (self.drop_remainder and len(piece.block) < size):
                    return
                starts = np.arange(piece.start, feed.at, size)
                sizes, numbers = np.minimum(size, feed.at - starts), number + np.arange(len(starts))
                work = self._batches(
                    partial(self._rows_of, piece, context), starts, sizes, numbers, context
                )
                yield work, partial(_after_batches, piece.after, size, len(piece.block))
                number += count

        return ahead(requests(state.get("at", 0)), context, sizer)

    def collate(
        self,
        rows: Work | Block,
        offsets: Array,
        ordinals: Array,
        numbers: Array,
        context: PassContext,
    ) -> Work:
        """The batches with these `numbers`, from the input rows with these `ordinals`."""
        return self.stacked(rows, offsets, ordinals, context)

    def _batches(
        self,
        fetch: Callable[[Array], Work | Block],
        starts: Array,
        sizes: Array,
        numbers: Array,
        context: PassContext,
    ) -> Work:
        if self.rank_slice is None:
            ordinals = offset_math.spans(starts, sizes)
            offsets = offset_math.from_lengths(sizes)
            return self.collate(fetch(ordinals), offsets, ordinals, numbers, context)
        within, offsets, mask = self.rank_slice.rows(sizes)
        ordinals = np.repeat(starts, np.diff(offsets)) + within
        work = self.collate(fetch(ordinals), offsets, ordinals, numbers, context)
        return context.work(self._mask, work, args=(mask, offsets))

    def _rows_of(self, piece: Piece, context: PassContext, ordinals: Array) -> Work | Block:
        block = piece.block.take(ordinals - piece.start) if self.rank_slice else piece.block
        return self.catch_up(block, ordinals, context) if self.deferred else block

    def _size_of(self, number: int, context: PassContext) -> int:
        assert not isinstance(self.size, int) and self.size_site
        with RowScope(context.key(self.size_site)).entered() as scope:
            scope.ordinal = number
            try:
                size = self.size(BatchInfo(number, context.epoch))
            except Exception as error:
                raise user_error(error) from error
        if not isinstance(size, int | np.integer) or not 1 <= size <= MOST_BATCH_SIZE:
            expected = f"an int from 1 to {MOST_BATCH_SIZE}"
            raise PipelineError(f"batch_size gave {size!r} for batch {number}, not {expected}")
        return int(size)

    @cached_property
    def _mask(self) -> Stage:
        assert self.rank_slice
        return Stage(f"{self.name} (mask)", self.rank_slice.with_mask, Place.GLUE)


@dataclass(frozen=True, eq=False, repr=False)
class PaddedBatch(Batch):
    """Pads to the largest cell of the whole batch, so no rank may read only its own slice."""


def _after_batches(after: After, size: int, total: int, batches: int) -> State:
    return {"input": after(min(batches * size, total))}
