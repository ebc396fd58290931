"""Loads a state into a pipeline that has changed since it was saved."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..adapting.carrier import Carrier
from ..adapting.matching import DROPPING, Matcher, split_chain
from ..adapting.passing import carry_step
from ..operators.base import State
from ..operators.continuation import renumbered
from ..planning.plan import Plan
from ..planning.steps import Step, from_lines
from ..runtime.context import PassContext, Purpose
from ..runtime.runtime import Runtime
from ..runtime.settings import Settings
from . import state as saved_state
from .state import VERSION, Position


def adapt(state: Mapping[str, Any], plan: Plan, settings: Settings) -> tuple[Position, list[str]]:
    """The position, and the changes in words. Raises `ValueError` for any that is not accepted."""
    position, old = saved_state.parse(state), from_lines(state["pipeline"])
    if list(state["pipeline"]) == plan.variant(has_nested_concats=True).fingerprint:
        return saved_state.load(state, plan), []
    matcher = Matcher()
    with closing(Runtime(settings)) as runtime:
        context = PassContext(runtime, position.seed, position.epoch, Purpose.PEEK)
        try:
            cursor = _carry_end(
                Carrier(carry_step, matcher, context), old, plan.steps(), position.cursor
            )
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            # The cursor cannot be checked beforehand, since its own pipeline is not at hand.
            raise saved_state.damaged("cursor") from error
    changes = list(dict.fromkeys(matcher.changes))
    position = position._replace(cursor=cursor, version=VERSION if changes else position.version)
    return saved_state.checked(position, plan), changes


def _carry_end(carrier: Carrier, old: Step, new: Step, cursor: State) -> State:
    """Like `Carrier.carry`, where a `skip` may have been added, even before a last `take`."""
    (old_end, _), (end, chain) = split_chain(old), split_chain(new)
    if _last_skips(new) <= _last_skips(old):
        return carrier.carry(carrier.matcher.match(old, new), cursor)
    if end.kind == "take":
        if (old_end.kind, old_end.arguments) != (end.kind, end.arguments):
            return carrier.carry(carrier.matcher.match(old, new), cursor)
        return _carry_end(carrier, old_end.inputs[0], end.inputs[0], cursor)
    inner = _carry_end(carrier, old, end.inputs[0], cursor)
    carrier.matcher.changes.append(f"A skip of {end.arguments['count']} was added at the end.")
    cursor = {"at": inner.get("at", 0), "input": renumbered(inner, 0)}
    for step in reversed(chain):
        if step.kind in DROPPING:
            cursor = {"at": cursor["at"], "input": cursor}
    return cursor


def _last_skips(step: Step) -> int:
    step = split_chain(step)[0]
    is_at_the_end = step.kind in ("skip", "take")
    return (step.kind == "skip") + _last_skips(step.inputs[0]) if is_at_the_end else 0
