"""The saved form of an iterator's position. It is JSON, and later releases must keep reading it."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..operators.base import State
from ..operators.cursors import is_count, is_cursor
from ..planning.plan import Plan
from ..planning.steps import Step, differing, from_lines
from ..storage import UNKNOWN_DIGEST

# Version 2 is written only where a pipeline uses lanes, a mix with names, a schedule or weighed
# rows, or goes on from a state that was adapted.
VERSION = 2
_NUMBERS = ("seed", "epoch", "epochs_done")


class Position(NamedTuple):
    seed: int
    epoch: int
    epochs_done: int
    cursor: State
    version: int = 1
    has_nested_concats: bool = False

    def at_start_of(self, epoch: int) -> Position:
        return self._replace(epoch=epoch, cursor={}, version=1)

    def next_epoch(self) -> Position:
        return self.at_start_of(self.epoch + 1)._replace(epochs_done=self.epochs_done + 1)


def save(position: Position, plan: Plan) -> dict[str, Any]:
    return copy.deepcopy(
        {
            "version": max(position.version, plan.state_version),
            "pipeline": plan.variant(position.has_nested_concats).fingerprint,
            **{name: getattr(position, name) for name in (*_NUMBERS, "cursor")},
        }
    )


def load(state: Mapping[str, Any], plan: Plan) -> Position:
    """Raises `ValueError`, saying what differs, unless the state belongs to this pipeline."""
    position, lines = parse(state), state["pipeline"]
    if difference := _difference(lines, plan.fingerprint):
        if _difference(lines, plan.variant(has_nested_concats=True).fingerprint):
            raise ValueError(difference)
        position = position._replace(has_nested_concats=True)
    return checked(position, plan)


def parse(state: Mapping[str, Any]) -> Position:
    """The position in a state, whatever its pipeline."""
    if not isinstance(state, Mapping):
        raise TypeError(f"Argument state is a {type(state).__name__}, not a state_dict().")
    version = state.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"The state has format version {version}, but this release of Feedline reads only up "
            f"to {VERSION}. Upgrade Feedline."
        )
    wrong = [key for key in ("version", *_NUMBERS) if not is_count(state.get(key))]
    wrong += ["pipeline"] * (not isinstance(state.get("pipeline"), list | tuple))
    wrong += ["cursor"] * (not is_cursor(state.get("cursor")))
    if wrong:
        raise damaged(wrong[0])
    seed, epoch, epochs_done = (state[key] for key in _NUMBERS)
    return Position(seed, epoch, epochs_done, _as_json(state["cursor"]), state["version"])


def checked(position: Position, plan: Plan) -> Position:
    if position.cursor and not plan.variant(position.has_nested_concats).root.accepts(
        position.cursor
    ):
        raise damaged("cursor")
    return position


def damaged(key: str) -> ValueError:
    return ValueError(f"Argument state is not a state_dict(): {key!r} is absent or damaged.")


def _as_json(value: Any) -> Any:
    """A copy, in which other kinds of mappings and sequences are dicts and lists."""
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else value


def _difference(saved_lines: Sequence[Any], lines: Sequence[str]) -> str | None:
    for saved, current in itertools.zip_longest(saved_lines, lines, fillvalue="nothing"):
        if (
            saved != current
            and not _lacks_only_digest(str(saved), current)
            and not _is_same_mix(str(saved), current)
        ):
            same_node = str(saved).partition(" reading ")[0] == current.partition(" reading ")[0]
            cause = (
                "other data (sizes, or first or last bytes)" if same_node else "another pipeline"
            )
            return (
                f"The state is from {cause}: it has {saved} where this has {current}. If you have "
                "changed that on purpose, load_state_dict(state, adapt=True) accepts some changes."
            )
    return None


def _lacks_only_digest(saved: str, current: str) -> bool:
    """Whether the line was saved while its files could not be read, and fits otherwise."""
    return saved == f"{current.rpartition(' ')[0]} {UNKNOWN_DIGEST}"


def _is_same_mix(*lines: str) -> bool:
    """Whether two lines are of one mix, whose weights may be written in another scale."""
    calls, _, inputs = zip(*(line.partition(" of steps ") for line in lines), strict=True)
    if not all(call.startswith("mix(") for call in calls) or inputs[0] != inputs[1]:
        return False
    first, second = (_alone(call) for call in calls)
    return not differing(first, second)


def _alone(call: str) -> Step:
    return from_lines([f"{call} of steps []"])
