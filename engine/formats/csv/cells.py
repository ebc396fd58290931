"""CSV records to columns, through pyarrow.

pyarrow converts a block in one call, but refuses all of it for one bad value. Such a block is read
again as raw fields, and converted in a way that gives the same values and names each bad one.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ....schema import arrays, dtype
from ....schema.column import ColumnSpec
from ....schema.errors import import_extra
from ....schema.options import NULL_ADVICE
from ....schema.types import Array, type_name
from ...blocks.block import Block, Fault, placeholders, spread
from ...blocks.columns import Column
from ...blocks.fitting import Problems, fit_column
from ...files import Records
from ...kernels import lines
from ..arrow import cells as arrow_cells
from ..arrow.nested import raw as raw_values
from ..arrow.nested import text_array
from ..text.lines import fault_at, joined
from .footer import FOOTER_HINT

if TYPE_CHECKING:
    from .format import CsvFormat

arrow = import_extra("pyarrow", "arrow")
arrow_csv = import_extra("pyarrow.csv", "arrow")
compute = import_extra("pyarrow.compute", "arrow")

_TRUE, _FALSE = ["1", "true", "True", "TRUE"], ["0", "false", "False", "FALSE"]
_INTEGER = re.compile(rb"([+-]?)0*(\d{1,20})(?:\.0*)?")
_FLOAT = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan(\(\w*\))?)", re.I)
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(e[+-]?\d+)?", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s]\d{3})+([.,]\d+)?")
_INFINITY = re.compile(rb"[+-]?inf", re.I)


def decode(csv: CsvFormat, records: Records) -> Block:
    faults, records = [], without_padding(csv, records)
    if csv.skip_empty_rows is None:
        problem = "every field is empty; pass skip_empty_rows=True to drop such rows, or False"
        empty = np.flatnonzero(csv.filler_rows(records, csv.delimiter)).tolist()
        faults = [fault_at(records, row, f"{problem} to keep them") for row in empty]
    text = joined(records)
    try:
        block = _convert_at_once(csv, text, len(records))
    except arrow.ArrowInvalid:
        block = None
    if block is None:
        block = _convert_with_care(csv, records)
    return Block(block.columns, len(records), faults + block.faults)


def without_padding(csv: CsvFormat, records: Records) -> Records:
    """pyarrow has no way to pass over the spaces after delimiters."""
    if not csv.is_padded:
        return records
    delimiter, quote = (re.escape(mark.encode()) for mark in (csv.delimiter, csv.quote or "\n"))
    pattern = re.compile(rb"(^|%b) *((?:%b[^%b]*%b)*)" % (delimiter, quote, quote, quote))
    spans = zip(records.starts.tolist(), records.lengths.tolist(), strict=True)
    bare = [pattern.sub(rb"\1\2", records.data[at : at + size].tobytes()) for at, size in spans]
    lengths = np.fromiter(map(len, bare), np.int64)
    data, starts = np.frombuffer(b"".join(bare), np.uint8), lengths.cumsum() - lengths
    return replace(records, data=data, starts=starts, lengths=lengths)


def has_decimal_commas(csv: CsvFormat, records: Records) -> bool:
    """Whether the floats can only be read so: none has a point, and some comma is no thousand's."""
    names = [spec.name for spec in csv.specs if spec.dtype.kind == "f"]
    with suppress(arrow.ArrowInvalid):
        table = _parse(
            csv, joined(without_padding(csv, records)), dict.fromkeys(names, arrow.string())
        )
        fields = [field.strip() for name in names for field in table[name].to_pylist()]
        marks = {
            m[1] for f in fields if (m := _DECIMAL.fullmatch(f)) and not _THOUSANDS.fullmatch(f)
        }
        return marks == {","} and not any(
            "." in field for field in set(fields) - set(csv.null_values)
        )
    return False


def _convert_at_once(csv: CsvFormat, text: Array, rows: int) -> Block | None:
    if not csv.specs or (any(spec.dtype.kind in "iu" for spec in csv.specs) and _has_hex(text)):
        return None
    table = _parse(csv, text, {spec.name: _arrow_type(spec) for spec in csv.specs})
    columns: dict[str, Column] = {}
    for spec, chunks in zip(csv.specs, table.columns, strict=True):
        array = chunks.chunk(0)
        array = _with_nulls(csv, array, spec) if spec.dtype.kind in "USO" else array
        if (column := _if_sound(array, _as_scalar(spec))) is None:
            return None
        columns[spec.name] = _in_shape(column, spec)
    return Block(columns, rows)


def _convert_with_care(csv: CsvFormat, records: Records) -> Block:
    assert csv.fields is not None
    data, starts, lengths = records.data, records.starts, records.lengths
    counts = csv.field_counts(records)
    faults: list[Fault] = []
    for row in np.flatnonzero(counts != len(csv.fields)).tolist():
        advice = csv.advice(data[starts[row] :][: lengths[row]].tobytes())
        problem = f"expected {len(csv.fields)} fields, found {counts[row]}; {advice}"
        faults.append(fault_at(records, row, problem))
    rows = np.flatnonzero(counts == len(csv.fields))
    if not len(rows) or not csv.specs:
        return Block({s.name: placeholders(len(records)) for s in csv.specs}, len(records), faults)
    text = lines.join(data, starts[rows], lengths[rows])
    table = _parse(csv, text, {spec.name: arrow.binary() for spec in csv.specs})
    columns = {}
    for spec, chunks in zip(csv.specs, table.columns, strict=True):
        raw, scalar = _with_nulls(csv, chunks.chunk(0), spec), _as_scalar(spec)
        if (column := _cast_column(csv, raw, scalar)) is None:
            column, problems = _convert_column(csv, raw, scalar)
            faults += [fault_at(records, rows[i], why, spec.name) for i, why in problems.items()]
        columns[spec.name] = spread(_in_shape(column, spec), rows, len(records))
    return Block(columns, len(records), faults)


def _with_nulls(csv: CsvFormat, raw: Any, spec: ColumnSpec) -> Any:
    """Fields with nulls for the absent ones. Text that has no use for nulls stays verbatim."""
    if spec.dtype.kind in "USO" and spec.default is None and not spec.nullable:
        return raw
    is_absent = compute.is_in(raw, text_array(csv.null_values).cast(raw.type))
    return compute.if_else(is_absent, arrow.nulls(len(raw), raw.type), raw)


def _if_sound(array: Any, spec: ColumnSpec) -> Column | None:
    """An infinity may be a number that overflowed."""
    if spec.dtype.kind == "f" and np.isinf(raw_values(array, dtype.float64)).any():
        return None
    column, problems = arrow_cells.column(array, spec)
    return None if problems else column


def _cast_column(csv: CsvFormat, raw: Any, spec: ColumnSpec) -> Column | None:
    """Most columns of a block with a bad value are sound, and need no loop over their fields."""
    kind = spec.dtype.kind
    if kind == "b" or (kind == "f" and csv.decimal_point != "."):
        return None
    if kind in "iu" and _has_hex(np.frombuffer(raw.buffers()[2] or b"", np.uint8)):
        return None
    try:
        return _if_sound(_cast(raw, spec), spec)
    except arrow.ArrowInvalid:
        return None


def _cast(raw: Any, spec: ColumnSpec) -> Any:
    text, kind = raw.cast(arrow.string()), _arrow_type(spec)
    if spec.dtype.kind == "M":
        # Times that name their zone are given in UTC.
        with suppress(arrow.ArrowInvalid):
            return text.cast(arrow.timestamp(kind.unit, "UTC"))
    return text.cast(kind)


def _convert_column(csv: CsvFormat, raw: Any, spec: ColumnSpec) -> tuple[Column, Problems]:
    spelling = bytes.maketrans(b",.", b".," if csv.decimal_point == "," else b",.")
    values, problems = [None] * len(raw), {}
    for row, field in enumerate(raw.to_pylist()):
        if field is not None and spec.dtype.kind in "biufM":
            field = field.strip(b" \t") or None
        try:
            if field is not None:
                values[row] = _convert_field(field, spec, spelling)
            elif spec.default is None and not spec.nullable:
                problems[row] = f"the value is absent; {NULL_ADVICE}"
        except UnicodeDecodeError:
            problems[row] = csv.undecodable()
        except (ValueError, OverflowError):
            problems[row] = _unconvertible(csv, field, spec)
    column, misfits = fit_column(values, spec)
    return column, misfits | problems


def _unconvertible(csv: CsvFormat, field: bytes, spec: ColumnSpec) -> str:
    found = field[:80].decode(errors="replace")
    problem = f"expected {type_name(spec.dtype)}, found {found!r}"
    if spec.dtype.kind == "M":
        return f"{problem}; only ISO 8601 times such as 2024-03-01 are read, and others as string"
    if _THOUSANDS.fullmatch(found):
        problem += "; a number with thousands separators must be read as text"
    if (mark := _DECIMAL.fullmatch(found)) and mark[1] != csv.decimal_point:
        return f"{problem}; if {mark[1]!r} marks decimals, pass decimal_point={mark[1]!r}"
    if not any(map(str.isdigit, found)):
        return (
            f"{problem}; if that means absent, pass it in null_values, and a value in defaults; "
            f"skip_rows with column_names leaves out a line of units, and {FOOTER_HINT}"
        )
    return problem


def _convert_field(field: bytes, spec: ColumnSpec, spelling: bytes) -> Any:
    kind = spec.dtype.kind
    if kind in "USO":
        return field if spec.dtype == dtype.bytes else field.decode()
    if kind == "M":
        return _cast(text_array([field.decode()]), spec).to_numpy()[0]
    if kind == "b" and field.decode("latin-1") in _TRUE + _FALSE:
        return field.decode() in _TRUE
    field = field.translate(spelling)
    if kind in "iu" and (digits := _INTEGER.fullmatch(field)):
        return arrays.cast_exactly(arrays.as_array(int(digits[1] + digits[2])), spec.dtype).item()
    if kind == "f" and _FLOAT.fullmatch(field):
        value, misfits = arrays.cast(np.array(float(field.partition(b"(")[0])), spec.dtype)
        if misfits is None and (not np.isinf(value) or _INFINITY.match(field)):
            return value.item()
    raise ValueError(field)


def _parse(csv: CsvFormat, text: Array, types: dict[str, Any]) -> Any:
    return arrow_csv.read_csv(
        arrow.BufferReader(arrow.py_buffer(text)),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=csv.fields),
        arrow_csv.ParseOptions(
            delimiter=csv.delimiter, quote_char=csv.quote or False, newlines_in_values=True
        ),
        arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=csv.null_values,
            decimal_point=csv.decimal_point,
            true_values=_TRUE,
            false_values=_FALSE,
        ),
    )


def _arrow_type(spec: ColumnSpec) -> Any:
    if spec.dtype.kind == "f":
        # Narrowing afterwards rounds as Python and NumPy do, and shows what overflows.
        return arrow.float64()
    if spec.dtype.kind in "biu":
        return arrow.from_numpy_dtype(spec.dtype)
    if spec.dtype.kind == "M":
        return arrow.timestamp("ns" if spec.dtype == "datetime64[ns]" else "us")
    return arrow.binary() if spec.dtype == dtype.bytes else arrow.string()


def _as_scalar(spec: ColumnSpec) -> ColumnSpec:
    """A field is one value, which a schema may put in dimensions of size 1."""
    if not spec.shape:
        return spec
    default = None if spec.default is None else np.array(spec.default, object).flat[0]
    return replace(spec, shape=(), default=default)


def _in_shape(column: Any, spec: ColumnSpec) -> Any:
    if not (ones := [1] * len(spec.shape or ())):
        return column
    if isinstance(column, list):
        return [None if cell is None else cell.reshape(ones) for cell in column]
    return column.reshape(-1, *ones)


def _has_hex(text: Array) -> bool:
    """pyarrow would take 0xFFFFFFFF for the int32 -1."""
    marks = np.flatnonzero(text[1:] | 0x20 == ord("x"))
    return bool((text[marks] == ord("0")).any())
