"""CSV: the header, and where records end. `cells` turns records into columns."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ....schema import offsets
from ....schema.errors import CorruptRecordError, SchemaError
from ....schema.types import Array, DType
from ...blocks.block import Block
from ...files import File, Frames, Records
from ...kernels import lines
from ..text.lines import LineFormat, first_line, first_record, only
from .footer import FOOTER_HINT, refusing_total, without_last
from .header import TITLE_HINT, names_in, respelled
from .quotes import noticing_stray_quotes
from .readings import USUAL_DELIMITERS, resolved
from .reordering import reordered

_COMPARED_AT_ONCE = 8
_QUOTE_PROBLEMS = {
    1: "a quote is never closed",
    2: "text follows a closing quote (a quote inside a quoted field must be doubled)",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class CsvFormat(LineFormat):
    """`fields` name all of a record's fields, and `columns` those that are read.

    Without `columns`, all fields are read, as `types`, as their defaults' types, or else as text.
    `wanted` are further names that the header must have. With `is_padded`, spaces
    after a delimiter are no part of a field.
    """

    delimiter: str = ","
    quote: str | None = '"'
    has_header: bool = True
    fields: tuple[str, ...] | None = None
    types: tuple[DType, ...] | None = None
    wanted: tuple[str, ...] = ()
    is_padded: bool = False
    skip_empty_rows: bool | None = None
    skip_footer: int | None = None
    null_values: tuple[str, ...] = ("",)
    decimal_point: str = "."

    def settings(self) -> dict[str, Any]:
        footer = {"skip_footer": self.skip_footer} if self.skip_footer else {}
        return (
            super().settings()
            | footer
            | {
                "header": self.has_header,
                "field_delim": self.delimiter,
                "quote_char": self.quote,
                "skip_empty_rows": bool(self.skip_empty_rows),
            }
        )

    def resolve(self, file: File) -> CsvFormat | None:
        return resolved(self, file)

    def seekable(self, file: File) -> bool:
        """Records whose fields must be reordered are not those that an offset leads to."""
        if not super().seekable(file):
            return False
        usual = self.delimiter.join(self.fields or ()).encode()
        if not self.has_header or file.read(0, min(file.size, len(usual))) == usual:
            return True
        # A bad header raises again when its file is read.
        with suppress(SchemaError, CorruptRecordError):
            first = next(self.filled_frames(file), None)
            return first is None or self._names(first) == self.fields
        return True

    def frames(self, file: File) -> Iterator[Frames]:
        found = self.filled_frames(file)
        if (first := next(found, None)) is None:
            return
        names = self._names(first) if self.has_header else self.fields
        found = self._body(first, found) if self.has_header else chain([first], found)
        found = noticing_stray_quotes(found, self, file.name)
        if self.skip_footer is None:
            found = refusing_total(found, self.delimiter)
        else:
            found = without_last(found, self.skip_footer)
        for frames in found:
            yield frames if names == self.fields else reordered(frames, names or (), self)

    def split(
        self, data: Array, last: bool, line: int, ending: int
    ) -> tuple[Array, int, int, str | None]:
        quote = ord(self.quote) if self.quote else -1
        found, used, line, code = lines.split_quoted(data, last, line, ord(self.delimiter), quote)
        if not code:
            return found, used, line, None
        hint = "check field_delim, or pass quote_char=None if quotes are ordinary text"
        return found, used, line, f"{_QUOTE_PROBLEMS[code]}; {hint}"

    def decode(self, records: Records) -> Block:
        from .cells import decode  # It loads pyarrow.

        return decode(self, records)

    def field_counts(self, records: Frames | Records) -> Array:
        quote, delimiter = ord(self.quote) if self.quote else -1, ord(self.delimiter)
        return lines.count_fields(records.data, records.starts, records.lengths, delimiter, quote)

    def other_delimiter(self, record: bytes) -> str | None:
        """A usual delimiter, outside quotes, that the record has more often than ours."""
        bare = b"".join(record.split(self.quote.encode())[::2]) if self.quote else record
        best = max(self.delimiter + USUAL_DELIMITERS, key=lambda mark: bare.count(mark.encode()))
        return None if best == self.delimiter else best

    def advice(self, record: bytes) -> str:
        """Which argument may explain a record that has the wrong fields."""
        if b"\n" in record:
            return (
                "a quote joins it to the next line; pass quote_char=None if quotes are plain text"
            )
        if other := self.other_delimiter(record):
            return f"if {other!r} separates the fields, pass field_delim={other!r}; {TITLE_HINT}"
        if self.has_header:
            return f"check field_delim or, {TITLE_HINT}; {FOOTER_HINT}"
        return "check field_delim and column_names, or pass skip_rows to leave out the first lines"

    def filler_rows(self, records: Frames | Records, filler: str) -> Array:
        """A mask of the records that consist of these characters alone."""
        is_filler = np.zeros(256, np.bool_)
        is_filler[list(filler.encode())] = True
        data, starts, lengths = records.data, records.starts, records.lengths
        mask: Array = is_filler[data[starts]] & is_filler[data[starts + lengths - 1]]
        if mask.any():
            marks = is_filler[data[offsets.spans(starts[mask], lengths[mask])]]
            mask[mask] = np.logical_and.reduceat(marks, offsets.from_lengths(lengths[mask])[:-1])
        return mask

    def _names(self, first: Frames) -> tuple[str, ...]:
        """`fields`, in the order of the header with which these frames start."""
        fields, header = self.fields or (), self.header(first)
        if set(names := respelled(header, fields)) != set(fields):
            raise SchemaError(
                f"line {first_line(first)}: the header is {list(header)}, but the first "
                f"file's is {list(fields)}; join unlike files with concat"
            )
        return names

    def _body(self, first: Frames, rest: Iterator[Frames]) -> Iterator[Frames]:
        """The records below the header. Where files were joined, it comes again, and is no row."""
        header = first_record(first)
        for frames in chain([only(first, slice(1, None))], rest):
            if (row := self._repeat_of(header, frames)) is not None:
                yield only(frames, slice(row))
                raise SchemaError(
                    f"line {first_line(only(frames, slice(row, None)))} repeats the header, as if "
                    "files were joined; pass those files instead, or column_names to make it a row"
                )
            yield frames

    def _repeat_of(self, header: bytes, frames: Frames) -> int | None:
        """One word, or numbers such as `0,1`, may well be both a header and a row."""
        if len(self.fields or ()) < 2 or not re.search(rb"[A-Za-z]{2}", header):
            return None
        data, ends = frames.data, frames.starts + frames.lengths
        rows = np.flatnonzero(np.isin(frames.lengths - len(header), (0, len(BOM_UTF8))))
        for back, byte in enumerate(header[::-1][:_COMPARED_AT_ONCE], 1):
            rows = rows[data[ends[rows] - back] == byte]
        for row in rows.tolist():
            if data[frames.starts[row] : ends[row]].tobytes().removeprefix(BOM_UTF8) == header:
                return int(row)
        return None

    def filled_frames(self, file: File) -> Iterator[Frames]:
        """Spaces alone are a blank line, except where they could be the sole column's value."""
        spaces = "" if self.fields and len(self.fields) == 1 else " \t".replace(self.delimiter, "")
        filler = spaces + self.delimiter * bool(self.skip_empty_rows)
        for frames in super().frames(file):
            kept = only(frames, ~self.filler_rows(frames, filler))
            if len(kept.starts):
                yield kept

    def header(self, frames: Frames) -> tuple[str, ...]:
        place = f"line {first_line(frames)}"
        try:
            return names_in(first_record(frames).decode(), self.delimiter, self.quote, place)
        except UnicodeDecodeError:
            raise SchemaError(f"{place}: {self.undecodable()}") from None
