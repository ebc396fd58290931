"""What the line-based formats share, and plain text, which needs little more."""

from __future__ import annotations

import codecs
import re
import warnings
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import Any, Self, TypeAlias

import numpy as np

from ....schema import dtype
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array, Text
from ...blocks.block import Block, Fault
from ...files import File, Frames, Records, SpanFormat
from ...files.format import RUN_BYTES
from ...kernels import lines

# The records' starts, lengths and line numbers as three rows; the bytes used; the number of the
# next line; and what is wrong with the next record.
Split: TypeAlias = "tuple[Array, int, int, str | None]"

MAX_RECORD_BYTES = 1 << 28
# A small first read brings the first rows soon, and keeps many open files cheap.
_FIRST_READ_BYTES = 1 << 16
# Each read becomes a block, whose cost in every later stage is small beside so much text.
_MOST_READ_BYTES = 1 << 22
_LF, _CR = b"\n\r"

_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a workbook; unpack it, or save it as text",
    rb"PAR1[\0\x15]": "a Parquet file; read it with ParquetDataset",
}
_ENCODINGS = {
    rb"\xef\xbb\xbf": "utf-8",
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){3}": "utf-16-le",
    rb"(\0[^\0]){3}": "utf-16-be",
}
_WIDE = ("utf-16", "utf-32")

# Bytes that their encoding cannot explain stay invalid as UTF-8, and so fail only their own row.
codecs.register_error("feedline-invalid", lambda error: ("\udcff", error.end))


@dataclass(frozen=True, eq=False, kw_only=True)
class LineFormat(SpanFormat):
    """Records are UTF-8 and have no line ending. Other encodings are converted, so streamed."""

    encoding: str = "utf-8"
    skip_rows: int = 0

    def settings(self) -> dict[str, Any]:
        return {"skip_rows": self.skip_rows}

    def seekable(self, file: File) -> bool:
        return self.encoding == "utf-8" and super().seekable(file)

    def frames(self, file: File) -> Iterator[Frames]:
        return self.frames_by(self.split, file)

    def frames_by(
        self, split: Callable[[Array, bool, int, int], Split], file: File
    ) -> Iterator[Frames]:
        pieces = self._pieces(file)
        text, offset, line, last = b"", 0, 1, False
        ending = None
        while not last:
            text, last, damage = _extended(text, pieces)
            if not offset and text.startswith(codecs.BOM_UTF8):
                text, offset = text[3:], 3
            if ending is None and (b"\n" in text or b"\r" in text[:-1] or last):
                ending = _LF if b"\n" in text else _CR
            used = 0
            while line <= self.skip_rows and (end := text.find(ending or _LF, used)) >= 0:
                used, line = end + 1, line + 1
            problem = None
            data = np.frombuffer(text, np.uint8)[used:]
            if line > self.skip_rows and len(data):
                found, length, line, problem = split(data, last, line, ending or _LF)
                if found.size:
                    yield Frames(data, offset + used, *found)
                used += length
            text, offset = text[used:], offset + used
            if len(text) > MAX_RECORD_BYTES:
                problem = f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"
            if damage or problem:
                raise damage or CorruptRecordError(f"line {line}: {problem}", offset=offset)

    def split(self, data: Array, last: bool, line: int, ending: int) -> Split:
        """As `kernels.lines.split`, with what is wrong with the next record in words."""
        return *lines.split(data, last, line, ending)[:3], None

    def undecodable(self) -> str:
        return (
            f"the text is not valid {self.encoding}; "
            "pass the file's encoding, such as encoding='cp1252'"
        )

    def _pieces(self, file: File) -> Iterator[bytes]:
        stream = self.open(file)
        first = stream.read(_FIRST_READ_BYTES)
        self._refuse_other_content(first)
        pieces = chain([first], takewhile(bool, map(stream.read, _read_sizes())))
        if self.encoding == "utf-8":
            yield from pieces
        else:
            for text in codecs.iterdecode(pieces, self.encoding, "feedline-invalid"):
                yield text.encode("utf-8", "surrogatepass")

    def _refuse_other_content(self, head: bytes) -> None:
        """Such a file would otherwise be read as garbled text."""
        problem = f"line 1: this is not {self.encoding} text. It looks like"
        for sign, kind in _NOT_TEXT.items():
            if re.match(sign, head):
                raise CorruptRecordError(f"{problem} {kind}")
        found = next((name for sign, name in _ENCODINGS.items() if re.match(sign, head)), None)
        # Whoever names one of the wide encodings knows more than these signs can tell.
        if found not in (None, self.encoding) and not self.encoding.startswith(_WIDE):
            raise CorruptRecordError(f"{problem} {found}; pass encoding={found!r}")
        if head and self.encoding in _WIDE and found not in _WIDE:
            found = found or "utf-8"
            raise CorruptRecordError(f"{problem} {found}; pass encoding={found!r}")


@dataclass(frozen=True, eq=False, kw_only=True)
class TextFormat(LineFormat):
    """One column, of text or bytes. `keep_blank_lines` is None if the user has not said."""

    keep_blank_lines: bool | None = None
    is_zipped: bool = False

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"keep_blank_lines": self.keep_blank_lines or None}

    def followed_by(self, kinds: Set[str]) -> Self:
        return replace(self, is_zipped="zip" in kinds)

    def split(self, data: Array, last: bool, line: int, ending: int) -> Split:
        return *lines.split(data, last, line, ending, bool(self.keep_blank_lines))[:3], None

    def decode(self, records: Records) -> Block:
        if self.is_zipped and self.keep_blank_lines is None:
            self._notice_blank_lines(records)
        if not self.specs:
            return Block({}, len(records))
        (spec,) = self.specs
        cells = np.empty(len(records), object)
        if spec.dtype == dtype.bytes:
            cells[:] = raw_lines(records)
            return Block({spec.name: cells}, len(records))
        cells[:], invalid = text_lines(records)
        faults = [fault_at(records, row, self.undecodable(), spec.name) for row in invalid]
        return Block({spec.name: cells.view(Text)}, len(records), faults)

    def _notice_blank_lines(self, records: Records) -> None:
        assert records.lines is not None
        shifted = np.flatnonzero(records.lines != records.origin.records + self.skip_rows + 1)
        for path in dict.fromkeys(records.origin.paths[shifted]):
            warnings.warn(
                f"{path} has blank lines, which are left out, so zip pairs the lines after them "
                "with other lines than their own. Pass keep_blank_lines=True to each file's "
                "dataset, or False if they are meant to go.",
                stacklevel=1,
            )


def only(frames: Frames, rows: slice | Array) -> Frames:
    assert frames.lines is not None
    starts, lengths, numbers = frames.starts[rows], frames.lengths[rows], frames.lines[rows]
    return Frames(frames.data, frames.offset, starts, lengths, numbers)


def first_record(frames: Frames) -> bytes:
    return frames.data[frames.starts[0] :][: frames.lengths[0]].tobytes()


def first_line(frames: Frames) -> int:
    assert frames.lines is not None
    return int(frames.lines[0])


def joined(records: Records) -> Array:
    return lines.join(records.data, records.starts, records.lengths)


def raw_lines(records: Records) -> list[bytes]:
    return joined(records).tobytes().split(b"\n")[1:-1]


def text_lines(records: Records) -> tuple[list[str], list[int]]:
    """The records as text, and which of them are not valid UTF-8."""
    try:
        return str(joined(records).data, "utf-8").split("\n")[1:-1], []
    except UnicodeDecodeError:
        raw = raw_lines(records)
        texts = [line.decode(errors="replace") for line in raw]
        return texts, [row for row, text in enumerate(texts) if text.encode() != raw[row]]


def fault_at(records: Records, row: int, problem: str, column: str | None = None) -> Fault:
    assert records.lines is not None
    return Fault(row, SchemaError(f"line {records.lines[row]}: {problem}", column=column), column)


def _read_sizes() -> Iterator[int]:
    while True:
        yield min(RUN_BYTES.get(), _MOST_READ_BYTES)


def _extended(text: bytes, pieces: Iterator[bytes]) -> tuple[bytes, bool, Exception | None]:
    """More text, whether that is all, and the damage that follows it.

    It at least doubles, so that a long record is not scanned over and over.
    """
    parts, added = [text], 0
    try:
        for piece in pieces:
            parts.append(piece)
            added += len(piece)
            if added > min(len(text), MAX_RECORD_BYTES - len(text)):
                return b"".join(parts), False, None
    except CorruptRecordError as damage:
        return b"".join(parts), False, damage
    return b"".join(parts), True, None
