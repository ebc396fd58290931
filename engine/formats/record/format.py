"""Record as a file format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....schema import arrays, dtype, ragged
from ....schema.column import ColumnSpec, conform, mismatch
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.block import Block, Fault, placeholders, spread
from ...blocks.columns import Column
from ...files import File, Format, Part, Pick
from . import segments, streams
from .footer import Segment, read_footer
from .layout import Group, Layout

# Blocks are sized by what comes out, but scattered rows bring whole pages with them.
_MOST_EXCESS_BYTES = 1 << 23


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordFormat(Format):
    """`expected` are the first file's columns, which all must have unless a schema was given."""

    expected: frozenset[str] | None = None

    def resolve(self, file: File) -> Self:
        if self.columns is not None:
            return self
        columns = read_footer(file).columns
        return replace(self, columns=columns, expected=frozenset(spec.name for spec in columns))

    def seekable(self, file: File) -> bool:
        return True

    def parts(self, file: File) -> Sequence[Part]:
        footer = read_footer(file)
        names = {spec.name for spec in footer.columns}
        if self.expected is not None and names != self.expected:
            raise SchemaError(
                "this file and the first differ in having this column; pass a schema with the "
                "columns to read, and defaults for those that may be absent",
                column=min(names ^ self.expected),
            )
        for spec in self.specs:
            if spec.name not in names and not spec.takes_none:
                message = f"there is no such column; the columns are {sorted(names)}"
                raise SchemaError(message, column=spec.name)
        return footer.chunks

    def pick(self, picks: Sequence[Pick]) -> Block:
        return Block.concat(list(map(self._read_alike, _runs(picks))))

    def _read_alike(self, picks: Sequence[Pick]) -> Block:
        layout = picks[0].chunk.place.layout
        try:
            block = _read_stored(picks, layout, {spec.name for spec in self.specs})
        except ValueError as error:
            if len(picks) > 1:
                return Block.concat([self._read_alike([pick]) for pick in picks])
            file, chunk, first, _ = picks[0]
            offset = int(np.frombuffer(chunk.place.segments, np.int64)[0])
            message = f"the chunk of {chunk.rows} records that starts here is malformed: {error}"
            raise CorruptRecordError(message, path=file.name, record=first, offset=offset) from None
        columns, faults = {}, block.faults
        for spec in self.specs:
            stored = layout.columns.get(spec.name)
            if stored is None:
                default = column_math.from_cells([conform(None, spec)])
                columns[spec.name] = column_math.take(default, np.zeros(len(block), np.int64))
            elif stored.spec is spec or stored.fits(spec):
                columns[spec.name] = block.columns[spec.name]
            else:
                columns[spec.name] = _converted(block.columns[spec.name], spec, faults)
        return Block(columns, len(block), faults)


def _runs(picks: Sequence[Pick]) -> Iterator[Sequence[Pick]]:
    """Picks that can be read in one go."""
    start = excess = 0
    for number, (_, chunk, _, rows) in enumerate(picks):
        if chunk.place.layout is not picks[start].chunk.place.layout or excess > _MOST_EXCESS_BYTES:
            yield picks[start:number]
            start, excess = number, 0
        if rows is not None:
            excess += min(len(rows) * chunk.place.excess, chunk.nbytes or 0)
    yield picks[start:]


def _read_stored(picks: Sequence[Pick], layout: Layout, names: set[str]) -> Block:
    """The named columns that the layout has, as they were written."""
    files = {id(pick.file): pick.file for pick in picks}
    numbers = {key: number for number, key in enumerate(files)}
    rows = [pick.numbers() for pick in picks]
    selection = segments.Selection(
        list(files.values()),
        np.array([numbers[id(pick.file)] for pick in picks]),
        np.array([pick.chunk.rows for pick in picks]),
        np.arange(len(picks)).repeat(list(map(len, rows))),
        np.concatenate(rows),
    )
    packed = np.frombuffer(b"".join([pick.chunk.place.segments for pick in picks]), np.int64)
    places = packed.reshape(len(picks), len(layout.groups), len(Segment._fields))
    length = len(selection.rows)
    columns: dict[str, Column] = {}
    faults: list[Fault] = []
    wants = [
        segments.Want(group, places[:, number], _wanted(group, names))
        for number, group in enumerate(layout.groups)
        if any(stored.spec.name in names for stored in group.columns)
    ]
    for want, found in zip(wants, segments.read(selection, wants) if wants else (), strict=True):
        parts = zip(want.group.columns, want.group.streams, strict=True)
        used = [(stored, part) for stored, part in parts if stored.spec.name in names]
        sound = np.flatnonzero(found.sound)
        for stored, part in used:
            column = streams.decode(found.streams[part], stored, len(sound)) if len(sound) else []
            columns[stored.spec.name] = spread(column, sound, length)
        faults += _damage(found, [stored.spec.name for stored, _ in used])
    return Block(columns, length, faults)


def _wanted(group: Group, names: set[str]) -> list[bool]:
    parts = zip(group.columns, group.streams, strict=True)
    return [
        column.spec.name in names for column, part in parts for _ in range(part.start, part.stop)
    ]


def _damage(found: segments.Found, names: list[str]) -> Iterator[Fault]:
    rows: Array = np.flatnonzero(~found.sound)
    for row, offset in zip(rows.tolist(), found.damaged_at.tolist(), strict=True):
        error = CorruptRecordError(
            "the page of this record does not match its checksum", offset=offset
        )
        error.column = names[0] if len(names) == 1 else None
        yield from (Fault(row, error, name) for name in names)


def _converted(column: Column, spec: ColumnSpec, faults: list[Fault]) -> Column:
    """A column that was written under another schema. Cells that do not fit go to `faults`."""
    if not isinstance(column, list) and spec.dtype != dtype.object_:
        try:
            cast: Column = ragged.map_values(column, lambda v: arrays.cast_exactly(v, spec.dtype))
        except ValueError:
            cast = column
        samples = (column_math.cell_at(cast, row) for row in column_math.samples(cast))
        if not any(mismatch(cell, spec) for cell in samples):
            return cast
    cells = []
    for row, cell in enumerate(column_math.views(column)):
        try:
            cells.append(conform(cell, spec))
        except SchemaError as error:
            cells.append(column_math.cell_at(placeholders(1), 0))
            faults.append(Fault(row, error, spec.name))
    return column_math.from_cells(cells)
