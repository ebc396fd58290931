"""Chains of transforms of which each row takes some, in an order that it draws."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ...schema.types import Array
from ..blocks import columns
from ..blocks.columns import Column
from ..operators.map import as_transform
from ..operators.transform import Transform, flattened, in_turn, with_pil_images
from ..runtime.draws import Draws, ambient_key

Operations = Sequence[Callable[..., Any]]
# For each row, the numbers of the chains that it takes in turn. Any other number is passed over.
Route = Callable[[Draws], Array]


def branching(label: str, route: Route, chains: Sequence[Operations]) -> Callable[..., Any]:
    """A built-in transform if all the steps are built in, and otherwise a function of one row."""
    steps = [list(flattened(chain)) for chain in chains]
    built_in = [[each for step in chain if (each := as_transform(step))] for chain in steps]
    if list(map(len, built_in)) == list(map(len, steps)):
        return Branches(label, route, built_in)
    return RandomFunctions(route, steps)


class Branches(Transform):
    def __init__(self, label: str, route: Route, chains: Sequence[Sequence[Transform]]) -> None:
        self._name, self._route, self._chains = label, route, chains
        steps = [step for chain in chains for step in chain]
        self._draw_count = 1 + sum(step._draw_count for step in steps)
        self._gives_pil = None if all(step._gives_pil is None for step in steps) else False

    @property
    def _label(self) -> str:
        return self._name

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        counts = (sum(step._draw_count for step in chain) for chain in self._chains)
        starts = list(accumulate(counts, initial=1))
        for numbers in self._route(draws[0]).T:
            groups = {n: np.flatnonzero(numbers == n) for n in np.unique(numbers).tolist()}
            results = []
            for number, rows in groups.items():
                values = inputs if len(groups) == 1 else [columns.take(c, rows) for c in inputs]
                if 0 <= number < len(self._chains):
                    own = [d._replace(ordinals=d.ordinals[rows]) for d in draws[starts[number] :]]
                    values = _run(self._chains[number], values, own)
                results.append(values)
            inputs = _merged(results, np.concatenate(list(groups.values())))
        return inputs


class RandomFunctions:
    def __init__(self, route: Route, chains: Sequence[Operations]) -> None:
        self._route, self._chains = route, chains

    def __call__(self, *row: Any) -> Any:
        (numbers,) = self._route(Draws(ambient_key(), np.zeros(1, np.int64))).tolist()
        chosen = (self._chains[number] for number in numbers if number >= 0)
        return in_turn(with_pil_images(step for chain in chosen for step in chain), *row)


def _run(chain: Sequence[Transform], values: list[Column], draws: Sequence[Draws]) -> list[Column]:
    fused: list[Transform] = []
    for step in chain:
        joined = fused[-1]._fuse(step) if fused else None
        fused[len(fused) - bool(joined) :] = [joined or step]
    for step in fused:
        values, draws = step._apply(values, draws[: step._draw_count]), draws[step._draw_count :]
    return values


def _merged(results: list[list[Column]], rows: Array) -> list[Column]:
    if len(results) == 1:
        return results[0]
    order = np.argsort(rows)
    return [columns.take(columns.concat(parts), order) for parts in zip(*results, strict=True)]
