"""What the sources that run a user's code share: how its values become rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from ....schema import ragged
from ....schema.column import ColumnSpec, describe
from ....schema.errors import SchemaError
from ....schema.types import Array, DType, type_name
from ...blocks import cells
from ...blocks.block import Block, placeholders, spread
from ...kernels.rows import RowCollector
from ...runtime.context import DrawSite
from ..base import Operator
from ..rowwise import cell_faults
from ..user_code import Failures, survivors, values_by_key


class RowFormat(NamedTuple):
    """How what a user's source gives becomes a row."""

    names: tuple[str, ...]
    types: Mapping[str, DType]
    as_dict: bool = False
    # Names that came from the first row's keys were not chosen, so no other key may be dropped.
    inferred: bool = False

    def collector(self) -> RowCollector:
        return cells.collector(self.names, self.types, self._split, "column_names")

    def block(self, rows: RowCollector, failures: Failures, ordinals: Array) -> Block:
        length = len(ordinals)
        sound = survivors(length, failures)
        values = cells.collected(rows) if rows.count else [placeholders(0)] * len(self.names)
        columns = {n: spread(v, sound, length) for n, v in zip(self.names, values, strict=True)}
        block = Block(columns, length)
        faults = [block.fault(row, error, ordinals[row]) for row, error in failures.items()]
        for name, kind in self.types.items():
            faults += cell_faults(block, name, partial(_wrong_type, name, kind), ordinals)
        return block.with_faults(faults) if faults else block

    def _split(self, row: Any) -> tuple[Any, ...]:
        if self.as_dict or (len(self.names) > 1 and isinstance(row, Mapping)):
            advice = "pass column_names to choose the keys" if self.inferred else None
            return values_by_key(self.names, advice, row)
        return tuple(row) if isinstance(row, list | tuple) else (row,)


def _wrong_type(name: str, kind: DType, cell: Any) -> SchemaError | None:
    if not isinstance(cell, dict) and ragged.value_type(cell) == kind:
        return None
    return SchemaError(f"expected {type_name(kind)}, found {describe(cell)}", column=name)


@dataclass(frozen=True, eq=False, repr=False)
class UserSource(Operator):
    # A function, since dict rows may have to be looked at to learn the columns.
    row_format: Callable[[], RowFormat]
    specs: Mapping[str, ColumnSpec]
    site: DrawSite

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.row_format().names

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.specs
