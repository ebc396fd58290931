"""`concat`, and what it shares with `mix`: inputs whose columns must agree."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.ragged import value_type
from ....schema.types import Array, Objects, type_name
from ...blocks import columns as column_math
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import State, Stream
from ..feed import holding
from ..order import Reorder, grouped, merged


@dataclass(frozen=True, eq=False, repr=False)
class Union(Reorder):
    """Draws its rows from inputs that must agree in their columns' names, types and ranks."""

    level: int

    @cached_property
    def columns(self) -> tuple[str, ...]:
        # Once projections are pushed down, some inputs may keep columns that nothing wants.
        return tuple(n for n in self.source.columns if all(n in i.columns for i in self.inputs))

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {
            name: spec
            for name, spec in self.source.declared.items()
            if all(item.declared.get(name) == spec for item in self.inputs)
        }

    def check(self) -> None:
        for number, item in enumerate(self.inputs):
            if item.columns != self.source.columns:
                found, expected = list(item.columns), list(self.source.columns)
                message = f"input {number} has the columns {found}, but input 0 has {expected}"
                raise SchemaError(message, stage=self.name)

    def gathered(self, numbers: Array, positions: Array, context: PassContext) -> Work:
        """The rows at these positions, each of the indexed input with that number."""
        parts, order = grouped(numbers, positions)
        works = [
            self.inputs[n].take(rows, context.branch(self.level, n).into(n)) for n, rows in parts
        ]
        admit = self.admitting(context)

        def join(*blocks: Block) -> Block:
            return merged([admit(n, b) for (n, _), b in zip(parts, blocks, strict=True)], order)

        return context.work(Stage(self.name, join, Place.CALLER), *works)

    def admitting(self, context: PassContext) -> Callable[[int, Block], Block]:
        """A function that takes an input's number and block, and fails the cells that disagree."""
        seen: dict[str, dict[int, str]] = context.runtime.note(Union, dict, owner=self)
        return partial(_admit, self.columns, seen)


def _admit(
    names: Sequence[str], seen: dict[str, dict[int, str]], number: int, block: Block
) -> Block:
    block, faults = block.select(names), []
    for name, column in block.columns.items():
        forms = seen.setdefault(name, {})
        if number not in forms:
            failed = {fault.row for fault in block.faults if fault.column in (None, name)}
            cells = (c for row, c in enumerate(column_math.views(column)) if row not in failed)
            if form := next(filter(None, map(_form, cells)), None):
                forms[number] = form
        first = next(iter(forms), number)
        if number in forms and forms[number] != forms[first]:
            message = f"input {number} has {forms[number]}, but input {first} has {forms[first]}"
            errors = (SchemaError(message, column=name) for _ in range(len(block)))
            faults += [block.fault(row, error, column=name) for row, error in enumerate(errors)]
    return block.with_faults(faults) if faults else block


def _form(cell: Any) -> str | None:
    """A cell's type and rank, unless it is empty and so says little."""
    if cell is None or isinstance(cell, Objects):
        return None
    if isinstance(cell, dict):
        return "dicts"
    return None if 0 in cell.shape else f"{type_name(value_type(cell))} of rank {len(cell.shape)}"


@dataclass(frozen=True, eq=False, repr=False)
class Concat(Union):
    def reach(self, limit: int, context: PassContext) -> int:
        return self._ends(limit, context)[-1]

    def take(self, positions: Array, context: PassContext) -> Work:
        ends = np.array(self._ends(int(positions.max()) + 1, context))
        numbers = np.searchsorted(ends, positions, side="right") - 1
        return self.gathered(numbers, positions - ends[numbers], context)

    def stream(self, context: PassContext, state: State) -> Stream:
        resumed, admit = state.get("input", {}), self.admitting(context)
        for number in range(state.get("child", 0), len(self.inputs)):
            for piece in self.inputs[number].open(context.branch(self.level, number), resumed):
                yield admit(number, piece.block), holding(piece.after, child=number)
            resumed = {}

    def _ends(self, limit: int, context: PassContext) -> list[int]:
        """0, then the position at which each input ends, as far as `limit`."""
        ends = [0]
        for number, item in enumerate(self.inputs):
            if ends[-1] < limit:
                ends.append(
                    ends[-1] + item.reach(limit - ends[-1], context.branch(self.level, number))
                )
        return ends
