"""Turns a cursor of the saved pipeline into one of the current pipeline.

A cursor points at the oldest row that an open window still needs. Where something below a window
has changed, the window starts empty, and a `Ledger` takes the ids of the rows that it had delivered
down to the sources, which pass over them. Every "at" on the way grows by those rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..operators.base import State
from ..operators.continuation import renumbered
from ..runtime.context import PassContext
from .ledger import Ledger
from .matching import Matcher, Pair


@dataclass(frozen=True)
class Carrier:
    """Carries the cursors of one pass. `carry_step` knows the cursor of each kind of step."""

    carry_step: Callable[[Carrier, Pair, State], State]
    matcher: Matcher
    context: PassContext
    ledger: Ledger = field(default_factory=Ledger)
    # Whether this is a later pass than the one that the cursor was in.
    is_later: bool = False
    # Whether another lane has begun this later pass.
    is_begun: bool = False
    # For each `repeat`, the furthest pass that any lane has begun.
    furthest: dict[Pair, int] = field(default_factory=dict)

    def carry(self, pair: Pair, cursor: State) -> State:
        """The cursor for a step with the free steps that follow it."""
        if pair.is_same and not self.ledger:
            return cursor
        old, new = pair.dropping_kinds
        counts, inner = [], cursor
        for _ in old:
            inner = inner.get("from", inner)
            counts.append(inner.get("at", 0))
            inner = inner.get("input", {})
        before = self.ledger.delivered_count
        if self.ledger or not pair.is_same_step:
            inner = self.carry_step(self, pair, inner)
        if not (inner or cursor):
            return {}
        passed_over, at = self.ledger.delivered_count - before, cursor.get("at", 0)
        if old != new:
            counts, inner = [at] * len(new), renumbered(inner, at + passed_over)
        for rows in reversed(counts):
            inner = {"at": rows + passed_over, "input": inner}
        return renumbered(inner, at + passed_over)

    def into(self, pair: Pair, number: int) -> Carrier:
        """The carrier for one pass or input of the pair's step."""
        return replace(self, context=pair.operator.input_context(number, self.context))

    def below_window(self, pair: Pair, cursor: State, ledger: Ledger) -> State:
        """The cursor for the input of a step whose window has the rows of that ledger."""
        return replace(self, ledger=ledger).carry(pair.source, cursor.get("input", {}))
