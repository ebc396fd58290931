"""`origin=`: a column that says where each row of a file source came from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...schema import dtype
from ...schema.column import ColumnSpec
from ...schema.types import Array, Text
from ..blocks.block import Block
from ..operators.base import Operator
from ..operators.rowwise import RowWise
from ..runtime.context import PassContext
from ..runtime.task import Place, Stage
from ..runtime.work import Work


@dataclass(frozen=True, eq=False, repr=False)
class WithOrigin(RowWise):
    """Adds `column` last, as `path:record`. `kept` are the input's columns that come before it."""

    column: str
    kept: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return (*self.kept, self.column)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        specs = {name: self.source.declared[name] for name in self.kept}
        return specs | {self.column: ColumnSpec(self.column, dtype.string, ())}

    def check(self) -> None:
        self.refuse_clashes()

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return self.kept

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, kept=tuple(name for name in self.kept if name in wanted))

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        return context.work(self._stage, rows)

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, partial(_with_origin, self.kept, self.column), Place.GLUE)


def _with_origin(kept: tuple[str, ...], name: str, block: Block) -> Block:
    block = block.select(kept)
    assert block.origin is not None
    cells = np.empty(len(block), object)
    cells[:] = list(map("{}:{}".format, block.origin.paths.tolist(), block.origin.records.tolist()))
    return Block(block.columns | {name: cells.view(Text)}, len(block), block.faults, block.origin)
