"""Rows of columns that are already in memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....schema import arrays, ragged
from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.block import Block
from ...blocks.columns import Column
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import Operator


def _slices(data: Mapping[str, Column], positions: Array) -> Block:
    columns = {name: column_math.take(column, positions) for name, column in data.items()}
    for name, column in columns.items():
        if not isinstance(column, list):
            columns[name] = ragged.map_values(column, _in_column_form)
    return Block(columns, len(positions))


def _in_column_form(values: Array) -> Array:
    return np.require(arrays.as_array(values), requirements="C")


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource(Operator):
    """Rows of columns in memory. The arrays may be the user's own, so every take copies.

    `data` has whatever `read` needs of each column to make a block of some positions.
    """

    data: Mapping[str, Any]
    length: int
    specs: Mapping[str, ColumnSpec] = field(default_factory=dict)
    read: Callable[[Mapping[str, Any], Array], Block] = _slices

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.specs

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.data)

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def varies(self) -> bool:
        return False

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, partial(self.read, self.data), Place.LOCAL),)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, data={name: self.data[name] for name in self.data if name in wanted})

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, self.length)

    def take(self, positions: Array, context: PassContext) -> Work:
        return context.work(self.stages[0], args=(positions,))
