"""`mix`: each row from an input that is chosen at random."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...runtime.context import DrawSite, PassContext
from ...runtime.draws import Draws
from ..base import State, Stream
from ..feed import Feed
from ..order import Reorder
from .concat import Union
from .weaving import weave


@dataclass(frozen=True, eq=False, repr=False)
class Mix(Union):
    """Each row's draw picks an input by weight, among those that have not run out."""

    weights: tuple[float, ...]
    until_all_end: bool
    site: DrawSite

    @cached_property
    def indexed(self) -> bool:
        return False

    @cached_property
    def endless(self) -> bool:
        used = [item.endless for item, w in zip(self.inputs, self.weights, strict=True) if w]
        return any(used) if self.until_all_end else all(used)

    def reach(self, limit: int, context: PassContext) -> int:
        if not self.until_all_end:
            return super(Reorder, self).reach(limit, context)
        used = (number for number, weight in enumerate(self.weights) if weight)
        return min(
            limit, sum(self.inputs[n].reach(limit, context.branch(self.level, n)) for n in used)
        )

    def stream(self, context: PassContext, state: State) -> Stream:
        states = state.get("inputs", [{}] * len(self.inputs))
        feeds = {
            number: Feed(item, context.branch(self.level, number), states[number])
            for number, item in enumerate(self.inputs)
        }
        at, ended = state.get("at", 0), tuple(state.get("ended", ()))
        sizer, admit = context.runtime.sizer(self.name), self.admitting(context)
        while alive := [n for n, weight in enumerate(self.weights) if weight and n not in ended]:
            bounds = np.cumsum([self.weights[number] for number in alive])
            draws = Draws(context.key(self.site), np.arange(at, at + sizer.rows)).uniform(1)[:, 0]
            picks = np.array(alive)[np.searchsorted(bounds[:-1], draws * bounds[-1], side="right")]
            if woven := weave(feeds, picks, sizer, admit):
                yield woven.block, partial(_mixed_state, woven.states, ended)
                at += len(woven.block)
            elif self.until_all_end:
                ended = (*ended, int(picks[0]))
            else:
                return


def _mixed_state(
    states: Callable[[int], dict[int, State]], ended: tuple[int, ...], rows: int
) -> State:
    return {"inputs": list(states(rows).values()), "ended": list(ended)}
