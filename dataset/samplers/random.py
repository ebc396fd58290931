"""Samplers that draw. Their orders follow the seed, and are new in every pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.order import EvenShard
from ...engine.operators.sampling import PerClass, Resample, Weighted
from ...engine.operators.select import Stride
from ...engine.operators.shuffle import Shuffle
from ...schema.types import Array
from .. import arguments
from .base import Choice, Input, Sampler
from .fixed import SubsetSampler, digest


class RandomSampler(Sampler):
    """The rows in a random order or, with `replacement`, as many independent draws."""

    def __init__(self, replacement: bool = False, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self._replacement = arguments.flag("replacement", replacement)

    def _as_choice(self) -> Choice:
        described = {"kind": "random", "replacement": self._replacement}
        return Choice(self._lower, described, self.num_samples, shuffles=True)

    def _lower(self, at: Input) -> Operator:
        if self._replacement:
            return Resample(f"{at.name} draws", (at.rows,), at.site.order())
        return _shuffled(at)


class SubsetRandomSampler(SubsetSampler):
    """The rows at these indices, in a random order."""

    def _as_choice(self) -> Choice:
        choice = super()._as_choice()
        return choice._replace(arguments={**choice.arguments, "shuffle": True}, shuffles=True)

    def _lower(self, at: Input) -> Operator:
        return _shuffled(at._replace(rows=super()._lower(at)))


class DistributedSampler(Sampler):
    """Every `num_shards`-th row from `shard_id` on, of one order that all shards share.

    Short shards are filled up with rows from the start, so that all have one length. An `offset`
    of 0 or more repeats no row, and makes shard `offset` the one that starts at the first.
    """

    def __init__(
        self,
        num_shards: int,
        shard_id: int,
        shuffle: bool = True,
        num_samples: int | None = None,
        offset: int = -1,
    ) -> None:
        super().__init__(num_samples)
        self._count = arguments.integer("num_shards", num_shards, 1)
        self._shard_id = arguments.integer("shard_id", shard_id, 0, self._count - 1)
        self._shuffle = arguments.flag("shuffle", shuffle)
        self._offset = arguments.integer("offset", offset, -1, self._count)

    def _as_choice(self) -> Choice:
        described = {
            "kind": "distributed",
            "shards": [self._count, self._shard_id],
            "shuffle": self._shuffle,
            "offset": self._offset,
        }
        return Choice(self._lower, described, self.num_samples, self._shuffle, self._shard_id)

    def _lower(self, at: Input) -> Operator:
        name, rows = f"{at.name} shard", _shuffled(at) if self._shuffle else at.rows
        if self._offset == -1:
            return EvenShard(name, (rows,), self._count, self._shard_id)
        return Stride(name, (rows,), (self._shard_id - self._offset) % self._count, self._count)


class WeightedRandomSampler(Sampler):
    """As many draws as there are rows, each of row `i` with a chance in proportion to `weights[i]`.

    Rows past the last weight are never drawn. Without `replacement`, a row is drawn once at most,
    and those of weight 0 come last.
    """

    def __init__(
        self,
        weights: Sequence[float] | Array,
        num_samples: int | None = None,
        replacement: bool = True,
    ) -> None:
        super().__init__(num_samples)
        self._weights = _as_weights(weights)
        self._replacement = arguments.flag("replacement", replacement)

    def _as_choice(self) -> Choice:
        count = self.num_samples or ENDLESS

        def lower(at: Input) -> Operator:
            name, site = f"{at.name} draws", at.site.order()
            return Weighted(name, (at.rows,), site, self._weights, self._replacement, count)

        described = {
            "kind": "weighted",
            "weights": digest(self._weights),
            "replacement": self._replacement,
        }
        return Choice(lower, described, self.num_samples, shuffles=True)


class PKSampler(Sampler):
    """`num_val` random rows of each class, class after class, for sources that have classes.

    Classes come in ascending order unless `shuffle` is set, and `num_class` keeps the first so
    many. A row repeats only if its class is too small. `class_column` is for `MindDataset`; an
    image source decides for itself what the class is (`coarse_label` in CIFAR-100).
    """

    def __init__(
        self,
        num_val: int,
        num_class: int | None = None,
        shuffle: bool = False,
        class_column: str = "label",
        num_samples: int | None = None,
    ) -> None:
        super().__init__(num_samples)
        self._each = arguments.integer("num_val", num_val, 1, 2**31 - 1)
        self._classes = arguments.optional_integer("num_class", num_class, 1)
        self._shuffle = arguments.flag("shuffle", shuffle)
        self._class_column = arguments.column_name("class_column", class_column)

    def _as_choice(self) -> Choice:
        described = {
            "kind": "pk",
            "num_val": self._each,
            "num_class": self._classes,
            "shuffle": self._shuffle,
        }
        return Choice(self._lower, described, self.num_samples, shuffles=True, needs_labels=True)

    def _lower(self, at: Input) -> Operator:
        assert at.labels is not None
        name, site = f"{at.name} classes", at.site.order()
        return PerClass(name, (at.rows,), site, at.labels, self._each, self._classes, self._shuffle)


def _shuffled(at: Input) -> Operator:
    return Shuffle(f"{at.name} shuffle", (at.rows,), ENDLESS, at.site.order())


def _as_weights(value: Any) -> Array:
    try:
        weights = np.atleast_1d(value)
    except ValueError:
        weights = None
    if weights is None or weights.ndim != 1 or weights.dtype.kind not in "biuf":
        raise arguments.wrong_type("weights", value, "list of numbers")
    if not (np.isfinite(weights).all() and weights.any() and weights.min() >= 0):
        raise arguments.wrong_value("weights", value, "must be finite, at least 0, and not all 0")
    return np.array(weights, np.float64)
