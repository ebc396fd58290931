"""A schema for the rows of a pipeline that declares none, or only part of one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from ....schema import arrays, dtype, ragged
from ....schema.column import ColumnSpec, is_or_holds_null, mismatch, spec_of
from ....schema.errors import SchemaError
from ....schema.ragged import Ragged
from ...blocks import columns as column_math
from ...blocks.block import Block
from ...blocks.cells import Intake
from ...operators.base import Operator
from ...operators.freedom import intakes_of, with_nulls_of
from ...operators.rowwise import cell_faults
from .layout import Dims

# An empty list has no type, so rows are held back, up to this size, until a value comes.
_MOST_HELD_BYTES = 1 << 26
_ONE_TYPE = 'in a file, all cells of a column have one type, unless validate() declares it "object"'


def typed(blocks: Iterable[Block], source: Operator) -> tuple[list[ColumnSpec], Iterator[Block]]:
    """Each column's declaration or else its first value's type, and the blocks, held to those.

    An inferred column takes any shape. No value is cast, and the first failed row raises.
    """
    names, declared = source.columns, source.declared
    rest, held, nbytes = iter(blocks), [], 0
    found = {name: declared[name] for name in names if name in declared}
    while len(found) < len(names) and nbytes < _MOST_HELD_BYTES:
        if (block := next(rest, None)) is None:
            break
        raise_first_fault(block)
        held.append(block)
        nbytes += block.nbytes + len(block)
        for name in [name for name in names if name not in found]:
            cells = column_math.views(block.columns[name])
            if intakes_of(source).get(name, Intake()).nullable:
                cells = filterfalse(is_or_holds_null, cells)
            cell = next(filter(_has_values, cells), None)
            if cell is not None:
                found[name] = _spec_of(name, cell)
    for name in [name for name in names if name not in found]:
        cell = column_math.cell_at(held[0].columns[name], 0) if held else np.empty(0)
        found[name] = _spec_of(name, cell)
    specs = [
        found[name] if name in declared else with_nulls_of(source, found[name]) for name in names
    ]
    return specs, _checked(chain(held, rest), specs)


def with_dims(spec: ColumnSpec, dims: Dims) -> ColumnSpec:
    """An inferred column, with the shape that its cells turned out to have."""
    if spec.sparse or dims is None:
        return spec
    return replace(spec, shape=dims[1:] if spec.ragged_rank else dims)


def raise_first_fault(block: Block) -> None:
    if block.faults:
        raise block.faults[0].error


def _has_values(cell: Any) -> bool:
    while isinstance(cell, Ragged):
        cell = cell.values
    if not isinstance(cell, np.ndarray):
        return cell is not None
    return cell.size > 0 or cell.dtype != dtype.float64


def _spec_of(name: str, cell: Any) -> ColumnSpec:
    spec = spec_of(name, cell)
    return spec if spec.sparse or spec.dtype == dtype.object_ else replace(spec, shape=None)


def _checked(blocks: Iterable[Block], specs: Sequence[ColumnSpec]) -> Iterator[Block]:
    start = 0
    for block in blocks:
        raise_first_fault(block)
        ordinals = np.arange(start, start + len(block))
        columns = {spec.name: block.columns[spec.name] for spec in specs}
        block = Block(columns, len(block), (), block.origin)
        for spec in specs:
            problem = partial(_unlike, spec=spec)
            if cell_faults(block, spec.name, problem, ordinals):
                cells = column_math.views(columns[spec.name])
                columns[spec.name] = [_typed_if_empty(cell, spec) for cell in cells]
                raise_first_fault(
                    block.with_faults(cell_faults(block, spec.name, problem, ordinals))
                )
        yield block
        start += len(block)


def _typed_if_empty(cell: Any, spec: ColumnSpec) -> Any:
    if cell is None or _has_values(cell):
        return cell
    return ragged.map_values(cell, lambda values: arrays.empty(values.shape, spec.dtype))


def _unlike(cell: Any, spec: ColumnSpec) -> SchemaError | None:
    if error := mismatch(cell, spec):
        error.args = (f"{error.args[0]}; {_ONE_TYPE}",)
    return error
