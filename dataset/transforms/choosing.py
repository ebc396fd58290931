"""Transforms that choose among others. If all of those are built in, so is the choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...engine.operators.transform import Chain
from ...engine.runtime.draws import Draws
from ...engine.transforms.branches import branching
from ...schema.types import Array
from .. import arguments

Operations = Sequence[Callable[..., Any]]


class RandomApply(Chain):
    """With probability `prob`, apply all of `transforms` in turn, and otherwise none."""

    def __init__(self, transforms: Operations, prob: float = 0.5) -> None:
        route = partial(_all_or_none, arguments.number("prob", prob, 0, 1))
        self._parts = (branching("RandomApply", route, [operations(transforms)]),)


class RandomChoice(Chain):
    """Apply one of `transforms`, each as likely as the others. `Compose` makes one of several."""

    def __init__(self, transforms: Operations) -> None:
        chains = [[each] for each in operations(transforms)]
        self._parts = (branching("RandomChoice", partial(_one_of, len(chains)), chains),)


class RandomOrder(Chain):
    """Apply all of `transforms`, in a random order."""

    def __init__(self, transforms: Operations) -> None:
        chains = [[each] for each in operations(transforms)]
        self._parts = (branching("RandomOrder", partial(_shuffled, len(chains)), chains),)


def operations(transforms: object) -> Operations:
    listed = arguments.sequence("transforms", transforms)
    return [arguments.function("transforms", part) for part in listed]


def _all_or_none(prob: float, draws: Draws) -> Array:
    return np.where(draws.uniform(1) < prob, 0, -1)


def _one_of(count: int, draws: Draws) -> Array:
    return (draws.uniform(1) * count).astype(np.int64)


def _shuffled(count: int, draws: Draws) -> Array:
    return draws.uniform(count).argsort(axis=1, kind="stable")
