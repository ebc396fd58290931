"""WebDataset as a file format."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, BinaryIO, Self, cast

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, PipelineError, SchemaError
from ...blocks.block import Block, Fault, spread
from ...blocks.columns import Column
from ...blocks.fitting import fit_column
from ...files import RUN_BYTES, File, Frames, Part, Records, SpanFormat
from ...files.records import NO_DATA
from ...storage.local import LocalFile
from . import members
from .archive import Sample, samples
from .local import LocalTarReader, with_contents
from .tar import TarReader

# Frozen, since it decides which columns there are.
_SAMPLES_FOR_NULLS = 100
_LARGEST_INDEXED_SAMPLE = (1 << 32) - 1
_MOST_RUN_BYTES = 1 << 22
_MOST_ROWS = 256
_BUFFER_BYTES = 1 << 16


@dataclass(frozen=True, eq=False, kw_only=True)
class WebDatasetFormat(SpanFormat):
    """A record is a sample's members with their headers. `image` names a column of any image."""

    indexed: bool = False
    image: str | None = None

    def settings(self) -> dict[str, Any]:
        return {"indexed": True} if self.indexed else {}

    def resolve(self, file: File) -> Self | None:
        """Without a schema, the columns are the key and the first sample's extensions.

        If the user allows for missing files, later samples add theirs.
        """
        if self.columns is not None:
            return self
        count = _SAMPLES_FOR_NULLS if self.options.keep_nulls or self.options.defaults else 1
        found: dict[str, ColumnSpec] = {}

        def is_needed(extension: str) -> bool:
            return extension not in found and extension.endswith("npy")

        try:
            for sample in islice(self._samples(file, is_needed), count):
                for name in sample.members.keys() - found.keys():
                    found[name] = members.infer(name, sample.members[name], self.options.flatten)
        except CorruptRecordError:
            # The rows before the damage can be read, and it raises again in its turn.
            if not found:
                raise
        if not found:
            return None
        columns = ColumnSpec(members.KEY, dtype.string, ()), *map(found.__getitem__, sorted(found))
        images = list(members.IMAGES.intersection(found))
        return replace(self, columns=columns, image=images[0] if len(images) == 1 else None)

    def read(self, file: File, part: Part) -> Iterator[Block]:
        """Members go straight from the file to their cells, and unwanted ones are passed over."""
        is_wanted = self._wanted.__contains__
        if not (isinstance(file, LocalFile) and file.size and super().seekable(file)):
            return map(self._block, _in_runs(self._samples(file, is_wanted)))
        runs = _in_runs(samples(LocalTarReader(file), is_wanted))
        return map(self._block, map(partial(with_contents, file), runs))

    def seekable(self, file: File) -> bool:
        if self.indexed and (compression := self.compression(file.head())):
            raise PipelineError(
                f"indexed=True needs plain tar, but this is compressed with {compression}; "
                "decompress the files, or leave indexed out"
            )
        return self.indexed and super().seekable(file)

    def frames(self, file: File) -> Iterator[Frames]:
        for run in _in_runs(self._samples(file, lambda extension: False)):
            starts, stops = np.array([(sample.start, sample.stop) for sample in run]).T
            if (stops - starts).max() > _LARGEST_INDEXED_SAMPLE:
                raise PipelineError("a sample is over the limit of 4 GiB; leave indexed out")
            yield Frames(NO_DATA, 0, starts, stops - starts)

    def decode(self, records: Records) -> Block:
        rows = []
        spans = records.starts.tolist(), records.lengths.tolist(), records.offsets.tolist()
        for path, start, length, offset in zip(records.origin.paths, *spans, strict=True):
            archive = TarReader(io.BytesIO(records.data[start:][:length].data), path, offset)
            (sample,) = samples(archive, self._wanted.__contains__)
            rows.append(sample)
        return self._block(rows)

    @cached_property
    def _choices(self) -> dict[str, list[str]]:
        return {spec.name: members.extensions(spec, self.image) for spec in self.specs}

    @cached_property
    def _wanted(self) -> frozenset[str]:
        return frozenset().union(*self._choices.values())

    def _samples(self, file: File, is_wanted: Callable[[str], bool]) -> Iterator[Sample]:
        if not file.size and super().seekable(file):
            return iter(())
        if isinstance(stream := self.open(file), io.RawIOBase):
            stream = cast(BinaryIO, io.BufferedReader(stream, _BUFFER_BYTES))
        return samples(TarReader(stream, file.name), is_wanted)

    def _block(self, rows: Sequence[Sample]) -> Block:
        built, faults = {}, []
        for spec in self.specs:
            built[spec.name], problems = _column(rows, spec, self._choices[spec.name])
            for row, text in problems.items():
                error = SchemaError(f"in sample {rows[row].key!r}: {text}", column=spec.name)
                faults.append(Fault(row, error, spec.name))
        return Block(built, len(rows), faults)


def _in_runs(found: Iterator[Sample]) -> Iterator[list[Sample]]:
    """At damage, the samples before it come first."""
    held: list[Sample] = []
    size = 0
    try:
        for sample in found:
            held.append(sample)
            size += sample.nbytes
            if size >= min(RUN_BYTES.get(), _MOST_RUN_BYTES) or len(held) == _MOST_ROWS:
                yield held
                held, size = [], 0
    except PipelineError:
        if held:
            yield held
        raise
    if held:
        yield held


def _column(
    rows: Sequence[Sample], spec: ColumnSpec, choices: list[str]
) -> tuple[Column, dict[int, str]]:
    values, problems = {}, {}
    for row, sample in enumerate(rows):
        try:
            values[row] = members.value(sample, spec, choices)
        except (ValueError, RecursionError) as error:
            problems[row] = str(error)
    column, misfits = fit_column(list(values.values()), spec) if values else ([], {})
    kept = list(values)
    problems |= {kept[row]: problem for row, problem in misfits.items()}
    return spread(column, np.array(kept, np.int64), len(rows)), problems
