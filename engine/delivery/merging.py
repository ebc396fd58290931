"""Joins the states of ranks that run lanes."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..planning.steps import Step, from_lines
from .state import parse


def merge_states(states: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Join the states that all ranks saved at one step, into one that resumes on any world size.

    Under `distribute(lanes=...)` each rank's state covers only its own lanes. Raises `ValueError`
    if a lane is missing, or if the states are from different steps or pipelines.
    """
    if isinstance(states, Mapping | str) or not isinstance(states, Iterable):
        raise TypeError(f"Argument states is a {type(states).__name__}, not a list of states.")
    if not (listed := list(states)):
        raise ValueError("Argument states is empty.")
    positions = list(map(parse, listed))
    first, merged = positions[0], copy.deepcopy(positions[0].cursor)
    lanes = _lanes_in(merged)
    for number, position in enumerate(positions[1:], 1):
        own = _lanes_in(position.cursor)
        if list(listed[number]["pipeline"]) != list(listed[0]["pipeline"]):
            raise ValueError(f"State {number} is from another pipeline or other data than state 0.")
        if position.seed != first.seed:
            raise ValueError(
                f"State {number} has the seed {position.seed}, and state 0 {first.seed}."
            )
        if (position.epoch, _outline(position.cursor)) != (first.epoch, _outline(first.cursor)):
            places = (f"step {p.cursor.get('at', 0)} of epoch {p.epoch}" for p in (position, first))
            raise ValueError("State {} is from {}, but state 0 from {}.".format(number, *places))
        for lane, cursor in own.items():
            if lanes.setdefault(lane, cursor) != cursor:
                raise ValueError(f"State {number} and an earlier one disagree about lane {lane}.")
    count = max(_lane_counts(from_lines(listed[0]["pipeline"])), default=0)
    if merged and (missing := [lane for lane in range(count) if str(lane) not in lanes]):
        raise ValueError(
            f"Lane {missing[0]} is missing, and {len(missing)} of {count} in all. Pass the state "
            "of every rank."
        )
    ordered = {str(lane): lanes.pop(str(lane)) for lane in range(count) if lanes}
    lanes.update(ordered)
    return {**listed[0], "pipeline": list(listed[0]["pipeline"]), "cursor": merged}


def _lanes_in(cursor: Mapping[str, Any]) -> dict[str, Any]:
    """The lanes' cursors. Only steps with one input can follow lanes."""
    while inner := cursor.get("input", cursor.get("from")):
        cursor = inner
    lanes = cursor.get("lanes")
    # A file source has a list under the same key.
    return lanes if isinstance(lanes, dict) else {}


def _outline(cursor: Any) -> Any:
    """A cursor without its lanes."""
    if not isinstance(cursor, dict):
        return cursor
    if isinstance(cursor.get("lanes"), dict):
        return None
    return {key: _outline(value) for key, value in cursor.items()}


def _lane_counts(step: Step) -> Iterator[int]:
    while step.inputs:
        if "lanes" in step.arguments:
            yield step.arguments["lanes"]
        step = step.inputs[0]
