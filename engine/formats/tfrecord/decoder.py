"""Framed records to a block: the parser's flat values get their shapes, defaults and errors."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from math import prod

import numpy as np

from ....schema import ragged
from ....schema.column import ColumnSpec, conform
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array, Text, type_name
from ...blocks import columns
from ...blocks.block import Block, Fault
from ...blocks.columns import Column
from ...files import Records
from ...kernels.example import ExampleParser
from .layout import ANY_COUNT, ExampleLayout, Kind, cell_shape, layout_of


class Problem(IntEnum):
    """The parser's `ProblemCode`."""

    BAD_CHECKSUM = 1
    MALFORMED = 2
    ABSENT = 3
    WRONG_KIND = 4
    WRONG_COUNT = 5
    WRONG_STEP = 6
    INTEGER_MISFIT = 7
    FLOAT_MISFIT = 8
    SEVERAL_STRINGS = 9
    NOT_STEPS = 10
    NOT_TEXT = 11


_MESSAGES: dict[int, str] = {
    Problem.BAD_CHECKSUM: "the record is damaged: its checksum does not match",
    Problem.MALFORMED: "the record is not an Example or a SequenceExample message",
    Problem.ABSENT: (
        "expected {spec}, but the feature is absent and the column has no default; "
        "`feedline head FILE` shows a file's features"
    ),
    Problem.WRONG_KIND: "expected {spec}, found a feature of kind {kind}",
    Problem.WRONG_COUNT: "expected {spec} ({count}), found {values}",
    Problem.WRONG_STEP: "expected {spec} ({step} in each step), found a step of {values}",
    Problem.INTEGER_MISFIT: "expected {type}, found {found}, which does not fit",
    Problem.FLOAT_MISFIT: "expected {type}, found the float {as_float!s}, which does not fit",
    Problem.SEVERAL_STRINGS: (
        "expected {spec}, found several byte strings; a schema can declare the column as bytes "
        "or string"
    ),
    Problem.NOT_STEPS: "expected {spec} in a SequenceExample's feature list, found a plain feature",
    Problem.NOT_TEXT: "expected {spec}, found bytes that are not UTF-8; declare it as bytes",
}


class Decoder:
    """Verifies each record's checksums, and checks each cell against its column."""

    def __init__(self, specs: Sequence[ColumnSpec]) -> None:
        self._specs = specs
        self._shapes = [cell_shape(spec) for spec in specs]
        self._layouts = [layout_of(spec) for spec in specs]
        self._parser = ExampleParser(self._layouts)
        self._defaults = {
            spec.name: columns.from_cells([conform(None, spec)])
            for spec in specs
            if spec.takes_none
        }

    def decode(self, records: Records) -> Block:
        parsed, reports = self._parser.parse(records.data, records.starts, records.lengths)
        rows = len(records)
        faults = [self._fault(records, *report) for report in reports]
        built: dict[str, Column] = {}
        for spec, shape, parts in zip(self._specs, self._shapes, parsed, strict=True):
            values, offsets, steps, defaulted = parts
            if spec.dtype.kind == "U":
                values = values.view(Text)
            if offsets is None:
                column: Column = values.reshape(rows, *shape)
            else:
                column = _varying(values, offsets, steps, shape, spec)
            if defaulted is not None:
                sources = np.arange(rows)
                sources[defaulted] = rows
                column = columns.take(columns.concat([column, self._defaults[spec.name]]), sources)
            built[spec.name] = column
        return Block(built, rows, faults)

    def with_several_strings(self, records: Records) -> set[str]:
        """The columns that expect one byte string, and find more in any of these records."""
        _, reports = self._parser.parse(records.data, records.starts, records.lengths)
        numbers = {
            number for _, number, problem, _ in reports if problem == Problem.SEVERAL_STRINGS
        }
        return {self._specs[number].name for number in numbers}

    def _fault(self, records: Records, row: int, number: int, problem: int, found: int) -> Fault:
        if number < 0:
            error = CorruptRecordError(_MESSAGES[problem], offset=int(records.offsets[row]))
            return Fault(row, error)
        spec = self._specs[number]
        message = _explain(spec, self._layouts[number], problem, found)
        return Fault(row, SchemaError(message, column=spec.name), spec.name)


def _varying(
    values: Array, offsets: Array, steps: Array | None, shape: tuple[int, ...], spec: ColumnSpec
) -> Column:
    """The column of cells whose shape has a -1."""
    if steps is not None:
        return ragged.trusted(_runs(values, steps, shape), offsets)
    if spec.ragged_rank:
        return _runs(values, offsets, shape)
    rows, first = len(offsets) - 1, int(offsets[1]) if len(offsets) > 1 else 0
    # Bytes are compared because a ufunc would let go of the GIL, and getting it back is slow.
    evenly = np.arange(0, first * rows + 1, first) if first else None
    scalars = spec.shape is None and spec.rank == 0
    if evenly is not None and len(values) == first * rows and offsets.tobytes() == evenly.tobytes():
        return values if scalars and first == 1 else values.reshape(rows, *shape)
    if shape[0] == -1 and not scalars:
        return _runs(values, offsets, shape)
    cells = [values[start:stop] for start, stop in pairwise(offsets.tolist())]
    return [cell.reshape(() if scalars and len(cell) == 1 else shape) for cell in cells]


def _runs(values: Array, offsets: Array, shape: tuple[int, ...]) -> ragged.Ragged:
    items = values.reshape(shape)
    return ragged.trusted(items, offsets // prod(shape[1:]) if shape[1:] else offsets)


def _explain(spec: ColumnSpec, layout: ExampleLayout, problem: int, found: int) -> str:
    multiple = f"a multiple of {_values(layout.item_count)}"
    return _MESSAGES[problem].format(
        spec=spec,
        type=type_name(spec.dtype),
        found=found,
        as_float=np.uint32(found & 0xFFFFFFFF).view(np.float32),
        values=_values(found),
        kind=Kind(found).name.lower() if problem == Problem.WRONG_KIND else None,
        count=multiple if layout.cell_count == ANY_COUNT else _values(layout.cell_count),
        step=multiple if layout.step_count == ANY_COUNT else _values(layout.step_count),
    )


def _values(count: int) -> str:
    return "1 value" if count == 1 else f"{count} values"
