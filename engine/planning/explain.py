"""Describes a plan in words: what runs, how, and where."""

from __future__ import annotations

from collections.abc import Iterator

from ..operators.base import Operator
from ..operators.batching.distribute import Distribute
from ..operators.batching.slicing import RankRows
from ..operators.prefetch import Prefetch
from ..runtime.runtime import placement
from ..runtime.settings import Settings
from ..runtime.task import Stage, Workers


def describe_plan(
    operator: Operator, settings: Settings, in_background: bool = False, is_repeated: bool = False
) -> Iterator[str]:
    """One line for each operator, above its indented inputs."""
    facts = ["indexed" if operator.indexed else "streamed"]
    facts += [_where(stage, settings, in_background) for stage in operator.stages]
    facts += [operator.remark, "repeated by every rank" if is_repeated else ""]
    yield f"{operator.name}: {'; '.join(filter(None, facts))}"

    is_read_whole = isinstance(operator, RankRows) and not operator.indexed
    is_repeated = is_repeated or is_read_whole or isinstance(operator, Distribute)
    in_background = in_background or isinstance(operator, Prefetch)
    for item in operator.inputs:
        for line in describe_plan(item, settings, in_background, is_repeated):
            yield f"  {line}"


def _where(stage: Stage, settings: Settings, in_background: bool) -> str:
    kind, workers = placement(stage.place, settings, in_background)
    what = "user code" if isinstance(stage.place, Workers) else "built in"
    if kind == "ray":
        return f"{what}, on Ray"
    if kind == "inline":
        is_moved = in_background and settings.executor != "inline"
        return f"{what}, on the " + ("prefetch thread" if is_moved else "caller's thread")
    return f"{what}, on {kind} ({workers})"
