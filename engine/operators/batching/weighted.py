"""`batch_by_weight`: as many rows as a budget allows, in their order or sorted in windows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ....schema import offsets as offset_math
from ....schema.types import Array
from ...blocks import row_ids
from ...kernels import hashing
from ...kernels.grouping import Scales
from ...runtime.context import DrawSite, PassContext
from ..base import State, Stream
from ..cursors import CursorForm, is_count, optional
from .backlog import Backlog, Marks
from .base import Groups
from .measuring import Measuring


@dataclass(frozen=True, eq=False, repr=False)
class WeightedBatch(Measuring):
    """Its state is the input's after the last delivered row."""

    budget: float
    overshoot: bool
    counts_padding: bool
    multiple: int

    takes_fractions = True

    @cached_property
    def sequences(self) -> frozenset[str]:
        # A column that is weighed by its length is expected to vary in it.
        weighed = self.reads if self.function is None else ()
        return super().sequences.union(weighed)

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        return self.deliver(self._groups(context, state), context)

    def _scales(self, ordinal: int) -> Scales:
        return Scales(self.budget, self.overshoot, self.counts_padding, self.multiple, ordinal)

    def _groups(self, context: PassContext, state: State) -> Iterator[Groups]:
        start = state.get("input", {})
        backlog, scales = Backlog(), self._scales(start.get("at", 0))
        for piece, weights in self.measured(context, start):
            backlog.add(piece, weights)
            if len(ends := scales.add(weights)):
                yield _release(backlog, ends)
        if backlog:
            yield _release(backlog, None)


@dataclass(frozen=True, eq=False, repr=False)
class SortedWeightedBatch(WeightedBatch):
    """Sorts each `window` of rows by weight, cuts it into batches, and shuffles those.

    The state is the input's before the window, and how many of its batches are "done". For
    `adapt=True` it also has the ids of the window's rows, as "delivered" or "waiting".
    """

    window: int
    order: DrawSite

    def cursor_form(self, state: State) -> CursorForm:
        ids = optional(row_ids.is_encoded)
        return {"input": self.source.accepts, "done": is_count, "delivered": ids, "waiting": ids}

    def _groups(self, context: PassContext, state: State) -> Iterator[Groups]:
        start, done = state.get("input", {}), state.get("done", 0)
        backlog, first = Backlog(), start.get("at", 0)
        for piece, weights in self.measured(context._replace(tracks_rows=True), start):
            backlog.add(piece, weights)
            while piece.start + len(weights) >= first + self.window:
                yield self._sorted(backlog, context, done)
                first, done = first + self.window, 0
        if backlog:
            yield self._sorted(backlog, context, done)

    def _sorted(self, backlog: Backlog, context: PassContext, done: int) -> Groups:
        """The batches of the first window that is held, apart from those that are done."""
        ordinals, weights, marks = backlog.held()
        size = min(self.window, len(ordinals))
        by_weight = np.argsort(-weights[:size], kind="stable")
        bounds = np.union1d(self._scales(0).add(weights[by_weight]), [0, size])
        key, count = hashing.combine(context.key(self.order), int(ordinals[0])), len(bounds) - 1
        turns = hashing.permute(key, np.arange(count), count, count)
        sizes = np.diff(bounds)[turns]
        rows = by_weight[offset_math.spans(bounds[turns], sizes)]
        block, offsets = backlog.take(rows), offset_math.from_lengths(sizes)
        backlog.keep(np.arange(len(ordinals)) >= size)
        assert block.ids is not None
        after = partial(_state_in_window, marks, int(ordinals[0]), block.ids, offsets, done)
        return Groups(block, ordinals[rows], offsets[done:], after)


def _state_in_window(
    marks: Marks, first: int, ids: Array, offsets: Array, skipped: int, batches: int
) -> State:
    rows = int(offsets[skipped + batches])
    if rows == len(ids):
        return {"input": marks.before(first + rows), "done": 0}
    record = {"delivered": row_ids.as_set(ids[:rows]), "waiting": row_ids.as_set(ids[rows:])}
    return {"input": marks.before(first), "done": skipped + batches, **record}


def _release(backlog: Backlog, ends: Array | None) -> Groups:
    """The batches that end at these ordinals, or else all that is left as one."""
    (ordinals, _, marks), block = backlog.held(), backlog.joined()
    ends = ordinals[-1:] + 1 if ends is None else ends
    offsets = np.append(0, ends - ordinals[0])
    backlog.keep(ordinals >= ends[-1])
    return Groups(block, ordinals, offsets, partial(_state, marks, ends))


def _state(marks: Marks, ends: Array, batches: int) -> State:
    return {"input": marks.before(int(ends[batches - 1]))}
