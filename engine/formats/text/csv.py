"""CSV: the header, and where records end. `csv_cells` turns records into columns."""

from __future__ import annotations

import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ....schema import dtype, offsets
from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError, SchemaError
from ....schema.types import Array, DType
from ...blocks.block import Block
from ...files import File, Frames, Records
from ...kernels import lines
from .csv_footer import FOOTER_HINT, refusing_total, without_last
from .csv_header import TITLE_HINT, names_in, respelled, warn_of_data
from .csv_quotes import noticing_stray_quotes
from .lines import LineFormat, first_line, first_record, only

_USUAL_DELIMITERS = ",;\t|"
_COMPARED_AT_ONCE = 8
_QUOTE_PROBLEMS = {
    1: "a quote is never closed",
    2: "text follows a closing quote (a quote inside a quoted field must be doubled)",
}
_TYPES_OF_DEFAULTS = {bool: dtype.bool_, int: dtype.int64, float: dtype.float64, bytes: dtype.bytes}


@dataclass(frozen=True, eq=False, kw_only=True)
class CsvFormat(LineFormat):
    """`fields` name all of a record's fields, and `columns` those that are read.

    Without `columns`, all fields are read, as `types`, as their defaults' types, or else as text.
    `wanted` are further names that the header must have.
    """

    delimiter: str = ","
    quote: str | None = '"'
    has_header: bool = True
    fields: tuple[str, ...] | None = None
    types: tuple[DType, ...] | None = None
    wanted: tuple[str, ...] = ()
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

    def resolve(self, file: File) -> Self | None:
        """If commas do not give the fields, one other usual delimiter may."""
        try:
            found = self._with_columns(file)
            if found is not None and not found._fits_first_rows(file):
                found = self._other_reading(file) or found
        except PipelineError:
            if (found := self._other_reading(file)) is None:
                raise
        return found and found._with_decimal_point(file)

    def frames(self, file: File) -> Iterator[Frames]:
        body = self._body(file) if self.has_header else self._filled_frames(file)
        body = noticing_stray_quotes(body, self, file.name)
        if self.skip_footer is None:
            return refusing_total(body, self.delimiter)
        return without_last(body, self.skip_footer)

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
        from .csv_cells import decode  # It loads pyarrow.

        return decode(self, records)

    def field_counts(self, records: Frames | Records) -> Array:
        quote, delimiter = ord(self.quote) if self.quote else -1, ord(self.delimiter)
        return lines.count_fields(records.data, records.starts, records.lengths, delimiter, quote)

    def other_delimiter(self, record: bytes) -> str | None:
        """A usual delimiter, outside quotes, that the record has more often than ours."""
        bare = b"".join(record.split(self.quote.encode())[::2]) if self.quote else record
        best = max(self.delimiter + _USUAL_DELIMITERS, key=lambda mark: bare.count(mark.encode()))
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

    def _with_columns(self, file: File) -> Self | None:
        fields, place, defaults = self.fields, "column_names", self.options.defaults
        needed = [*self.wanted, *(spec.name for spec in self.columns or ())]
        if fields is None:
            frames = next(self._filled_frames(file), None)
            if frames is None:
                return None
            fields = respelled(self._header(frames), {*needed, *defaults})
            place = f"the header in line {first_line(frames)}"
            hint = self.advice(first_record(frames))
            if len(fields) == 1 and self.other_delimiter(first_record(frames)):
                raise SchemaError(f"{place} has a single field, {fields[0][:200]!r}; {hint}")
        else:
            hint = "correct one of them"
            self._warn_of_header(file)
        columns = self.columns
        if columns is None:
            kinds = (type(defaults.get(name)) for name in fields)
            types = self.types or [_TYPES_OF_DEFAULTS.get(kind, dtype.string) for kind in kinds]
            if len(types) != len(fields):
                problem = f"column_defaults has {len(types)} values, but {place} has {len(fields)}"
                raise SchemaError(f"{problem}; {hint}")
            columns = tuple(ColumnSpec(*pair, ()) for pair in zip(fields, types, strict=True))
            if self.has_header:
                warn_of_data(fields, f"{place} of {file.name!r}")
        known = set(fields)
        for name in needed:
            if name not in known:
                source = "the schema" if self.columns else "columns_list"
                message = f"it is in {source}, but {place} has {list(fields)}; {hint}"
                raise SchemaError(message, column=name)
        return replace(self, fields=fields, columns=columns)

    def _other_reading(self, file: File) -> Self | None:
        readings = []
        for delimiter in _USUAL_DELIMITERS[1:] if self.delimiter == "," else "":
            with suppress(PipelineError):
                found = replace(self, delimiter=delimiter)._with_columns(file)
                if found and len(found.fields or ()) > 1 and found._fits_first_rows(file):
                    readings.append(found)
        return readings[0] if len(readings) == 1 else None

    def _fits_first_rows(self, file: File) -> bool:
        """Whether most do. A few bad ones are errors of their own."""
        frames = next(self._filled_frames(file), None)
        return frames is None or (self.field_counts(frames) == len(self.fields or ())).mean() > 0.5

    def _with_decimal_point(self, file: File) -> Self:
        """Spreadsheets that separate fields by semicolons do so because commas mark decimals."""
        has_floats = any(spec.dtype.kind == "f" for spec in self.specs)
        if has_floats and self.delimiter != "," and self.decimal_point == ".":
            from .csv_cells import has_decimal_commas  # It loads pyarrow.

            with suppress(PipelineError):
                frames = next(self._filled_frames(file), None)
                if frames and has_decimal_commas(self, Records.framed(frames, file, 0)):
                    return replace(self, decimal_point=",")
        return self

    def _body(self, file: File) -> Iterator[Frames]:
        """The records below the header. Where files were joined, it comes again, and is no row."""
        header = b""
        for frames in self._filled_frames(file):
            if not header:
                header = first_record(frames)
                if respelled(names := self._header(frames), self.fields or ()) != self.fields:
                    raise SchemaError(
                        f"line {first_line(frames)}: the header is {list(names)}, but the first "
                        f"file's is {list(self.fields or ())}; join unlike files with concat"
                    )
                frames = only(frames, slice(1, None))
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

    def _filled_frames(self, file: File) -> Iterator[Frames]:
        """Spaces alone are a blank line, except where they could be the sole column's value."""
        spaces = "" if self.fields and len(self.fields) == 1 else " \t".replace(self.delimiter, "")
        filler = spaces + self.delimiter * bool(self.skip_empty_rows)
        for frames in super().frames(file):
            kept = only(frames, ~self.filler_rows(frames, filler))
            if len(kept.starts):
                yield kept

    def _warn_of_header(self, file: File) -> None:
        """It is no error, since scripts may drop the header with `skip(1)`."""
        with suppress(PipelineError):
            frames = next(self._filled_frames(file), None)
            if frames is not None and self._header(frames) == self.fields:
                line = first_line(frames)
                warnings.warn(
                    f"Line {line} of {file.name!r} looks like a header, but with column_names it "
                    f"is read as a row. Leave column_names out, or pass skip_rows={line}.",
                    stacklevel=2,
                )

    def _header(self, frames: Frames) -> tuple[str, ...]:
        place = f"line {first_line(frames)}"
        try:
            return names_in(first_record(frames).decode(), self.delimiter, self.quote, place)
        except UnicodeDecodeError:
            raise SchemaError(f"{place}: {self.undecodable()}") from None
