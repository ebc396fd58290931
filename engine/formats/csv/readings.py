"""Finds a CSV file's columns, and the way in which it was saved if only one fits them."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError, SchemaError
from ...files import File, Frames, Records
from ..text.lines import first_line, first_record, only
from .header import respelled, warn_of_data

if TYPE_CHECKING:
    from .format import CsvFormat

USUAL_DELIMITERS = ",;\t|"

_NAMED_DELIMITER = rb'(?:\xef\xbb\xbf)?"?sep=([,;\t|])"?[\r\n]'
_TYPES_OF_DEFAULTS = {bool: dtype.bool_, int: dtype.int64, float: dtype.float64, bytes: dtype.bytes}


def resolved(csv: CsvFormat, file: File) -> CsvFormat | None:
    """If commas do not give the fields, one other usual delimiter may."""
    try:
        found = _with_columns(csv, file)
        if found is not None and not _fits_first_rows(found, file):
            found = _other_reading(csv, file) or found
    except PipelineError:
        if (found := _other_reading(csv, file)) is None:
            raise
    return found and _with_decimal_point(found, file)


def _with_columns(csv: CsvFormat, file: File) -> CsvFormat | None:
    fields, place, defaults = csv.fields, "column_names", csv.options.defaults
    needed = [*csv.wanted, *(spec.name for spec in csv.columns or ())]
    is_padded = False
    if fields is None:
        frames = next(csv.filled_frames(file), None)
        if frames is None:
            return None
        names = csv.header(frames)
        fields = respelled(names, {*needed, *defaults})
        # Those who name the columns with their spaces want the values with theirs.
        is_padded = fields != names and _has_padding(csv, frames, len(names))
        place = f"the header in line {first_line(frames)}"
        hint = csv.advice(first_record(frames))
        if len(fields) == 1 and csv.other_delimiter(first_record(frames)):
            raise SchemaError(f"{place} has a single field, {fields[0][:200]!r}; {hint}")
    else:
        hint = "correct one of them"
        _warn_of_header(csv, file)
    columns = csv.columns
    if columns is None:
        kinds = (type(defaults.get(name)) for name in fields)
        types = csv.types or [_TYPES_OF_DEFAULTS.get(kind, dtype.string) for kind in kinds]
        if len(types) != len(fields):
            problem = f"column_defaults has {len(types)} values, but {place} has {len(fields)}"
            raise SchemaError(f"{problem}; {hint}")
        columns = tuple(ColumnSpec(*pair, ()) for pair in zip(fields, types, strict=True))
        if csv.has_header:
            warn_of_data(fields, f"{place} of {file.name!r}")
    known = set(fields)
    for name in needed:
        if name not in known:
            source = "the schema" if csv.columns else "columns_list"
            message = f"it is in {source}, but {place} has {list(fields)}; {hint}"
            raise SchemaError(message, column=name)
    return replace(csv, fields=fields, columns=columns, is_padded=is_padded)


def _other_reading(csv: CsvFormat, file: File) -> CsvFormat | None:
    others = [replace(csv, delimiter=mark) for mark in USUAL_DELIMITERS[1:]]
    others, readings = others if csv.delimiter == "," else [], []
    # Excel takes such a first line for the name of the delimiter.
    if csv.has_header and (named := re.match(_NAMED_DELIMITER, csv.open(file).read(16))):
        others = [replace(csv, delimiter=named[1].decode(), skip_rows=1)]
    for other in others:
        with suppress(PipelineError):
            found = _with_columns(other, file)
            if found and len(found.fields or ()) > 1 and _fits_first_rows(found, file):
                readings.append(found)
    return readings[0] if len(readings) == 1 else None


def _has_padding(csv: CsvFormat, frames: Frames, fields: int) -> bool:
    """Whether the header and the first row have a space after each delimiter."""
    records = (
        first_record(only(frames, slice(n, None))) for n in range(min(2, len(frames.starts)))
    )
    return all(record.count(f"{csv.delimiter} ".encode()) >= fields - 1 > 0 for record in records)


def _fits_first_rows(csv: CsvFormat, file: File) -> bool:
    """Whether most do. A few bad ones are errors of their own."""
    frames = next(csv.filled_frames(file), None)
    return frames is None or (csv.field_counts(frames) == len(csv.fields or ())).mean() > 0.5


def _with_decimal_point(csv: CsvFormat, file: File) -> CsvFormat:
    """Spreadsheets that separate fields by semicolons do so because commas mark decimals."""
    has_floats = any(spec.dtype.kind == "f" for spec in csv.specs)
    if has_floats and csv.delimiter != "," and csv.decimal_point == ".":
        from .cells import has_decimal_commas  # It loads pyarrow.

        with suppress(PipelineError):
            frames = next(csv.filled_frames(file), None)
            if frames and has_decimal_commas(csv, Records.framed(frames, file, 0)):
                return replace(csv, decimal_point=",")
    return csv


def _warn_of_header(csv: CsvFormat, file: File) -> None:
    """It is no error, since scripts may drop the header with `skip(1)`."""
    with suppress(PipelineError):
        frames = next(csv.filled_frames(file), None)
        if frames is not None and csv.header(frames) == csv.fields:
            line = first_line(frames)
            warnings.warn(
                f"Line {line} of {file.name!r} looks like a header, but with column_names it "
                f"is read as a row. Leave column_names out, or pass skip_rows={line}.",
                stacklevel=2,
            )
