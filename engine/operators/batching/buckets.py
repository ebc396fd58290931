"""`bucket_batch_by_length`: rows of similar length wait until they fill a batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....schema import offsets as offset_math
from ....schema.arrays import stable_order
from ....schema.types import Array
from ...blocks import row_ids
from ...blocks.row_ids import Stretch, Trail
from ...runtime.context import PassContext
from ..base import ENDLESS, State, Stream
from ..cursors import CursorForm, each, is_count, optional
from .backlog import Backlog, Marks
from .base import Groups
from .measuring import FAILED, Measuring
from .padding import UNBOUNDED

# If a row has waited for longer, the state leaves out the ids, to stay small.
_MOST_IDS = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class BucketBatch(Measuring):
    """Failed rows have one more bucket, with batches of one, so each comes out as it arrives.

    The state is the input's before the oldest waiting row and, for each bucket, the ordinal below
    which its rows are "done". A resumed run reads those again, and passes over them. For
    `adapt=True` it also has the ids of the rows since then, as "delivered" or "waiting".
    """

    boundaries: tuple[int, ...]
    batch_sizes: tuple[int, ...]
    to_boundary: bool
    drop_remainder: bool

    def cursor_form(self, state: State) -> CursorForm:
        ids, done = optional(row_ids.is_encoded), each([is_count] * len(self._sizes))
        return {"input": self.source.accepts, "done": done, "delivered": ids, "waiting": ids}

    def stream(self, context: PassContext, state: State) -> Stream:
        return self.deliver(self._groups(context._replace(tracks_rows=True), state), context)

    def _groups(self, context: PassContext, state: State) -> Iterator[Groups]:
        backlog, trail, sizes = Backlog(), Trail(), self._sizes
        done = np.array(state.get("done", [0] * len(sizes)), np.int64)
        waiting = np.zeros_like(sizes)
        for piece, lengths in self.measured(context, state.get("input", {})):
            buckets = np.searchsorted(self.boundaries, lengths, side="right")
            buckets[lengths == FAILED] = len(sizes) - 1
            assert piece.block.ids is not None
            trail.add(piece.start, piece.block.ids)
            new = None
            if piece.start < done.max():
                new = np.flatnonzero(piece.ordinals >= done[buckets])
            backlog.add(piece, buckets, new)
            waiting += np.bincount(buckets if new is None else buckets[new], minlength=len(sizes))
            if (waiting >= sizes).any():
                waiting %= sizes
                yield self._release(backlog, trail, done, at_end=False)
        if backlog and not self.drop_remainder:
            yield self._release(backlog, trail, done, at_end=True)

    def _release(self, backlog: Backlog, trail: Trail, done: Array, at_end: bool) -> Groups:
        """The full batches in the order that they filled, or the leftovers. Moves `done` on."""
        ordinals, buckets, marks = backlog.held()
        by_bucket = stable_order(buckets, len(done))
        counts = np.bincount(buckets, minlength=len(done))
        sizes = np.maximum(counts, 1) if at_end else self._sizes
        batch_counts, firsts = counts // sizes, offset_math.from_lengths(counts)[:-1]
        owners = np.repeat(np.arange(len(done)), batch_counts)
        turns = offset_math.spans(np.zeros_like(counts), batch_counts)
        starts = firsts[owners] + turns * sizes[owners]
        if not at_end:
            order = np.argsort(by_bucket[starts + sizes[owners] - 1])
            owners, starts = owners[order], starts[order]
        rows = by_bucket[offset_math.spans(starts, sizes[owners])]
        offsets = offset_math.from_lengths(sizes[owners])
        ends = ordinals[rows[offsets[1:] - 1]] + 1
        stretch = trail.since(
            max(min(int(ordinals[0]), int(done.max())), int(ends.min()) - _MOST_IDS)
        )
        progress = _Progress(stretch, marks, ordinals, buckets, done.copy(), owners, ends)
        done[:] = progress.done_after(len(ends))
        block = backlog.take(rows)
        backlog.keep(ordinals >= done[buckets])
        free_sizes = self._free_sizes[owners] if self.to_boundary else None
        return Groups(block, ordinals[rows], offsets, progress.state, free_sizes)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([*self.batch_sizes, 1], np.int64)

    @cached_property
    def _free_sizes(self) -> Array:
        return np.array([*(boundary - 1 for boundary in self.boundaries), UNBOUNDED, 0], np.int64)


class _Progress(NamedTuple):
    """The held rows' ordinals and buckets, and each released batch's bucket and end."""

    stretch: Stretch
    marks: Marks
    ordinals: Array
    buckets: Array
    done: Array
    owners: Array
    ends: Array

    def done_after(self, batches: int) -> Array:
        done = self.done.copy()
        np.maximum.at(done, self.owners[:batches], self.ends[:batches])
        return done

    def state(self, batches: int) -> State:
        done = self.done_after(batches)
        waiting = self.ordinals[self.ordinals >= done[self.buckets]]
        oldest = min(int(waiting.min(initial=ENDLESS)), int(done.max()))
        state, stop = {"input": self.marks.before(oldest), "done": done.tolist()}, int(done.max())
        if not 0 < stop - oldest <= _MOST_IDS:
            return state
        ids = self.stretch.between(oldest, stop)
        waits = np.isin(np.arange(oldest, stop), waiting)
        return state | {
            "delivered": row_ids.as_set(ids[~waits]),
            "waiting": row_ids.as_set(ids[waits]),
        }
