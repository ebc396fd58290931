"""Samplers whose order is the same in every pass."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterable, Sized
from itertools import islice
from typing import Any

import numpy as np

from ...engine.operators.base import Operator
from ...engine.operators.sampling import StartAt, Subset
from ...schema.types import Array
from .. import arguments
from .base import Choice, Input, Sampler


class SequentialSampler(Sampler):
    """The rows in order, from `start_index`, which must be one of them."""

    def __init__(self, start_index: int | None = None, num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        self._start = arguments.optional_integer("start_index", start_index) or 0

    def _as_choice(self) -> Choice:
        return Choice(self._lower, {"kind": "sequential", "start": self._start}, self.num_samples)

    def _lower(self, at: Input) -> Operator:
        return StartAt(f"{at.name} start", (at.rows,), self._start, 1) if self._start else at.rows


class SubsetSampler(Sampler):
    """The rows at these indices, in this order. An index may repeat."""

    def __init__(self, indices: Iterable[int], num_samples: int | None = None) -> None:
        super().__init__(num_samples)
        if isinstance(indices, Iterable) and not isinstance(indices, Sized):
            indices = islice(indices, self.num_samples)
        self._indices = as_indices("indices", indices)

    def _as_choice(self) -> Choice:
        described = {"kind": "subset", "indices": digest(self._indices)}
        return Choice(self._lower, described, self.num_samples)

    def _lower(self, at: Input) -> Operator:
        return Subset(f"{at.name} subset", (at.rows,), self._indices)


def as_indices(name: str, value: Any) -> Array:
    """A private copy. Whether each is a row can only be known on iteration."""
    is_array = isinstance(value, np.ndarray) and value.ndim == 1
    if is_array and value.dtype.kind == "i":
        return np.array(value, np.int64)
    try:
        items = list(value) if isinstance(value, Iterable) else [value]
        # The booleans of a mask would pass as the indices 0 and 1.
        if isinstance(value, str | bytes) or {bool, np.bool_} & set(map(type, items)):
            raise TypeError
        return np.fromiter(map(operator.index, items), np.int64)
    except TypeError:
        raise TypeError(f"Argument {name} must be a flat sequence of integers.") from None
    except OverflowError:
        raise ValueError(f"Argument {name} has an index that does not fit 64 bits.") from None


def digest(values: Array) -> str:
    portable = values.astype(values.dtype.newbyteorder("<"), copy=False)
    return hashlib.sha256(portable.data).hexdigest()[:16]
