"""What a file format implements. The rest of this package does everything else.

A format is a frozen dataclass that travels to workers, so it holds settings and never an index.
It extends one of three classes, by how its files are laid out. Its methods raise on broken framing
and I/O errors, and report bad values as faults of the block that they return.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple, Self

from ...schema.column import ColumnSpec
from ...schema.types import Array
from ..blocks.block import Block
from ..storage.file import HEAD_BYTES, File
from .compression import GZIP_MAGIC, Compression, decompressed
from .records import Frames, Records


@dataclass(frozen=True, eq=False, kw_only=True)
class Format:
    """`columns` are those that a block must have, in order; None until `resolve` finds them."""

    columns: tuple[ColumnSpec, ...] | None = None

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
        """The same format, reading only these of its columns. It must frame the same rows."""
        by_name = {spec.name: spec for spec in self.specs}
        return replace(self, columns=tuple(by_name[name] for name in names))

    def settings(self) -> dict[str, Any]:
        """The arguments that decide which rows there are, as JSON, for a state's fingerprint."""
        return {}


class SpanFormat(Format, ABC):
    """Each record is a run of bytes. Plain files are indexed, and compressed ones streamed."""

    @abstractmethod
    def frames(self, file: File) -> Iterator[Frames]:
        """Find the records of `self.open(file)`, about a megabyte at a time.

        At broken framing, it yields the records before it and then raises.
        """

    @abstractmethod
    def decode(self, records: Records) -> Block:
        """One row for each record, in order."""

    def offsets(self, file: File) -> Iterator[Frames]:
        """`frames` for a local file's index, without `data`. Override it to skip large records."""
        return self.frames(file)

    def compression(self, head: bytes) -> Compression | None:
        """How a file that starts with these bytes is compressed."""
        return "gzip" if head.startswith(GZIP_MAGIC) else None

    def indexable(self, head: bytes) -> bool:
        """Whether offsets in `self.open(file)` are offsets in the file itself."""
        return self.compression(head) is None

    def open(self, file: File) -> BinaryIO:
        """The file's content, decompressed."""
        stream = file.open()
        head = stream.read(HEAD_BYTES)
        stream.seek(0)
        return decompressed(stream, self.compression(head))


class Chunk(NamedTuple):
    """`nbytes` is its size in memory with all columns, and `place` whatever finds it again."""

    rows: int
    nbytes: int
    place: Any


class Pick(NamedTuple):
    """Some rows of a chunk: rising, without repeats, and counted from its start. None is all."""

    file: File
    chunk: Chunk
    first_record: int
    rows: Array | None


class ChunkFormat(Format, ABC):
    """Files list their own chunks, and any rows of a chunk can be read. They are indexed."""

    @abstractmethod
    def chunks(self, file: File) -> Sequence[Chunk]:
        """The file's chunks, whatever the projection. Each is small and can be pickled."""

    @abstractmethod
    def read(self, picks: Sequence[Pick]) -> Block:
        """The picked rows, one pick after another.

        One call of `read_spans` for all picks lets remote requests run at the same time.
        """


class Part(NamedTuple):
    """A stretch of a file that is read from its start. `nbytes` is as in `Chunk`.

    Only a file's sole part may leave its sizes unknown.
    """

    rows: int | None = None
    nbytes: int | None = None
    place: Any = None


class StreamFormat(Format, ABC):
    """Rows can be read only in order, from the start of a part. The files are streamed."""

    def parts(self, file: File) -> Sequence[Part]:
        """The file's parts, whatever the projection. By default it is all one."""
        return [Part()]

    @abstractmethod
    def blocks(self, file: File, part: Part) -> Iterator[Block]:
        """The part's rows, a few megabytes at a time. At damage, the good rows come first."""
