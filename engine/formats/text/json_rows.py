"""JSON objects to columns by way of Python's `json`. This defines what is accepted, and how."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.options import NULL_ADVICE
from ...blocks.block import Block
from ...blocks.fitting import Problems, fit_column
from ...files import Records
from ...kernels.jsonl import nesting
from .flattening import Flat
from .lines import fault_at

# Python's own limit depends on how deep the stack already is, and so on where a row is read.
MOST_NESTING = 256

Decode: TypeAlias = Callable[[str], tuple[Any, int]]
Row: TypeAlias = dict[str, Any]

_decode = json.JSONDecoder().raw_decode
_decode_numbers_as_text = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


@dataclass(frozen=True, eq=False)
class RowReader:
    specs: tuple[ColumnSpec, ...]
    flatten: bool
    # Whether the user gave the types. Only then is a value recast to suit its column.
    is_declared: bool
    # If every key is wanted, the names that are known. Any other fails its row.
    known: frozenset[str] | None
    undecodable: str

    def path(self, name: str) -> tuple[str, ...]:
        """The keys that lead to a column."""
        return tuple(name.split(".")) if self.flatten else (name,)

    def spells_numbers(self, spec: ColumnSpec) -> bool:
        return self.is_declared and spec.dtype == dtype.string

    def read(self, records: Records, numbers: Sequence[int]) -> Block:
        """A row for each of these records."""
        rows, unreadable = self.objects(records, numbers)
        problems: list[tuple[int, str, str | None]] = [(*item, None) for item in unreadable.items()]
        problems += [(row, problem, None) for row, problem in self._late_keys(rows).items()]
        spelled = rows
        if any(map(self.spells_numbers, self.specs)):
            spelled = self.objects(records, numbers, _decode_numbers_as_text)[0]
        columns = {}
        for spec in self.specs:
            values = self.values(spelled if self.spells_numbers(spec) else rows, spec)
            columns[spec.name], misfits = fit_column(values, spec, self._repaired)
            problems += [
                (row, f"{misfit}; {_advice(values[row], spec)}", spec.name)
                for row, misfit in misfits.items()
                if row not in unreadable
            ]
        faults = [
            fault_at(records, numbers[row], problem, name)._replace(row=row)
            for row, problem, name in problems
        ]
        return Block(columns, len(rows), faults)

    def objects(
        self, records: Records, numbers: Sequence[int], decode: Decode = _decode
    ) -> tuple[list[Flat], Problems]:
        """The object of each of these records; an empty one for those that fail."""
        rows, problems = [], {}
        for row, number in enumerate(numbers):
            record = records.data[records.starts[number] :][: records.lengths[number]].tobytes()
            value = {}
            try:
                value = _object_in(record, decode)
            except UnicodeDecodeError:
                problems[row] = self.undecodable
            except ValueError as error:
                problems[row] = str(error)
            rows.append(Flat(value, self._whole))
        return rows, problems

    def values(self, rows: Sequence[Flat], spec: ColumnSpec) -> list[Any]:
        """Each row's value for a column, or None."""
        if self.flatten and "." in spec.name:
            takes_nulls = spec.default is not None or spec.nullable or spec.dtype == dtype.object_
            return [row.lookup(spec.name, takes_nulls) for row in rows]
        return [row.original.get(spec.name) for row in rows]

    @cached_property
    def _whole(self) -> frozenset[str]:
        return frozenset(spec.name for spec in self.specs if spec.dtype == dtype.object_)

    def _late_keys(self, rows: Sequence[Flat]) -> Problems:
        problems = {}
        for number, row in enumerate(rows if self.known is not None else ()):
            keys = row.leaves() if self.flatten else row.original
            if unknown := [key for key in keys if key not in (self.known or ())]:
                problems[number] = (
                    f"the key {unknown[0]!r} is not in the first rows, from which the columns "
                    "were inferred; pass a schema that declares it, or columns_list to leave it out"
                )
        return problems

    def _repaired(self, value: Any, spec: ColumnSpec) -> Any:
        is_list = isinstance(value, list)
        if is_list and "." in spec.name and value and all(item is None for item in value):
            return None  # No object of the list has the key.
        if self.is_declared and not is_list and len(spec.shape or ()) + spec.ragged_rank == 1:
            value = value if isinstance(value, dict) else [value]
        return _encoded(value) if spec.dtype == dtype.bytes else value


def _object_in(record: bytes, decode: Decode) -> Row:
    text = record.decode().strip(" \t\r\ufeff")
    try:
        if nesting(record) > MOST_NESTING:
            raise ValueError(f"it is nested more deeply than the limit of {MOST_NESTING} levels")
        value, end = decode(text)
        if type(value) is not dict or end < len(text):
            raise ValueError(f"found {text[:60]!r}")
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("line 1 column", "character").split(" (")[0]
        if "\n" in text:
            raise ValueError(f"each item must be one JSON object; in this one: {reason}") from None
        if text == "{":
            reason += " (objects that span lines must be the items of one array)"
        elif not text.startswith(("{", "[")):
            reason += " (skip_rows leaves out a title)"
        raise ValueError(f"each line must hold one JSON object: {reason}") from None
    return value


def _advice(value: Any, spec: ColumnSpec) -> str:
    if spec.dtype == dtype.object_:
        return "columns_list can leave it out"
    advice = "a schema can declare its type and a default, or columns_list leave it out"
    kinds: set[type] = set()
    values = [value]
    while values:
        kinds.update(map(type, values))
        values = [item for inner in values if type(inner) is list for item in inner]
    if dict in kinds:
        return f'{advice}. The type "object" holds any value, and flatten=False infers it'
    if type(None) not in kinds:
        return advice
    whole = ". With flatten=False, nested values arrive as they are" if "." in spec.name else ""
    return f"{advice}. Or {NULL_ADVICE}{whole}"


def _encoded(value: Any) -> Any:
    if type(value) is list:
        return [_encoded(item) for item in value]
    return value.encode() if type(value) is str else value
