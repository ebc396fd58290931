"""Rows from a user's object with `__getitem__` and `__len__`."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.draws import Draws
from ...runtime.task import Place, Stage, Workers
from ...runtime.work import Work
from ..base import Operator
from ..rowwise import shared_among_workers
from ..user_code import call_rows
from .rows import RowFormat, UserSource

# Takes the positions of a block, and gives the function that fetches the row at each.
Getter: TypeAlias = Callable[[list[int]], Callable[[int], Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Indices(Operator):
    """The numbers of a source's items, for samplers to choose from."""

    items: Sized

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return ("index",)

    @cached_property
    def indexed(self) -> bool:
        return True

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, self._length)

    def take(self, positions: Array, context: PassContext) -> Work:
        stage = Stage(self.name, Block, Place.GLUE)
        return context.work(stage, args=({"index": positions}, len(positions)))

    @cached_property
    def _length(self) -> int:
        return len(self.items)


@dataclass(frozen=True, eq=False, repr=False)
class ItemSource(UserSource):
    """Fetches the items that its input names. One that is sampled twice draws anew each time."""

    getter: Getter
    workers: Workers

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        fetch = partial(_fetch, self.getter, self.row_format(), self.workers.seeds_global_rng)
        return (Stage(self.name, fetch, self.workers),)

    def reach(self, limit: int, context: PassContext) -> int:
        return self.source.reach(limit, context)

    def take(self, positions: Array, context: PassContext) -> Work:
        def whole(part: Array) -> Work:
            indices = np.asarray(self.source.take(part, context).task()().block.columns["index"])
            args = indices, Draws(context.key(self.site), part)
            return context.work(self.stages[0], args=args, ordinals=indices)

        return shared_among_workers(whole, positions, self, context)


def _fetch(
    getter: Getter, row_format: RowFormat, seed_global_rng: bool, indices: Array, draws: Draws
) -> Block:
    rows, listed = row_format.collector(), indices.tolist()
    failures = call_rows(getter(listed), zip(listed), draws, rows, seed_global_rng)
    return row_format.block(rows, failures, indices)
