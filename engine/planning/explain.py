"""Describes a plan in words: what runs, how, and where."""

from __future__ import annotations

from collections.abc import Iterator

from ..operators.base import Operator
from ..operators.batching.batch import Batch
from ..operators.batching.distribute import Distribute
from ..operators.combining.mixing_late import MixedRows
from ..operators.prefetch import Prefetch
from ..runtime.runtime import placement
from ..runtime.settings import Settings
from ..runtime.task import Stage, Workers


def describe_plan(
    operator: Operator,
    settings: Settings,
    in_background: bool = False,
    repeated_after: int | None = None,
) -> Iterator[str]:
    """One line for each operator, above its indented inputs.

    `repeated_after` counts the operators down to the first whose work every rank repeats.
    """
    facts = ["indexed" if operator.indexed else "streamed"]
    facts += [_where(stage, settings, in_background) for stage in operator.stages]
    facts += [operator.remark, "repeated by every rank" if repeated_after == 0 else ""]
    yield f"{operator.name}: {'; '.join(filter(None, facts))}"

    is_repeated = repeated_after == 0
    repeated_after = repeated_after and repeated_after - 1
    if isinstance(operator, Distribute):
        repeated_after = 0
    elif isinstance(operator, Batch) and operator.rank_slice and not operator.indexed:
        repeated_after = operator.defers
    in_background = in_background or isinstance(operator, Prefetch)
    for item in operator.inputs:
        for line in describe_plan(item, settings, in_background, repeated_after):
            yield f"  {line}"
        if isinstance(operator, MixedRows) and not is_repeated:
            repeated_after = None  # Only its choices are repeated.


def _where(stage: Stage, settings: Settings, in_background: bool) -> str:
    kind, workers = placement(stage.place, settings, in_background)
    what = "user code" if isinstance(stage.place, Workers) else "built in"
    if kind == "ray":
        return f"{what}, on Ray"
    if kind == "inline":
        is_moved = in_background and settings.executor != "inline"
        return f"{what}, on the " + ("prefetch thread" if is_moved else "caller's thread")
    return f"{what}, on {kind} ({workers})"
