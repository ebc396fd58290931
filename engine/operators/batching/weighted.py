"""`batch_by_weight`: consecutive rows, as many as a budget allows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ....schema.types import Array
from ...kernels.grouping import Scales
from ...runtime.context import PassContext
from ..base import State, Stream
from ..cursors import CursorForm
from .backlog import Backlog, Marks
from .base import Groups
from .measuring import Measuring


@dataclass(frozen=True, eq=False, repr=False)
class WeightedBatch(Measuring):
    """Its state is the input's after the last delivered row."""

    budget: int
    overshoot: bool

    @cached_property
    def sequences(self) -> frozenset[str]:
        # A column that is weighed by its length is expected to vary in it.
        weighed = self.reads if self.function is None else ()
        return super().sequences.union(weighed)

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        return self.deliver(self._groups(context, state.get("input", {})), context)

    def _groups(self, context: PassContext, start: State) -> Iterator[Groups]:
        backlog, scales = Backlog(), Scales(self.budget, self.overshoot, start.get("at", 0))
        for piece, weights in self.measured(context, start):
            backlog.add(piece, weights)
            if len(ends := scales.add(weights)):
                yield _release(backlog, ends)
        if backlog:
            yield _release(backlog, None)


def _release(backlog: Backlog, ends: Array | None) -> Groups:
    """The batches that end at these ordinals, or else all that is left as one."""
    (ordinals, _, marks), block = backlog.held(), backlog.joined()
    ends = ordinals[-1:] + 1 if ends is None else ends
    offsets = np.append(0, ends - ordinals[0])
    backlog.keep(ordinals >= ends[-1])
    return Groups(block, ordinals, offsets, partial(_state, marks, ends))


def _state(marks: Marks, ends: Array, batches: int) -> State:
    return {"input": marks.before(int(ends[batches - 1]))}
