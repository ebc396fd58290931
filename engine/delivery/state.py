"""The saved form of an iterator's position. It is JSON, and later releases must keep reading it."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..operators.base import State

VERSION = 1


class Position(NamedTuple):
    seed: int
    epoch: int
    epochs_done: int
    cursor: State


def save(position: Position, fingerprint: list[str]) -> dict[str, Any]:
    return copy.deepcopy({"version": VERSION, "pipeline": fingerprint, **position._asdict()})


def load(state: Mapping[str, Any], fingerprint: list[str]) -> Position:
    """Raises `ValueError`, saying what differs, unless the state belongs to this pipeline."""
    if not isinstance(state, Mapping):
        raise TypeError(f"Argument state is a {type(state).__name__}, not a state_dict().")
    version = state.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"The state has format version {version}, but this release of Feedline reads only up "
            f"to {VERSION}. Upgrade Feedline."
        )
    numbers = ("version", "seed", "epoch", "epochs_done")
    wrong = [key for key in numbers if not _is_count(state.get(key))]
    wrong += ["pipeline"] * (not isinstance(state.get("pipeline"), list | tuple))
    wrong += ["cursor"] * (not _is_cursor(state.get("cursor")))
    if wrong:
        raise ValueError(
            f"Argument state is not a state_dict(): {wrong[0]!r} is absent or damaged."
        )
    for saved, current in itertools.zip_longest(
        state["pipeline"], fingerprint, fillvalue="nothing"
    ):
        if saved != current:
            same_node = str(saved).partition(" reading ")[0] == current.partition(" reading ")[0]
            cause = (
                "other data (sizes, or first or last bytes)" if same_node else "another pipeline"
            )
            raise ValueError(f"The state is from {cause}: it has {saved} where this has {current}.")
    cursor = copy.deepcopy(dict(state["cursor"]))
    return Position(state["seed"], state["epoch"], state["epochs_done"], cursor)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_cursor(value: object) -> bool:
    return isinstance(value, Mapping) and (not value or "at" in value) and _has_counts(value)


def _has_counts(value: object) -> bool:
    if isinstance(value, Mapping):
        return _is_count(value.get("at", 0)) and all(map(_has_counts, value.values()))
    return not isinstance(value, list | tuple) or all(map(_has_counts, value))
