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
from ...blocks.block import ORDINALS, Block
from ...runtime.context import DrawSite, PassContext
from ...runtime.draws import RowScope
from ...runtime.lookahead import ahead
from ...runtime.work import Work
from ..base import After, State, Stream
from ..cursors import CursorForm
from ..feed import Feed
from ..user_code import user_error
from .base import Batching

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
class Batch(Batching):
    """Subclasses change how rows become batches by overriding `collate`."""

    size: int | Callable[[BatchInfo], Any]
    drop_remainder: bool
    reads_on_demand = True
    # Where a size function draws.
    size_site: DrawSite | None = field(default=None, kw_only=True)
    # Whether the engine inserted its input, to choose a rank's rows. That operator must not show in
    # the state, so the state holds the cursor that the operator wraps.
    is_sliced: bool = field(default=False, kw_only=True)

    @cached_property
    def row_columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.source.columns if name != ORDINALS)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.row_columns

    @cached_property
    def indexed(self) -> bool:
        return self.source.indexed and isinstance(self.size, int)

    @cached_property
    def varies(self) -> bool:
        return self.source.varies

    @cached_property
    def rows_ahead(self) -> int:
        return -(-self.source.rows_ahead // self.size) if isinstance(self.size, int) else 0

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
        ordinals, offsets = offset_math.spans(starts, sizes), offset_math.from_lengths(sizes)
        return self.collate(
            self.source.take(ordinals, context), offsets, ordinals, positions, context
        )

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": lambda cursor: self.source.accepts(self._input_cursor(state))}

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, context, self._input_cursor(state) if state else {})
        sizer = context.runtime.sizer(self.name)

        def requests(number: int) -> Iterator[tuple[Work, After]]:
            while True:
                if isinstance(self.size, int):
                    size = self.size
                    count = min(max(1, feed.fill(size, size * feed.asked) // size), sizer.rows)
                else:
                    size, count = self._size_of(number, context) if feed.fill(1) else 1, 1
                piece = feed.gather(size * count)
                if piece is None or (self.drop_remainder and len(piece.block) < size):
                    return
                total = len(piece.block)
                offsets = np.minimum(np.arange(0, total + size, size), total)
                numbers = np.arange(number, number + len(offsets) - 1)
                work = self.collate(piece.block, offsets, piece.ordinals, numbers, context)
                yield work, partial(self._state, piece.after, size, total)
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

    def _input_cursor(self, state: State) -> Any:
        if not self.is_sliced:
            return state.get("input")
        return {"at": state["at"] * self.size, "input": state.get("input")}

    def _state(self, after: After, size: int, total: int, batches: int) -> State:
        cursor = after(min(batches * size, total))
        return {"input": cursor["input"] if self.is_sliced else cursor}

    def _size_of(self, number: int, context: PassContext) -> int:
        assert not isinstance(self.size, int) and self.size_site
        with RowScope(context.key(self.size_site)) as scope:
            scope.ordinal = number
            try:
                size = self.size(BatchInfo(number, context.epoch))
            except Exception as error:
                raise user_error(error) from error
        if not isinstance(size, int | np.integer) or not 1 <= size <= MOST_BATCH_SIZE:
            expected = f"an int from 1 to {MOST_BATCH_SIZE}"
            raise PipelineError(f"batch_size gave {size!r} for batch {number}, not {expected}")
        return int(size)


@dataclass(frozen=True, eq=False, repr=False)
class PaddedBatch(Batch):
    """Pads to the largest cell of the whole batch, so no rank may read only its own slice."""
