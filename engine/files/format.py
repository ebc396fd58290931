"""What a file format implements: it lists a file's parts, reads a part, and decodes records.

A format is a frozen dataclass that travels to workers, so it holds settings and never an index.
Its methods run on any thread. They raise on broken framing and I/O errors, and report bad values
as faults of the block that they return. The rest of this package does everything else.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence, Set
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple, Self, TypeAlias

import numpy as np

from ...schema.column import ColumnSpec
from ...schema.options import ColumnOptions
from ...schema.types import Array
from ..blocks.block import Block
from ..storage.file import HEAD_BYTES, File
from .compression import Compression, compression_of, decompressed, unwritten
from .records import Frames, Records

# A run of rows as it was read. Records are decoded by a later task, and only if they are wanted.
Rows: TypeAlias = Records | Block

# The most memory that the next run of `Format.read` should take. The reader sets it before each
# run, from the memory budget and the number of parts that are open. Output never depends on it.
RUN_BYTES = ContextVar("RUN_BYTES", default=1 << 20)


class Part(NamedTuple):
    """A stretch of a file that can be read by itself, such as a row group.

    `rows` is None if only reading can tell. `nbytes` is its rough size in memory with all columns;
    the first part's sizes decide the shuffle window, and so the seeded orders. `place` is whatever
    finds it again. `first` numbers its first record, if rows before it were left out of the list.
    """

    rows: int | None = None
    nbytes: int | None = None
    place: Any = None
    first: int | None = None


class Pick(NamedTuple):
    """Some rows of a part: rising, without repeats, and counted from its start. None is all."""

    file: File
    chunk: Part
    first_record: int
    rows: Array | None

    def numbers(self) -> Array:
        """`rows`, also when they are all."""
        return np.arange(self.chunk.rows or 0) if self.rows is None else self.rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Format:
    """`columns` are those that a block must have, in order; None until `resolve` finds them."""

    columns: tuple[ColumnSpec, ...] | None = None
    options: ColumnOptions = field(default_factory=ColumnOptions)

    @property
    def specs(self) -> tuple[ColumnSpec, ...]:
        """The columns of a resolved format."""
        assert self.columns is not None
        return self.columns

    def resolve(self, file: File) -> Self | None:
        """This format, completed with what a file says of its columns.

        It is asked once, before any other reading. None means that the file is too empty to tell,
        and that the next one should be tried.
        """
        return self

    def project(self, names: Sequence[str]) -> Self:
        """The same format, reading only these of its columns. It must find the same rows."""
        by_name = {spec.name: spec for spec in self.specs}
        return replace(self, columns=tuple(by_name[name] for name in names))

    def followed_by(self, kinds: Set[str]) -> Self:
        """The same format, for rows that go on through steps of these kinds, such as "zip"."""
        return self

    def settings(self) -> dict[str, Any]:
        """The arguments that decide which rows there are, as JSON, for a state's fingerprint."""
        return {}

    def parts(self, file: File) -> Sequence[Part]:
        """The file's parts, whatever the projection. What is left out is never read."""
        return [Part()]

    def read(self, file: File, part: Part) -> Iterator[Rows]:
        """The part's rows in order, about `RUN_BYTES` at a time. At damage, good rows come first.

        A block that skips records sets its own `origin`. A format that can `pick` needs no `read`.
        """
        yield self.pick([Pick(file, part, part.first or 0, None)])

    def can_decode_batches(self) -> bool:
        """Whether `decode` gives each column a new array of a fixed shape, which users may keep."""
        return False

    def decode(self, records: Records) -> Block:
        """One row for each record, in order. A format that reads blocks needs no `decode`."""
        raise NotImplementedError

    def seekable(self, file: File) -> bool:
        """Whether any rows can be read without the others. If so for all files, they are indexed.

        A `SpanFormat` is then read by offsets. Any other gives parts of known size, which are small
        and can be pickled, and implements `pick`.
        """
        return False

    def pick(self, picks: Sequence[Pick]) -> Block:
        """The picked rows, one pick after another.

        One call of `read_spans` for all picks lets remote requests run at the same time.
        """
        raise NotImplementedError


class SpanFormat(Format, ABC):
    """A format whose every record is one run of bytes. Its plain files are seekable."""

    @abstractmethod
    def frames(self, file: File) -> Iterator[Frames]:
        """Find the records of `self.open(file)`, reading `step_bytes()` at a time.

        At broken framing, it yields the records before it and then raises.
        """

    def offsets(self, file: File) -> Iterator[Frames]:
        """`frames` for an index, which needs no `data`. Override it to skip large records."""
        return self.frames(file)

    def compression(self, head: bytes) -> Compression | None:
        """How a file that starts with these bytes is compressed."""
        return compression_of(head)

    def open(self, file: File) -> BinaryIO:
        """The file's content, decompressed."""
        stream = file.open()
        head = stream.read(HEAD_BYTES)
        stream.seek(0)
        return decompressed(stream, self.compression(head) or unwritten(file.name, head))

    def read(self, file: File, part: Part) -> Iterator[Rows]:
        first = 0
        for frames in self.frames(file):
            yield Records.framed(frames, file, first)
            first += len(frames.starts)

    def seekable(self, file: File) -> bool:
        head = file.head()
        return not (self.compression(head) or unwritten(file.name, head))


def step_bytes() -> int:
    """How much of a stream to read at a time. Steps above 1 MiB only leave the CPU's cache."""
    return min(RUN_BYTES.get(), 1 << 20)
