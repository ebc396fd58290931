"""What the sources that run a user's code share: how its values become rows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ....schema import ragged
from ....schema.column import ColumnSpec, describe, mismatch
from ....schema.errors import SchemaError
from ....schema.types import Array, type_name
from ...blocks import cells
from ...blocks import columns as column_math
from ...blocks.block import Block, placeholders, spread
from ...blocks.columns import Column
from ...kernels.rows import RowCollector
from ...runtime.context import DrawSite
from ..base import Operator
from ..rowwise import cell_faults
from ..user_code import Failures, survivors, values_by_key

_warned: WeakValueDictionary[int, ColumnSpec] = WeakValueDictionary()


class RowFormat(NamedTuple):
    """How what a user's source gives becomes a row."""

    names: tuple[str, ...]
    # Types are checked. A wrong shape only brings a warning, since MindSpore ignores shapes.
    specs: Mapping[str, ColumnSpec]
    as_dict: bool = False
    # Names that came from the first row's keys were not chosen, so no other key may be dropped.
    inferred: bool = False

    def collector(self) -> RowCollector:
        intakes = {name: cells.Intake(spec) for name, spec in self.specs.items()}
        return cells.collector(self.names, intakes, self._split, "column_names")

    def block(self, rows: RowCollector, failures: Failures, ordinals: Array) -> Block:
        length = len(ordinals)
        values = cells.collected(rows) if rows.count else [placeholders(0)] * len(self.names)
        if failures:
            sound = survivors(length, failures)
            values = [spread(column, sound, length) for column in values]
        block = Block(dict(zip(self.names, values, strict=True)), length)
        faults = [block.fault(row, error, ordinals[row]) for row, error in failures.items()]
        for name, spec in self.specs.items():
            wrong = cell_faults(block, name, partial(_wrong_type, spec), ordinals)
            if rows.count and not wrong and spec.shape is not None:
                _warn_of_shapes(block.columns[name], spec)
            faults += wrong
        return block.with_faults(faults) if faults else block

    def _split(self, row: Any) -> tuple[Any, ...]:
        # The usual dict has the columns in their order, and needs none of the checks below.
        if self.as_dict and type(row) is dict and tuple(row) == self.names:
            return tuple(row.values())
        if self.as_dict or (len(self.names) > 1 and isinstance(row, Mapping)):
            advice = "pass column_names to choose the keys" if self.inferred else None
            if self.specs and isinstance(row, Mapping) and not row.keys() >= self.specs.keys():
                specs = self.specs.values()
                row = {**{spec.name: None for spec in specs if spec.takes_none}, **row}
            return values_by_key(self.names, advice, row)
        return tuple(row) if isinstance(row, list | tuple) else (row,)


def _wrong_type(spec: ColumnSpec, cell: Any) -> SchemaError | None:
    has_type = hasattr(cell, "dtype") and ragged.value_type(cell) == spec.dtype
    if has_type or not mismatch(cell, spec):
        return None
    problem = f"expected {type_name(spec.dtype)}, found {describe(cell)}"
    return SchemaError(problem, column=spec.name)


def _warn_of_shapes(column: Column, spec: ColumnSpec) -> None:
    """Once for each column of a dataset, since nearly every row may have a shape of its own."""
    if id(spec) in _warned:
        return
    samples = (column_math.cell_at(column, row) for row in column_math.samples(column))
    if not (problem := next(filter(None, (mismatch(cell, spec) for cell in samples)), None)):
        return
    _warned[id(spec)] = spec
    warnings.warn(
        f"A row of a GeneratorDataset does not have its schema's shape, in {problem}. The row is "
        "delivered all the same. Declare -1 for a size that varies, or have validate() refuse it.",
        stacklevel=1,
    )


@dataclass(frozen=True, eq=False, repr=False)
class UserSource(Operator):
    # A function, since dict rows may have to be looked at to learn the columns.
    row_format: Callable[[], RowFormat]
    specs: Mapping[str, ColumnSpec]
    site: DrawSite

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.row_format().names

    @property
    def infers_columns(self) -> bool:
        """Whether it takes a row to learn the columns."""
        return not isinstance(self.row_format, partial)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.specs
