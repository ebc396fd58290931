"""TFRecord as a file format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, PipelineError, SchemaError
from ....schema.types import DType
from ...blocks.block import Block
from ...files import File, Frames, Part, Records, SpanFormat
from ...files.compression import Compression
from ...files.format import Rows
from ...kernels.example import list_features
from ...storage.local import LocalFile
from .decoder import Decoder
from .frames import CHECKSUM_BYTES, HEADER_BYTES, compression_of, local_frames, stream_frames
from .layout import Kind, cell_shape

# Frozen, since they decide which schema is inferred.
_SAMPLE_ROWS = 100
_SAMPLE_BYTES = 1 << 22
_FEATURE_TYPES: dict[int, DType] = {
    Kind.BYTES_LIST: dtype.uint8,
    Kind.FLOAT_LIST: dtype.float32,
    Kind.INT64_LIST: dtype.int64,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class TFRecordFormat(SpanFormat):
    """A span is a whole frame, so that both its checksums are verified at every reading."""

    def compression(self, head: bytes) -> Compression | None:
        return compression_of(head)

    def frames(self, file: File) -> Iterator[Frames]:
        return stream_frames(self.open(file))

    def offsets(self, file: File) -> Iterator[Frames]:
        return local_frames(file) if isinstance(file, LocalFile) else self.frames(file)

    def decode(self, records: Records) -> Block:
        return self._decoder.decode(records)

    def can_decode_batches(self) -> bool:
        return all(
            spec.dtype.kind in "biuf" and not spec.ragged_rank and -1 not in cell_shape(spec)
            for spec in self.specs
        )

    def resolve(self, file: File) -> Self | None:
        """Without a schema, the columns are the first record's features."""
        if self.columns is not None:
            return self
        runs = self.read(file, Part())
        if (run := next(runs, None)) is None:
            return None
        assert isinstance(run, Records)
        first = run.slice(0, 1)
        try:
            for fault in Decoder(()).decode(first).faults:
                raise fault.error
            specs = _infer(first.data[HEADER_BYTES:-CHECKSUM_BYTES].tobytes())
        except PipelineError as error:
            error.path, error.record = file.name, 0
            raise
        lists = _lists_of_strings(chain([run], runs), [s for s in specs if s.dtype == dtype.uint8])
        specs = tuple(
            ColumnSpec(s.name, dtype.bytes, (-1,)) if s.name in lists else s for s in specs
        )
        return replace(self, columns=specs)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.specs)


def _infer(record: bytes) -> tuple[ColumnSpec, ...]:
    features, lists = list_features(record)
    specs = []
    for key, kind in sorted((lists | features).items()):
        name = key.decode(errors="surrogateescape")
        # A feature without a kind is empty; if later ones hold anything but numbers, they say so.
        found = _FEATURE_TYPES.get(kind, dtype.float32)
        if key in features:
            specs.append(ColumnSpec(name, found))
        else:
            specs.append(
                ColumnSpec(name, dtype.bytes if kind == Kind.BYTES_LIST else found, ragged_rank=2)
            )
    if not specs:
        raise SchemaError(
            "the first record has no features to take the columns from; pass a schema"
        )
    return tuple(specs)


def _lists_of_strings(runs: Iterator[Rows], specs: Sequence[ColumnSpec]) -> set[str]:
    """The features that hold several byte strings in any of the first records."""
    names: set[str] = set()
    rows = 0
    # Damage raises again in its turn.
    with suppress(CorruptRecordError):
        for run in runs if specs else ():
            assert isinstance(run, Records)
            count = min(int(run.offsets.searchsorted(_SAMPLE_BYTES)), _SAMPLE_ROWS - rows)
            if count:
                names |= Decoder(specs).with_several_strings(run.slice(0, count))
            rows += count
            if count < len(run):
                break
    return names
