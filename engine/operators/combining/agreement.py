"""Checks that the inputs of a `concat` or `mix` agree in the types and ranks of their cells."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ....schema.errors import PipelineError, SchemaError
from ....schema.ragged import value_type
from ....schema.types import Array, Objects, type_name
from ...blocks import columns as column_math
from ...blocks.block import Block
from ...blocks.columns import Column
from ...runtime.context import PassContext, Purpose
from ...runtime.runtime import Runtime
from ..base import Operator

# How far into each input the search for a cell that is not empty goes.
_MOST_ROWS = 64


class Agreement:
    """A column's form is that of its first cell, in input 0 if that has any that is not empty.

    So what fails does not depend on where a pass starts. Until that cell has come by, any cell of
    input 0 stands for it. If there is none yet, or if a cell disagrees, the first is read apart.
    """

    def __init__(
        self, inputs: Sequence[tuple[Operator, PassContext]], names: Sequence[str]
    ) -> None:
        self._inputs, self._names = inputs, names
        # For each column, its form and the input in which that was found.
        self._forms: dict[str, tuple[str, int]] = {}
        self._guesses: dict[str, set[str | None]] = {}
        self._has_searched = False

    def learn(self, block: Block, number: int = 0) -> None:
        """Take forms from rows of one input, before which there was no cell to take them from."""
        for name in self._names:
            if name not in self._forms:
                failed = {fault.row for fault in block.faults if fault.column in (None, name)}
                cells = enumerate(column_math.views(block.columns[name]))
                sound = (cell for row, cell in islice(cells, _MOST_ROWS) if row not in failed)
                if form := next(filter(None, map(_form, sound)), None):
                    self._forms[name] = form, number

    def guess(self, block: Block) -> None:
        """Take note of rows of input 0 that need not be its first."""
        for name in () if block.faults else self._names:
            if not self._guesses.get(name):
                self._guesses[name] = _forms_in(block.columns[name])

    def checked(self, block: Block, numbers: Array) -> Block:
        """The block, with a fault for each cell that disagrees. `numbers` are the rows' inputs."""
        faults = []
        if len(self._forms) < len(self._names) > sum(map(bool, self._guesses.values())):
            self.guess(block.take(np.flatnonzero(numbers == 0)[:_MOST_ROWS]))
        for name in self._names:
            column = block.columns[name]
            found, known = _forms_in(column), self._forms.get(name)
            if not found or (
                len(found) == 1 and found == ({known[0]} if known else self._guesses.get(name))
            ):
                continue
            expected, first = self._expected(name, block, numbers)
            failed = {fault.row for fault in block.faults if fault.column in (None, name)}
            for row, form in enumerate(map(_form, column_math.views(column))):
                if expected and form not in (None, expected) and row not in failed:
                    message = f"input {numbers[row]} has {form}, but input {first} has {expected}"
                    faults.append(block.fault(row, SchemaError(message, column=name), column=name))
        return block.with_faults(faults) if faults else block

    def _expected(self, name: str, block: Block, numbers: Array) -> tuple[str, int]:
        if name not in self._forms and not self._has_searched:
            with suppress(PipelineError), closing(self._first_rows()) as rows:
                for number, row in rows:
                    self.learn(row, number)
                    if len(self._forms) == len(self._names):
                        break
            self._has_searched = True
        if name not in self._forms:
            # The first cells are all empty, or their source cannot be read a second time.
            self.learn(block, int(numbers[0]))
        return self._forms.get(name, ("", 0))

    def _first_rows(self) -> Generator[tuple[int, Block], None, None]:
        for number, (operator, context) in enumerate(self._inputs):
            yield from ((number, block) for block in _peek(operator, context))


def _peek(operator: Operator, context: PassContext) -> Iterator[Block]:
    settings = replace(context.runtime.settings, executor="inline", block_rows=1)
    with closing(Runtime(settings)) as runtime:
        apart = PassContext(runtime, context.seed, context.epoch, Purpose.PEEK, context.path)
        apart = apart._replace(fixed_order=context.fixed_order, lane=context.lane)
        yield from (piece.block for piece in islice(operator.open(apart, {}), _MOST_ROWS))


def _forms_in(column: Column) -> set[str | None]:
    return {_form(column_math.cell_at(column, row)) for row in column_math.samples(column)} - {None}


def _form(cell: Any) -> str | None:
    """A cell's type and rank, unless it is null or empty and so says little."""
    if isinstance(cell, dict | list | Objects):
        return "objects"
    if cell is None or 0 in cell.shape:
        return None
    return f"{type_name(value_type(cell))} of rank {len(cell.shape)}"
