"""MindRecord as a file format. Its index is made by walking the rows, so no `.db` is read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array
from ...blocks.block import Block
from ...files import File, Format, Part, Pick, read_spans, step_bytes
from ...kernels import mindrecord as kernel
from ...storage.local import read_strings
from .fields import Spans, blob_columns, raw_columns
from .header import PREFIX_BYTES, Storage, read_header

# Frozen, since `Shuffle.CHUNKS` shuffles parts. A whole row group would mix too little.
_PART_BYTES = 1 << 22
_PART_ROWS = 1 << 13
# Between local rows of this size, it is quicker to skip than to read.
_LARGE_ROW_BYTES = 1 << 15


class Place(NamedTuple):
    """Where the raw part and the blob of each row start, and then where the last ones end."""

    storage: Storage
    raw: Array
    blob: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class MindRecordFormat(Format):
    """`stored` are the first file's columns, which all the others must have too."""

    stored: tuple[ColumnSpec, ...] = ()

    def resolve(self, file: File) -> Self:
        columns = read_header(file).columns
        return replace(self, columns=columns, stored=columns)

    def seekable(self, file: File) -> bool:
        return True

    def parts(self, file: File) -> Sequence[Part]:
        header = read_header(file)
        if different := set(header.columns) ^ set(self.stored):
            name = min(spec.name for spec in different)
            raise SchemaError("this file and the first do not agree on this column", column=name)
        parts: list[Part] = []
        first = 0
        for group in header.groups:
            raw, blob = (_walk(file, span, group.rows, first) for span in (group.raw, group.blob))
            parts += _cut(Place(header.storage, raw, blob))
            first += group.rows
        return parts

    def pick(self, picks: Sequence[Pick]) -> Block:
        runs = groupby(picks, lambda pick: pick.chunk.place.storage)
        return Block.concat([self._read_alike(list(run), storage) for storage, run in runs])

    def _read_alike(self, picks: Sequence[Pick], storage: Storage) -> Block:
        rows = [pick.numbers() for pick in picks]
        block = Block({}, sum(map(len, rows)))
        if specs := [spec for spec in self.specs if spec.name not in storage.blob_fields]:
            raw_columns(_read(picks, rows, "raw"), specs, block)
        if specs := [spec for spec in self.specs if spec.name in storage.blob_fields]:
            is_whole_blob = len(storage.blob_fields) == 1 and specs[0].dtype == dtype.bytes
            if is_whole_blob and not any(pick.file.is_remote for pick in picks):
                # This is how images are stored, and one more copy would halve their speed.
                files, which, offsets, sizes = _locate(picks, rows, "blob")
                strings = read_strings(files, which, offsets + PREFIX_BYTES, sizes - PREFIX_BYTES)
                block.columns[specs[0].name] = strings
            else:
                blob_columns(_read(picks, rows, "blob"), specs, storage, block)
        columns = {spec.name: block.columns[spec.name] for spec in self.specs}
        return Block(columns, len(block), block.faults)


def without_indexes(files: Sequence[File]) -> list[File]:
    """A pattern such as `train.mindrecord*` also matches the `.db` beside each file."""
    indexes = {f"{file.name}.db" for file in files}
    return [file for file in files if file.name not in indexes]


def _walk(file: File, span: range, rows: int, first_record: int) -> Array:
    """Where each of the rows starts, and where the last ends. They must fill the span exactly."""
    if span.stop > file.size:
        raise file.outside(span.start, len(span))
    bounds, done = np.full(rows + 1, span.start, np.int64), 0
    skips = len(span) >= _LARGE_ROW_BYTES * rows and not file.is_remote
    step = PREFIX_BYTES if skips else max(step_bytes(), PREFIX_BYTES)
    while done < rows:
        at = int(bounds[done])
        ends = bounds[done + 1 :]
        found = kernel.walk(file.read(at, min(step, span.stop - at)), span.stop - at, ends)
        if not found:
            break
        ends[:found] += at
        done += found
    if done < rows or bounds[-1] != span.stop:
        raise CorruptRecordError(
            "the lengths of the rows do not add up to the size of their page",
            record=first_record + (done if done < rows else 0),
            offset=int(bounds[done if done < rows else 0]),
        )
    return bounds


def _cut(group: Place) -> Iterator[Part]:
    sizes = group.raw + group.blob
    start = 0
    while start < len(sizes) - 1:
        stop = int(sizes.searchsorted(sizes[start] + _PART_BYTES))
        stop = min(stop, start + _PART_ROWS, len(sizes) - 1)
        place = Place(group.storage, group.raw[start : stop + 1], group.blob[start : stop + 1])
        yield Part(stop - start, int(sizes[stop] - sizes[start]), place)
        start = stop


def _read(picks: Sequence[Pick], rows: Sequence[Array], side: str) -> Spans:
    """The raw parts or the blobs of the picked rows, without their lengths."""
    files, which, offsets, sizes = _locate(picks, rows, side)
    # The lengths are read too, so that neighbouring rows make one read.
    data, starts = read_spans(files, which, offsets, sizes)
    return Spans(data, starts + PREFIX_BYTES, sizes - PREFIX_BYTES, offsets)


def _locate(
    picks: Sequence[Pick], rows: Sequence[Array], side: str
) -> tuple[list[File], Array, Array, Array]:
    """The files, and for each row: which of them it is in, its offset and its size."""
    bounds = [getattr(pick.chunk.place, side) for pick in picks]
    offsets = np.concatenate([table[some] for table, some in zip(bounds, rows, strict=True)])
    ends = np.concatenate([table[1:][some] for table, some in zip(bounds, rows, strict=True)])
    files = {id(pick.file): pick.file for pick in picks}
    numbers = {key: number for number, key in enumerate(files)}
    which = np.repeat([numbers[id(pick.file)] for pick in picks], list(map(len, rows)))
    return list(files.values()), which, offsets, ends - offsets
