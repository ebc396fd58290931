"""Lets an operator that drops rows of a stream do so before the maps that precede it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ...schema.types import Array
from ..blocks.block import Block
from ..runtime.context import PassContext
from ..runtime.work import Work
from .base import Operator
from .rowwise import RowWise


@dataclass(frozen=True, eq=False, repr=False)
class Deferring(Operator):
    """Reads from below its nearest `defers` row-wise inputs, and applies them to the rows it keeps.

    They get the ordinals that they would have had, so they draw the same.
    """

    defers: int = field(default=0, kw_only=True)

    @cached_property
    def deferred(self) -> list[RowWise]:
        operators, source = [], self.source
        for _ in range(self.defers):
            assert isinstance(source, RowWise)
            operators.append(source)
            source = source.source
        return operators[::-1]

    @property
    def feeder(self) -> Operator:
        return self.deferred[0].source if self.deferred else self.source

    def catch_up(self, block: Block, ordinals: Array, context: PassContext) -> Work:
        first, *others = self.deferred
        work = first.apply(block, ordinals, context)
        for operator in others:
            work = operator.apply(work, ordinals, context)
        return work
