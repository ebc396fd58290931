"""The contents of `feedline.dataset.transforms`, under the name that MindSpore 2 scripts import."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.operators.transform import Chain, Transform
from ...engine.runtime.draws import Draws
from ...engine.transforms import conversions
from ...schema.types import to_dtype
from .. import arguments
from .choosing import RandomApply, RandomChoice, RandomOrder, operations

__all__ = ["Compose", "OneHot", "PadEnd", "RandomApply", "RandomChoice", "RandomOrder", "TypeCast"]

_MOST_INT32 = 2**31 - 1


class Compose(Chain):
    """Transforms and functions, one after another, exactly as a list of them runs in `map`."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self._parts = tuple(operations(transforms))

    @property
    def transforms(self) -> list[Callable[..., Any]]:
        """The steps, in order."""
        return list(self._parts)


class _EachColumn(Transform):
    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        return [self._convert(column) for column in inputs]

    @abstractmethod
    def _convert(self, column: Column) -> Column: ...


class TypeCast(_EachColumn):
    """Cast numbers as `astype` does: fractions are cut off, and integers that do not fit wrap."""

    def __init__(self, data_type: object) -> None:
        self._kind = to_dtype(data_type, "data_type")

    def _convert(self, column: Column) -> Column:
        return conversions.cast(column, self._kind)


class OneHot(_EachColumn):
    """Turn a label into a vector of `num_classes`, and `n` labels into `n` such rows.

    Dimensions of size 1 are dropped first. The result has the labels' integer type, or float64 if
    `smoothing_rate` spreads that share of the 1 evenly over all classes.
    """

    def __init__(self, num_classes: int, smoothing_rate: float = 0.0) -> None:
        self._classes = arguments.integer("num_classes", num_classes, 1, _MOST_INT32)
        self._smoothing = arguments.number("smoothing_rate", smoothing_rate, 0, 1)

    def _convert(self, column: Column) -> Column:
        return conversions.one_hot(column, self._classes, self._smoothing)


class PadEnd(_EachColumn):
    """Fill up or cut off the end of each dimension to `pad_shape`, which has the cell's rank.

    `pad_value` defaults to 0 or an empty string, and must fit the column's type.
    """

    def __init__(
        self, pad_shape: Sequence[int], pad_value: float | str | bytes | None = None
    ) -> None:
        if not isinstance(pad_shape, list | tuple):
            raise arguments.wrong_type("pad_shape", pad_shape, "list")
        if not isinstance(pad_value, int | float | str | bytes | np.generic | None):
            raise arguments.wrong_type("pad_value", pad_value, "number, str or bytes")
        self._shape = tuple(
            arguments.integer("pad_shape", size, 1, _MOST_INT32) for size in pad_shape
        )
        self._value = pad_value

    def _convert(self, column: Column) -> Column:
        return conversions.pad_end(column, self._shape, self._value)
