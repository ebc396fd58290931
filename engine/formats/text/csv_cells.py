"""CSV records to columns, through pyarrow.

pyarrow converts a block in one call, but refuses all of it for one bad value. Such a block is read
again as raw fields, and converted in a way that gives the same values and names each bad one.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ....schema import arrays, dtype
from ....schema.column import ColumnSpec, conform
from ....schema.errors import import_extra
from ....schema.types import Array, Text, type_name
from ...blocks.block import Block, Fault, spread
from ...blocks.columns import Column
from ...files import Records
from ...kernels import lines
from .csv_footer import FOOTER_HINT
from .lines import fault_at, joined

if TYPE_CHECKING:
    from .csv import CsvFormat

arrow = import_extra("pyarrow", "arrow")
arrow_csv = import_extra("pyarrow.csv", "arrow")
compute = import_extra("pyarrow.compute", "arrow")

# A column's values, a mask of the absent ones, and what is wrong with which.
_Converted: TypeAlias = "tuple[Array, Array | None, dict[int, str]]"

_TRUE, _FALSE = ["1", "true", "True", "TRUE"], ["0", "false", "False", "FALSE"]
_INTEGER = re.compile(rb"([+-]?)0*(\d{1,20})(?:\.0*)?")
_FLOAT = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan(\(\w*\))?)", re.I)
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(e[+-]?\d+)?", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([., ]\d{3})+([.,]\d+)?")
_INFINITY = re.compile(rb"[+-]?inf", re.I)


def decode(csv: CsvFormat, records: Records) -> Block:
    faults = []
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


def _convert_at_once(csv: CsvFormat, text: Array, rows: int) -> Block | None:
    if not csv.specs or (any(spec.dtype.kind in "iu" for spec in csv.specs) and _has_hex(text)):
        return None
    table = _parse(csv, text, {spec.name: _arrow_type(spec) for spec in csv.specs})
    columns: dict[str, Column] = {}
    for spec, chunks in zip(csv.specs, table.columns, strict=True):
        values, absent = _values(csv, chunks.chunk(0), spec)
        if not _is_sound(values, absent, spec):
            return None
        columns[spec.name] = _finished(values, absent, spec)
    return Block(columns, rows)


def _convert_with_care(csv: CsvFormat, records: Records) -> Block:
    assert csv.fields is not None
    data, starts, lengths = records.data, records.starts, records.lengths
    quote = ord(csv.quote) if csv.quote else -1
    counts = lines.count_fields(data, starts, lengths, ord(csv.delimiter), quote)
    faults: list[Fault] = []
    for row in np.flatnonzero(counts != len(csv.fields)).tolist():
        advice = csv.advice(data[starts[row] :][: lengths[row]].tobytes())
        problem = f"expected {len(csv.fields)} fields, found {counts[row]}; {advice}"
        faults.append(fault_at(records, row, problem))
    rows = np.flatnonzero(counts == len(csv.fields))
    if not len(rows) or not csv.specs:
        blank = {spec.name: arrays.empty((len(records),), spec.dtype) for spec in csv.specs}
        return Block(dict(blank), len(records), faults)
    text = lines.join(data, starts[rows], lengths[rows])
    table = _parse(csv, text, {spec.name: arrow.binary() for spec in csv.specs})
    columns = {}
    for spec, chunks in zip(csv.specs, table.columns, strict=True):
        raw = chunks.chunk(0)
        values, absent, problems = _cast_column(csv, raw, spec) or _convert_column(csv, raw, spec)
        faults += [fault_at(records, int(rows[i]), why, spec.name) for i, why in problems.items()]
        columns[spec.name] = spread(_finished(values, absent, spec), rows, len(records))
    return Block(columns, len(records), faults)


def _cast_column(csv: CsvFormat, raw: Any, spec: ColumnSpec) -> _Converted | None:
    """Most columns of a block with a bad value are sound, and need no loop over their fields."""
    kind = spec.dtype.kind
    if kind == "b" or (kind == "f" and csv.decimal_point != "."):
        return None
    if kind in "iu" and _has_hex(np.frombuffer(raw.buffers()[2], np.uint8)):
        return None
    if kind in "iuf":
        nulls = arrow.array(csv.null_values, arrow.binary())
        raw = compute.if_else(compute.is_in(raw, nulls), None, raw)
    try:
        values, absent = _values(csv, raw.cast(arrow.string()).cast(_arrow_type(spec)), spec)
    except arrow.ArrowInvalid:
        return None
    return (values, absent, {}) if _is_sound(values, absent, spec) else None


def _is_sound(values: Array, absent: Array | None, spec: ColumnSpec) -> bool:
    """An infinity may be a number that overflowed."""
    if absent is not None and spec.default is None:
        return False
    return spec.dtype.kind != "f" or not np.isinf(values).any()


def _convert_column(csv: CsvFormat, raw: Any, spec: ColumnSpec) -> _Converted:
    fields: list[bytes] = raw.to_pylist()
    nulls = {value.encode() for value in csv.null_values}
    kind = spec.dtype.kind
    absent = np.array([field in nulls for field in fields])
    if kind in "iuf":
        fields = [field.strip(b" \t") for field in fields]
        absent |= np.array([not field for field in fields])
    spelling = bytes.maketrans(b",.", b".," if csv.decimal_point == "," else b",.")
    values, problems = arrays.empty((len(fields),), spec.dtype), {}
    for row, field in enumerate(fields):
        if absent[row] and spec.default is not None:
            continue
        try:
            if absent[row] and kind in "biuf":
                problems[row] = "the value is absent; a schema can give the column a default"
            else:
                values[row] = _convert_field(field, spec, spelling)
        except UnicodeDecodeError:
            problems[row] = csv.undecodable()
        except (ValueError, OverflowError):
            problems[row] = _unconvertible(csv, field, spec)
    return values, absent, problems


def _unconvertible(csv: CsvFormat, field: bytes, spec: ColumnSpec) -> str:
    found = field[:80].decode(errors="replace")
    problem = f"expected {type_name(spec.dtype)}, found {found!r}"
    if _THOUSANDS.fullmatch(found):
        problem += "; a number with thousands separators must be read as text"
    if (mark := _DECIMAL.fullmatch(found)) and mark[1] != csv.decimal_point:
        return f"{problem}; if {mark[1]!r} marks decimals, pass decimal_point={mark[1]!r}"
    if not any(map(str.isdigit, found)):
        return (
            f"{problem}; if that means absent, pass it in null_values, and a default in a schema; "
            f"skip_rows with column_names leaves out a line of units, and {FOOTER_HINT}"
        )
    return problem


def _convert_field(field: bytes, spec: ColumnSpec, spelling: bytes) -> Any:
    kind = spec.dtype.kind
    if kind not in "biuf":
        return field.decode() if spec.dtype == dtype.string else field
    if kind == "b" and field.decode("latin-1") in _TRUE + _FALSE:
        return field.decode() in _TRUE
    field = field.translate(spelling)
    if kind in "iu" and (digits := _INTEGER.fullmatch(field)):
        return spec.dtype.type(int(digits[1] + digits[2]))
    if kind == "f" and _FLOAT.fullmatch(field):
        value, misfits = arrays.cast(np.array(float(field.partition(b"(")[0])), spec.dtype)
        if misfits is None and (not np.isinf(value) or _INFINITY.match(field)):
            return value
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
    return arrow.string() if spec.dtype == dtype.string else arrow.binary()


def _values(csv: CsvFormat, column: Any, spec: ColumnSpec) -> tuple[Array, Array | None]:
    """An Arrow array's values, and a mask of the absent ones if there are any."""
    kind, rows = spec.dtype.kind, len(column)
    if kind not in "biuf":
        cells = column.to_numpy(zero_copy_only=False)
        is_text = spec.dtype == dtype.string
        nulls = {value if is_text else value.encode() for value in csv.null_values}
        mask = None if spec.default is None else np.array([cell in nulls for cell in cells])
        return cells.view(Text) if is_text else cells, mask
    validity, data = column.buffers()
    absent = ~_bits(validity, rows) if column.null_count else None
    if kind == "b":
        return _bits(data, rows), absent
    with np.errstate(over="ignore"):
        values = np.frombuffer(data, np.float64 if kind == "f" else spec.dtype, rows)
        return values.astype(spec.dtype), absent


def _finished(values: Array, absent: Array | None, spec: ColumnSpec) -> Array:
    if absent is not None and spec.default is not None:
        values[absent] = np.asarray(conform(None, spec)).flat[0]
    return values.reshape(-1, *[1] * len(spec.shape or ()))


def _bits(buffer: Any, count: int) -> Array:
    return np.unpackbits(np.frombuffer(buffer, np.uint8), count=count, bitorder="little").view(bool)


def _has_hex(text: Array) -> bool:
    """pyarrow would take 0xFFFFFFFF for the int32 -1."""
    marks = np.flatnonzero(text[1:] | 0x20 == ord("x"))
    return bool((text[marks] == ord("0")).any())
