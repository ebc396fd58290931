"""What samplers lower to: each says which positions of an indexed input a pass reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from ..runtime.context import DrawSite, PassContext
from ..runtime.draws import Draws
from .base import ENDLESS
from .order import Reorder
from .select import Stride

# Passes overlap in a `concat` of one dataset with itself, and where `repeat` is shuffled.
KEPT_PASSES = 8


@dataclass(frozen=True, eq=False, repr=False)
class StartAt(Stride):
    """A skip for which it is an error to leave no rows."""

    def reach(self, limit: int, context: PassContext) -> int:
        if self.first and (rows := self.source.reach(self.first + 1, context)) <= self.first:
            message = f"start_index is {self.first}, but there are only {rows} rows"
            raise PipelineError(message, stage=self.name)
        return super().reach(limit, context)


@dataclass(frozen=True, eq=False, repr=False)
class Subset(Reorder):
    indices: Array

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, len(self.indices))

    def locate(self, positions: Array, context: PassContext) -> Array:
        return within(self.indices[positions], self, context)


@dataclass(frozen=True, eq=False, repr=False)
class Drawn(Reorder):
    """Chooses its rows anew in each pass."""

    site: DrawSite

    @cached_property
    def varies(self) -> bool:
        return True

    def uniform(self, positions: Array, context: PassContext) -> Array:
        return Draws(context.key(self.site), positions).uniform(1)[:, 0]

    def once_a_pass(self, choose: Callable[[PassContext], Array], context: PassContext) -> Array:
        """For choices that can only be made for all rows at once."""
        key = context.key(self.site)
        if (chosen := self._choices.get(key)) is None:
            chosen = self._choices[key] = choose(context)
            for old in list(self._choices)[:-KEPT_PASSES]:
                self._choices.pop(old, None)
        return chosen

    @cached_property
    def _choices(self) -> dict[int, Array]:
        """The latest passes' choices, by key. They end with the plan, and outlive one `data[i]`."""
        return {}


@dataclass(frozen=True, eq=False, repr=False)
class Resample(Drawn):
    """As many draws as there are rows, with replacement."""

    def locate(self, positions: Array, context: PassContext) -> Array:
        return (self.uniform(positions, context) * self.source.reach(ENDLESS, context)).astype(
            np.int64
        )


@dataclass(frozen=True, eq=False, repr=False)
class Weighted(Drawn):
    """As many draws as there are rows, up to `count`, among the first `len(weights)` rows."""

    weights: Array
    replacement: bool
    count: int

    def reach(self, limit: int, context: PassContext) -> int:
        rows, known = self.source.reach(ENDLESS, context), len(self.weights)
        draws = min(rows, self.count)
        if known > rows:
            raise PipelineError(f"there are {known} weights, but only {rows} rows", stage=self.name)
        if draws > known and not self.replacement:
            raise PipelineError(
                f"{known} weights are too few for {draws} draws without replacement; "
                "give the sampler a smaller num_samples",
                stage=self.name,
            )
        return min(limit, draws)

    def locate(self, positions: Array, context: PassContext) -> Array:
        if self.replacement:
            return np.searchsorted(self._bounds, self.uniform(positions, context), side="right")
        chosen: Array = self.once_a_pass(self._race, context)[positions]
        return chosen

    @cached_property
    def _bounds(self) -> Array:
        sums = np.cumsum(self.weights / self.weights.max())
        bounds: Array = sums / sums[-1]
        return bounds

    def _race(self, context: PassContext) -> Array:
        """Each row arrives after an exponential wait, at the rate of its weight; 0 comes last."""
        waits = -np.log1p(-self.uniform(np.arange(len(self.weights)), context))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.argsort(np.log(waits) - np.log(self.weights), kind="stable")


@dataclass(frozen=True, eq=False, repr=False)
class PerClass(Drawn):
    """`each` rows of a class, then of the next. A row repeats only if its class is too small.

    `labels` gives one for each row of the source, which other samplers may stand in front of.
    """

    labels: Callable[[], Array]
    each: int
    classes: int | None
    shuffle: bool

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, len(self.once_a_pass(self._choose, context)))

    def locate(self, positions: Array, context: PassContext) -> Array:
        chosen: Array = self.once_a_pass(self._choose, context)[positions]
        return chosen

    def _choose(self, context: PassContext) -> Array:
        rows = np.arange(self.source.reach(ENDLESS, context))
        labels = self._labels_at(rows, context)
        row_draws, class_draws = Draws(context.key(self.site), rows).uniform(2).T
        by_class = np.lexsort((row_draws, labels))
        _, starts, sizes = np.unique(labels[by_class], return_index=True, return_counts=True)
        order = np.argsort(class_draws[: len(sizes)]) if self.shuffle else np.arange(len(sizes))
        order = order[: self.classes, None]
        chosen: Array = by_class[starts[order] + np.arange(self.each) % sizes[order]]
        return chosen.ravel()

    def _labels_at(self, positions: Array, context: PassContext) -> Array:
        operator = self.source
        while len(positions) and isinstance(operator, Reorder):
            positions, operator = operator.locate(positions, context), operator.source
        labels: Array = self.labels()[positions]
        return labels


def within(indices: Array, sampler: Reorder, context: PassContext) -> Array:
    """The indices, unless one is not a row of the sampler's input."""
    rows = sampler.source.reach(ENDLESS, context)
    outside = (indices < 0) | (indices >= rows)
    if outside.any():
        message = f"the sampler's index {indices[outside][0]} is outside [0, {rows})"
        raise PipelineError(message, stage=sampler.name)
    return indices
