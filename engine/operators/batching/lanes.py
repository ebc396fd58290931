"""`distribute(lanes=n)`: independent copies of a pipeline, of which a rank runs only its own."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....schema.errors import PipelineError
from ...blocks.block import Block
from ...runtime.context import Lane, PassContext
from ..base import After, Operator, State, Stream, walk
from ..cursors import CursorForm, of_form
from ..feed import Feed
from ..sources.iterables import IterableSource
from .batch import Batch
from .distribute import RankSlice


def with_lanes(operator: Operator, count: int, name: str) -> Operator:
    """The operator, with what precedes the nearest batch below it running as `count` lanes."""
    if not isinstance(operator, Batch):
        return replace(operator, inputs=(with_lanes(operator.source, count, name),))
    assert isinstance(operator.size, int)
    lanes = Lanes(name, operator.inputs, count, operator.size, RankSlice(1, 0, None))
    return replace(operator, inputs=(lanes,), is_sliced=True)


@dataclass(frozen=True, eq=False, repr=False)
class Lanes(Operator):
    """A rank's rows of each global batch, which holds an equal run of rows from each lane.

    The state has a cursor for each lane that the rank runs, under the lane's number.
    """

    count: int
    size: int
    rank_slice: RankSlice

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns + self.rank_slice.columns

    @cached_property
    def endless(self) -> bool:
        return True

    @cached_property
    def own(self) -> range:
        """The lanes that this rank's slice touches."""
        return range(self._slice.start // self._run, -(-self._slice.stop // self._run))

    @property
    def remark(self) -> str:
        return f"runs lanes {self.own[0]} to {self.own[-1]} of {self.count}"

    def check(self) -> None:
        for operator in walk(self.source):
            if isinstance(operator, IterableSource) and operator.holds_its_position:
                problem = (
                    "lanes would share this one iterator; pass a function that makes a new one"
                )
                raise PipelineError(problem, stage=operator.name)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted

    def reach(self, limit: int, context: PassContext) -> int:
        return limit

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": of_form({"lanes": self._has_own_lanes})}

    def stream(self, context: PassContext, state: State) -> Stream:
        saved, run = state.get("input", {}).get("lanes", {}), self._run
        sizer = context.runtime.sizer(self.name)
        context = context._replace(open_lanes=len(self.own))
        feeds = [
            Feed(self.source, context._replace(lane=Lane(n, self.count)), saved.get(str(n), {}))
            for n in self.own
        ]
        lanes, within = np.divmod(np.array(self._slice) - self.own[0] * run, run)
        while True:
            began = time.perf_counter()
            ready = min(feed.fill(sizer.rows * run) for feed in feeds)
            steps, waited = max(1, min(sizer.rows, ready // run)), time.perf_counter() - began
            pieces = [piece for feed in feeds if (piece := feed.gather(steps * run))]
            if ready < run:
                raise PipelineError("a lane's input has ended; repeat() it, so that it never does")
            rows = lanes * (steps * run) + within + run * np.arange(steps)[:, None]
            block = Block.concat([piece.block for piece in pieces]).take(rows.ravel())
            sizer.observe(steps, waited, block.nbytes)
            mask = dict.fromkeys(self.rank_slice.columns, np.ones(len(block), np.bool_))
            yield block.with_columns(mask), partial(self._state, [p.after for p in pieces])

    def _state(self, afters: list[After], rows: int) -> State:
        count = rows // len(self._slice) * self._run
        cursors = {str(n): after(count) for n, after in zip(self.own, afters, strict=True)}
        return {"input": {"lanes": cursors}}

    def _has_own_lanes(self, cursors: Any) -> bool:
        if not isinstance(cursors, Mapping):
            return False
        if missing := [number for number in self.own if str(number) not in cursors]:
            raise ValueError(
                f"The state lacks lane {missing[0]}, which this rank runs. Load the state that "
                "this rank saved, or join those of all ranks with merge_states()."
            )
        return all(self.source.accepts(cursors[str(number)]) for number in self.own)

    @property
    def _run(self) -> int:
        return self.size // self.count

    @property
    def _slice(self) -> range:
        share = self.size // self.rank_slice.world_size
        return range(self.rank_slice.rank * share, (self.rank_slice.rank + 1) * share)
