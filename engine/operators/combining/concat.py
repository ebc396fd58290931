"""`concat`, and what it shares with `mix`: inputs whose columns must agree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import State, Stream
from ..cursors import CursorForm, below, is_cursor, list_of, optional
from ..order import Reorder, grouped, in_turn, merged, regrouped
from .agreement import Agreement


@dataclass(frozen=True, eq=False, repr=False)
class Union(Reorder):
    """Draws its rows from inputs that must agree in their columns' names, types and ranks."""

    level: int
    passes_ids = True

    @cached_property
    def columns(self) -> tuple[str, ...]:
        # Once projections are pushed down, some inputs may keep columns that nothing wants. An
        # input that is too empty to know its columns has no say.
        known = [item.columns for item in self.inputs if item.columns] or [()]
        return tuple(name for name in known[0] if all(name in names for names in known))

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {
            name: spec
            for name, spec in self.source.declared.items()
            if all(item.declared.get(name) == spec for item in self.inputs)
        }

    def check(self) -> None:
        known = [(n, list(item.columns)) for n, item in enumerate(self.inputs) if item.columns]
        for number, found in known:
            first, expected = known[0]
            if found != expected:
                message = (
                    f"input {number} has the columns {found}, but input {first} has {expected}"
                )
                raise SchemaError(message, stage=self.name)

    def input_context(self, number: int, context: PassContext) -> PassContext:
        return context.branch(self.level, number)

    def agreement(self, context: PassContext) -> Agreement:
        def create() -> Agreement:
            inputs = [(item, self.input_context(n, context)) for n, item in enumerate(self.inputs)]
            return Agreement(inputs, [name for name in self.columns if name not in self.declared])

        return context.runtime.note((Agreement, context.lane), create, owner=self)

    def gathered(self, numbers: Array, positions: Array, context: PassContext) -> Work:
        """The rows at these positions, each of the indexed input with that number."""
        parts, order = grouped(numbers, positions)
        works = [self.inputs[n].take(p, self.input_context(n, context).into(n)) for n, p in parts]
        joined = context.work(self._join, *works, args=(order,))
        if len(self.declared) == len(self.columns):
            return joined
        return context.work(self._check, joined, args=(self.agreement(context), numbers, positions))

    def ids_in_inputs(self, numbers: Array, positions: Array, context: PassContext) -> Array:
        return regrouped(
            numbers,
            positions,
            lambda n, rows: self.inputs[n].identify(rows, self.input_context(n, context)),
        )

    @cached_property
    def _join(self) -> Stage:
        return Stage(self.name, partial(_joined, self.columns), Place.GLUE)

    @cached_property
    def _check(self) -> Stage:
        return Stage(f"{self.name} (checking)", _checked, Place.CALLER)


def _joined(names: Sequence[str], *blocks_then_order: Any) -> Block:
    *blocks, order = blocks_then_order
    return merged([block.select(names) for block in blocks], order)


def _checked(block: Block, agreement: Agreement, numbers: Array, positions: Array) -> Block:
    if len(very_first := np.flatnonzero((numbers | positions) == 0)):
        agreement.learn(block.take(very_first))
    return agreement.checked(block, numbers)


@dataclass(frozen=True, eq=False, repr=False)
class Concat(Union):
    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, self._ends(limit, context)[-1])

    def take(self, positions: Array, context: PassContext) -> Work:
        return self.gathered(*self.addresses(positions, context), context)

    def identify(self, positions: Array, context: PassContext) -> Array:
        return self.ids_in_inputs(*self.addresses(positions, context), context)

    def addresses(self, positions: Array, context: PassContext) -> tuple[Array, Array]:
        """The input that has each row, and the row's position there."""
        ends = np.array(self._ends(int(positions.max()) + 1, context))
        numbers = np.searchsorted(ends, positions, side="right") - 1
        return numbers, positions - ends[numbers]

    def cursor_form(self, state: State) -> CursorForm:
        is_child = below(len(self.inputs))
        current = self.inputs[state["child"] if is_child(state.get("child")) else 0]
        return {"child": is_child, "input": current.accepts, "next": optional(list_of(is_cursor))}

    def stream(self, context: PassContext, state: State) -> Stream:
        agreement = self.agreement(context)
        for number, cursor, after in in_turn(state, "child", len(self.inputs)):
            for piece in self.inputs[number].open(self.input_context(number, context), cursor):
                block = piece.block.select(self.columns)
                if not state:
                    agreement.learn(block, number)
                yield agreement.checked(block, np.full(len(block), number)), after(piece.after)

    def _ends(self, limit: int, context: PassContext) -> list[int]:
        """0, then the position at which each input ends, at least as far as `limit`."""
        # Indexed inputs that are as long in every pass, and in every lane, are measured only once.
        is_fixed = self.indexed and self.steady and context.lane is None
        ends = self._known_ends.copy() if is_fixed else [0]
        while len(ends) <= len(self.inputs) and ends[-1] < limit:
            number = len(ends) - 1
            rows = self.inputs[number].reach(limit - ends[-1], self.input_context(number, context))
            ends.append(ends[-1] + rows)
        if is_fixed and len(ends) > len(self._known_ends):
            self._known_ends[:] = ends if ends[-1] < limit else ends[:-1]
        return ends

    @cached_property
    def _known_ends(self) -> list[int]:
        return [0]
