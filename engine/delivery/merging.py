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
    joined = list(_lanes_in(merged))
    for number, position in enumerate(positions[1:], 1):
        if list(listed[number]["pipeline"]) != list(listed[0]["pipeline"]):
            raise ValueError(f"State {number} is from another pipeline or other data than state 0.")
        if position.seed != first.seed:
            raise ValueError(
                f"State {number} has the seed {position.seed}, and state 0 {first.seed}."
            )
        if (position.epoch, _outline(position.cursor)) != (first.epoch, _outline(first.cursor)):
            places = (f"step {p.cursor.get('at', 0)} of epoch {p.epoch}" for p in (position, first))
            raise ValueError("State {} is from {}, but state 0 from {}.".format(number, *places))
        for lanes, own in zip(joined, _lanes_in(position.cursor), strict=True):
            for lane, cursor in own.items():
                if lanes.setdefault(lane, cursor) != cursor:
                    problem = f"disagree about lane {lane}"
                    raise ValueError(f"State {number} and an earlier one {problem}.")
    counts = set(_lane_counts(from_lines(listed[0]["pipeline"])))
    for lanes in joined:
        count = min(counts, key=lambda count: (count < len(lanes), count))
        if missing := [lane for lane in range(count) if str(lane) not in lanes]:
            raise ValueError(
                f"Lane {missing[0]} is missing, and {len(missing)} of {count} in all. Pass the "
                "state of every rank."
            )
        lanes.update({str(lane): lanes.pop(str(lane)) for lane in range(count)})
    return {**listed[0], "pipeline": list(listed[0]["pipeline"]), "cursor": merged}


def _is_of_lanes(cursor: Any) -> bool:
    """The key "lanes" is no proof: file sources use it too, and a mix may name a dataset so."""
    lanes = cursor.get("lanes") if isinstance(cursor, dict) else None
    return isinstance(lanes, dict) and bool(lanes) and all(map(str.isdigit, lanes))


def _lanes_in(cursor: Any) -> Iterator[dict[str, Any]]:
    """The lanes' cursors of each `distribute`, of which a `mix` or `zip` may join several."""
    if _is_of_lanes(cursor):
        yield cursor["lanes"]
    elif isinstance(cursor, dict | list):
        for key in sorted(cursor) if isinstance(cursor, dict) else range(len(cursor)):
            yield from _lanes_in(cursor[key])


def _outline(cursor: Any) -> Any:
    """A cursor without its lanes."""
    if _is_of_lanes(cursor):
        return None
    if isinstance(cursor, dict):
        return {key: _outline(value) for key, value in cursor.items()}
    return list(map(_outline, cursor)) if isinstance(cursor, list) else cursor


def _lane_counts(end: Step) -> Iterator[int]:
    waiting, seen = [end], {end}
    while waiting:
        if "lanes" in (step := waiting.pop()).arguments:
            yield step.arguments["lanes"]
        waiting += [item for item in step.inputs if item not in seen]
        seen.update(step.inputs)
