"""WebDataset as a file format."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ....schema import arrays, dtype
from ....schema.column import ColumnSpec, conform
from ....schema.errors import PipelineError, SchemaError
from ...blocks import columns
from ...blocks.block import Block, Fault, spread
from ...blocks.columns import Column
from ...files import File, Format, Part
from ...files.compression import compression_of, decompressed, unwritten
from . import members
from .archive import Sample, samples

_BLOCK_BYTES = 1 << 21
_MOST_ROWS = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class WebDatasetFormat(Format):
    def resolve(self, file: File) -> Self | None:
        """Without a schema, the columns are the key and the first sample's extensions."""
        if self.columns is not None:
            return self
        first = next(_samples(file, lambda extension: True), None)
        if first is None:
            return None
        found = (members.infer(name, first.members[name]) for name in sorted(first.members))
        return replace(self, columns=(ColumnSpec(members.KEY, dtype.string, ()), *found))

    def read(self, file: File, part: Part) -> Iterator[Block]:
        wanted = {name for spec in self.specs for name in members.extensions(spec)}
        held: list[Sample] = []
        size, damage = 0, None
        try:
            for sample in _samples(file, wanted.__contains__):
                held.append(sample)
                size += sum(len(m) for m in sample.members.values() if isinstance(m, bytes))
                if size >= _BLOCK_BYTES or len(held) == _MOST_ROWS:
                    yield self._block(held)
                    held, size = [], 0
        except PipelineError as error:
            damage = error
        if held:
            yield self._block(held)
        if damage is not None:
            raise damage

    def _block(self, rows: Sequence[Sample]) -> Block:
        built, faults = {}, []
        for spec in self.specs:
            built[spec.name], problems = _column(rows, spec)
            for row, text in problems.items():
                error = SchemaError(f"in sample {rows[row].key!r}: {text}", column=spec.name)
                faults.append(Fault(row, error, spec.name))
        return Block(built, len(rows), faults)


def _samples(file: File, is_wanted: Callable[[str], bool]) -> Iterator[Sample]:
    head = file.head()
    compression = compression_of(head) or unwritten(file.name, head)
    if not file.size and not compression:
        return iter(())
    return samples(decompressed(file.open(), compression), is_wanted)


def _column(rows: Sequence[Sample], spec: ColumnSpec) -> tuple[Column, dict[int, str]]:
    choices = members.extensions(spec)
    values: dict[int, Any] = {}
    problems = {}
    for row, sample in enumerate(rows):
        try:
            values[row] = members.value(sample, spec, choices)
        except (ValueError, RecursionError) as error:
            problems[row] = str(error)
    if (packed := _scalars(list(values.values()), spec)) is None:
        for row, value in list(values.items()):
            try:
                values[row] = conform(value, spec)
            except SchemaError as error:
                problems[row] = error.args[0]
                del values[row]
        packed = columns.from_cells(list(values.values()))
    return spread(packed, np.fromiter(values, np.int64), len(rows)), problems


def _scalars(values: list[Any], spec: ColumnSpec) -> Column | None:
    """All cells in one step, if they are sound scalars: the usual case."""
    is_plain = not (spec.shape or spec.ragged_rank)
    if is_plain and set(map(type, values)) in ({bytes}, {str}, {int}, {float}):
        with suppress(ValueError):
            return arrays.cast_exactly(arrays.as_array(values), spec.dtype)
    return None
