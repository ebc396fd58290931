"""A mix of indexed inputs in two halves: one chooses rows, and one reads those that are kept."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import Operator
from ..rowwise import RowWise
from .mix import Mix


def reading_late(mix: Mix) -> MixedRows:
    """The same rows and states. Reading is now row-wise, so it can be deferred like a map."""
    addresses = tuple(
        Addresses(f"{mix.name} positions in input {number}", (), item, number)
        for number, item in enumerate(mix.inputs)
    )
    choices = replace(mix, name=f"{mix.name} choices", inputs=addresses)
    return MixedRows(mix.name, (choices, *mix.inputs), mix)


@dataclass(frozen=True, eq=False, repr=False)
class Addresses(Operator):
    """For each row of `target`, which is the mix's input `number`, where to find it."""

    target: Operator
    number: int

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return ("input", "position")

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def endless(self) -> bool:
        return self.target.endless

    def reach(self, limit: int, context: PassContext) -> int:
        return self.target.reach(limit, context)

    def take(self, positions: Array, context: PassContext) -> Work:
        columns = {"input": np.full(len(positions), self.number), "position": positions}
        return context.work(Stage(self.name, Block, Place.CALLER), args=(columns, len(positions)))


@dataclass(frozen=True, eq=False, repr=False)
class MixedRows(RowWise):
    """Its first input gives addresses in the others."""

    mix: Mix

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.mix.columns

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.mix.declared

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        assert isinstance(rows, Block)
        numbers, positions = map(np.asarray, rows.columns.values())
        return self.mix.gathered(numbers, positions, context)
