"""Parquet as a file format: each row group is a part."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.options import NULL_ADVICE
from ....schema.types import Array, DType
from ...blocks.block import Block
from ...files import File, Format, Part
from ...files.records import origin_of
from ...storage import is_marker
from ..arrow import cells
from ..arrow.fields import inferred, numpy_type
from ..arrow.nested import as_arrow, pa, take
from . import partitions
from .batches import arrays_of
from .filters import Filter
from .footer import Footer, damage_named, footer_of
from .row_groups import RowGroup


@dataclass(frozen=True, eq=False, kw_only=True)
class ParquetFormat(Format):
    """`keys` are the columns that the files' paths can give, and `shown` those that need no schema.

    `first_types` has the types that the first file sets for later ones.
    """

    keys: Mapping[str, ColumnSpec] = field(default_factory=dict)
    shown: tuple[str, ...] = ()
    filter: Filter | None = None
    first_types: Mapping[str, DType] = field(default_factory=dict)

    def settings(self) -> dict[str, Any]:
        return {"filters": self.filter.fingerprint} if self.filter else {}

    def resolve(self, file: File) -> Self | None:
        """Without a schema, the columns are the first file's, and then the partition keys."""
        if is_marker(file):
            return None
        footer, columns = self._footer(file), self.columns
        if columns is None:
            columns = inferred(footer.fields, self.options.flatten)
            types = {spec.name: spec.dtype for spec in columns}
            columns += tuple(self.keys[key] for key in self.shown if key not in footer.fields)
            if not columns:
                return None
        else:
            stored = {name: numpy_type(found.kind) for name, found in footer.fields.items()}
            counts = [spec.name for spec in columns if spec.dtype.kind in "iuf"]
            types = {n: t for n in counts if (t := stored.get(n)) is not None and t.kind in "Mm"}
        filter = self.filter and self.filter.bound(self._schema(footer))
        return replace(self, columns=columns, first_types=types, filter=filter)

    def kept_files(self, files: Sequence[File]) -> list[File]:
        """The files whose partitions the filter may keep or, to give the columns, the first."""
        if self.filter is None or not self.keys:
            return list(files)
        files, footer = [file for file in files if not is_marker(file)] or files, None
        if (filter := self.filter.on_partitions(self._schema(None))) is None:
            footer = self._footer(files[0])
            filter = self.filter.bound(self._schema(footer))
        folders = {file.name.rpartition("/")[0]: file for file in files}
        kept = {n for n, file in folders.items() if filter.may_keep(self._partition(file, footer))}
        return [file for file in files if file.name.rpartition("/")[0] in kept] or [files[0]]

    def parts(self, file: File) -> Sequence[Part]:
        if is_marker(file):
            return []
        footer = self._footer(file)
        parts, first = [], 0
        for number in range(footer.metadata.num_row_groups):
            group = footer.metadata.row_group(number)
            parts.append(Part(group.num_rows, _nbytes(group), (number, first), first))
            first += group.num_rows
        if self.filter is None:
            return [part for part in parts if part.rows]
        partition = self._partition(file, footer)
        if not (leaves := self._tested(footer)):
            is_kept = len(self.filter.rows({}, 1, partition))
            return [part for part in parts if part.rows and is_kept]
        with damage_named("the footer's statistics are damaged"):
            footer.check_entries(range(len(parts)), leaves)
            numbers = self.filter.row_groups(footer, partition)
        return [parts[number]._replace(rows=None) for number in numbers if parts[number].rows]

    def read(self, file: File, part: Part) -> Iterator[Block]:
        footer, (number, first) = self._footer(file), part.place
        kept = self._kept_rows(file, footer, number)
        if kept is not None and not len(kept):
            return
        stored = [spec for spec in self.specs if spec.name in footer.fields]
        values, start = partitions.values_in(file.name), 0
        for count, arrays, too_far in arrays_of(file, footer, number, stored):
            origin, stop = None, start + count
            if kept is not None:
                rows = kept[slice(*kept.searchsorted([start, stop]))] - start
                too_far = Block({}, count, too_far).take(rows).faults
                arrays, count = [take(array, as_arrow(rows)) for array in arrays], len(rows)
                origin = origin_of(file, first + start + rows)
            block = self._block(arrays, count, footer, values)
            yield Block(block.columns, count, too_far + block.faults, origin)
            start = stop

    def _block(
        self, arrays: list[Any], rows: int, footer: Footer, values: Mapping[str, str | None]
    ) -> Block:
        """The columns that the file lacks are its partition's `values`, or else null."""
        stored = iter(arrays)
        arrays = [
            next(stored)
            if spec.name in footer.fields
            else partitions.constant(spec, values.get(spec.name), rows)
            for spec in self.specs
        ]
        block = cells.block_of(arrays, self.specs, rows, self.first_types)
        absent = [
            f for f in block.faults if f.column not in footer.fields and f.column not in values
        ]
        if absent:
            own = [spec.name for spec in inferred(footer.fields, self.options.flatten)]
            problem = f"the file has no such column, only {own}; {NULL_ADVICE}"
            for fault in absent:
                fault.error.args = (problem,)
        return block

    def _footer(self, file: File) -> Footer:
        return footer_of(file, self.options.flatten)

    def _schema(self, footer: Footer | None) -> Any:
        """What a filter can name: a file's own columns, and the partition keys."""
        own = {found.name: found.type for found in footer.schema} if footer else {}
        keys = {k: partitions.value_array(k, None, s.dtype).type for k, s in self.keys.items()}
        return pa().schema(own | {key: kind for key, kind in keys.items() if key not in own})

    def _partition(self, file: File, footer: Footer | None = None) -> dict[str, Any]:
        """The values that the filter needs from the file's path. The file's own columns win."""
        values = partitions.values_in(file.name)
        return {
            key: partitions.value_array(key, value, self.keys[key].dtype)
            for key, value in values.items()
            if key in self.keys and not (footer and key in footer.fields)
        }

    def _tested(self, footer: Footer) -> list[int]:
        """The leaves that the filter looks at."""
        names = self.filter.schema.names if self.filter else ()
        return footer.leaves_under((name,) for name in names)

    def _kept_rows(self, file: File, footer: Footer, number: int) -> Array | None:
        """None if all are. The other columns are not read unless a row is kept."""
        if self.filter is None or not (leaves := self._tested(footer)):
            return None
        group = RowGroup(file, footer, number, leaves, plain=True)
        partition = self._partition(file, footer)
        kept, start = [], 0
        for count, stored in group.batches(group.batch_rows(), "us"):
            kept.append(start + self.filter.rows(stored, count, partition))
            start += count
        rows = np.concatenate(kept)
        return None if len(rows) == start else rows


def _nbytes(group: Any) -> int:
    """A guess at the size in memory. It sizes the shuffle window, so seeded orders depend on it."""
    return int(max(2 * group.total_byte_size, 8 * group.num_columns * group.num_rows))
