"""`mix`, and the forms that its weights take."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.combining.mix import Mix, Phase
from .. import arguments
from .combine import inputs
from .node import Node, Tree
from .planning import Site


def mix(
    datasets: object, weights: object, stop: object, weigh_by: object
) -> tuple[Node, list[Tree]]:
    names: tuple[str, ...] = ()
    if isinstance(datasets, Mapping):
        # The order in which a dict was written makes no difference.
        names = tuple(sorted(arguments.column_name("datasets", name) for name in datasets))
        datasets = [datasets[name] for name in names]
    listed = inputs(datasets)
    schedule = _schedule(weights, names, len(listed))
    until_all_end = arguments.choice("stop", stop, ("first", "last")) == "last"
    column = None if weigh_by is None else arguments.column_name("weigh_by", weigh_by)

    def lower(site: Site) -> Operator:
        place = site.name, site.inputs, site.branching()
        return Mix(*place, schedule, until_all_end, site.order(), column, names or None)

    is_scheduled = len(schedule) > 1
    given = {"weights": schedule if is_scheduled else schedule[0].weights, "stop": stop}
    node = Node(
        "mix",
        lower,
        given | {"weigh_by": column, "names": names or None},
        state_version=2 if names or column or is_scheduled else 1,
        input_names=names,
        shuffle_window=ENDLESS,
    )
    return node, listed


def _schedule(weights: Any, names: tuple[str, ...], count: int) -> tuple[Phase, ...]:
    is_schedule = (
        isinstance(weights, list | tuple) and weights and isinstance(weights[0], list | tuple)
    )
    if not is_schedule:
        return (Phase(0, _shares(weights, names, count)),)
    if not all(isinstance(phase, list | tuple) and len(phase) == 2 for phase in weights):
        raise arguments.wrong_value("weights", weights, "is not a list of (start, weights) pairs")
    starts = [_start(start) for start, _ in weights]
    if starts[0] or any(earlier >= later for earlier, later in pairwise(starts)):
        raise arguments.wrong_value("weights", weights, "does not have starts that rise from 0")
    return tuple(map(Phase, starts, (_shares(shares, names, count) for _, shares in weights)))


def _start(value: object) -> int:
    """Numbers of tokens are often written as 1e9."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return arguments.integer("start in weights", value)


def _shares(weights: object, names: tuple[str, ...], count: int) -> tuple[float, ...]:
    listed = weights.tolist() if isinstance(weights, np.ndarray) else weights
    if names and weights is not None:
        if not isinstance(weights, Mapping):
            raise arguments.wrong_type("weights", weights, "dict, as datasets is")
        if weights.keys() != set(names):
            raise arguments.wrong_value("weights", weights, f"does not have the keys {list(names)}")
        listed = [weights[name] for name in names]
    listed = [1] * count if listed is None else arguments.sequence("weights", listed)
    shares = tuple(arguments.number("weights", weight, 0, 1e300) for weight in listed)
    if len(shares) != count:
        problem = f"does not have one weight for each of {count} datasets"
        raise arguments.wrong_value("weights", weights, problem)
    if not any(shares):
        raise arguments.wrong_value("weights", weights, "has no positive weight")
    return shares
