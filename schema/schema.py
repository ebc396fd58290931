"""Named, typed columns, declared in code or in JSON."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import dtype
from .column import ColumnSpec, with_default
from .errors import SchemaError
from .types import to_dtype, type_name

_TOP_KEYS = ("datasetType", "numRows", "columns")
_COLUMN_KEYS = (
    "name",
    "type",
    "rank",
    "shape",
    "default",
    "ragged_rank",
    "sparse",
    "nullable",
    "t_impl",
)
_DEEPEST_NESTING = 32


class Schema:
    """The columns of a dataset: their names, types and shapes.

    Iterating gives each column's declaration, and `schema[name]` gives one. A dataset copies the
    schema that it is given, so later changes do not reach it.
    """

    def __init__(self, schema_file: str | os.PathLike[str] | None = None) -> None:
        self._columns: dict[str, ColumnSpec] = {}
        self.dataset_type: str | None = None
        self.num_rows: int | None = None
        if schema_file is not None:
            self._load(schema_file)

    def add_column(
        self,
        name: str,
        de_type: object,
        shape: Sequence[int] | None = None,
        *,
        default: Any = None,
        ragged_rank: int = 0,
        sparse: bool = False,
        nullable: bool = False,
    ) -> None:
        """Declare a column. In `shape`, -1 matches any size.

        `ragged_rank=1` makes each cell a sequence of items of that shape, and 2 a sequence of
        sequences; `batch` turns those into `Ragged`. A `sparse` column's shape is `[size]`.
        `default` stands in for a null or absent value, and a single value also for a null in a
        list. Without one, a `nullable` column gives None there. A column of type "object" holds
        any JSON-like value, None included.
        """
        if not isinstance(name, str) or not name:
            raise TypeError(f"Argument name with value {name!r} is not a non-empty str.")
        if name in self._columns:
            raise ValueError(f"Argument name repeats the column {name!r}.")
        if type(ragged_rank) is not int or not 0 <= ragged_rank <= _DEEPEST_NESTING:
            raise ValueError(
                f"Argument ragged_rank with value {ragged_rank!r} is not an int in "
                f"[0, {_DEEPEST_NESTING}]."
            )
        for argument, flag in (("sparse", sparse), ("nullable", nullable)):
            if not isinstance(flag, bool):
                raise TypeError(f"Argument {argument} with value {flag!r} is not of type bool.")
        kind, item = to_dtype(de_type, "de_type"), _item_shape(shape, ragged_rank)
        if sparse and (item is None or len(item) != 1 or item[0] < 0 or kind.kind not in "biuf"):
            raise ValueError(
                f"Argument shape must be [size], of numbers, in sparse column {name!r}."
            )
        if kind == dtype.object_ and (item or ragged_rank):
            raise ValueError(f"Object column {name!r} takes any value, so it has no shape.")
        item = () if kind == dtype.object_ else item
        spec = ColumnSpec(name, kind, item, None, ragged_rank, sparse, nullable=nullable)
        try:
            self._columns[name] = spec if default is None else with_default(spec, default)
        except SchemaError as error:
            raise ValueError(f"Argument default does not fit {error}.") from None

    def parse_columns(self, columns: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Replace the columns with those of a JSON list, or object (taken in order of name)."""
        if isinstance(columns, Mapping) and all(isinstance(c, Mapping) for c in columns.values()):
            columns = [{**columns[name], "name": name} for name in sorted(columns)]
        if not isinstance(columns, list | tuple) or not all(
            isinstance(c, Mapping) for c in columns
        ):
            raise SchemaError("'columns' must be a list or an object, of objects")
        parsed = Schema()
        for entry in columns:
            parsed._parse_column(entry)
        self._columns = parsed._columns

    def from_json(self, json_obj: Mapping[str, Any] | str) -> None:
        """Replace this schema with a JSON one, given parsed or as text."""
        document = _parse_json(json_obj) if isinstance(json_obj, str) else json_obj
        if not isinstance(document, Mapping) or not document.get("columns"):
            raise SchemaError("a schema must be a JSON object with 'columns'")
        _refuse_unknown_keys(document, _TOP_KEYS)
        rows = document.get("numRows")
        if rows is not None and type(rows) is not int:
            raise SchemaError(f"'numRows' must be an integer, not {rows!r}")
        self.parse_columns(document["columns"])
        self.dataset_type = document.get("datasetType")
        self.num_rows = rows if rows and rows > 0 else None

    def to_json(self) -> str:
        """JSON text that keeps the columns' order. It has no `numRows`, which cuts data off."""
        header = {"datasetType": self.dataset_type} if self.dataset_type else {}
        return json.dumps({**header, "columns": [_to_entry(spec) for spec in self]}, indent=2)

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return list(self._columns)

    def __iter__(self) -> Iterator[ColumnSpec]:
        return iter(self._columns.values())

    def __len__(self) -> int:
        return len(self._columns)

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> ColumnSpec:
        return self._columns[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and list(self) == list(other)

    def __copy__(self) -> Schema:
        twin = schema_of(self)
        twin.dataset_type, twin.num_rows = self.dataset_type, self.num_rows
        return twin

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{spec.name!r}: {spec}' for spec in self)})"

    def _load(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"Argument schema_file with value {path!r} is not a path.")
        if not os.path.isfile(path):
            raise ValueError(f"The schema file {os.fspath(path)!r} does not exist.")
        try:
            with open(path, "rb") as file:
                self.from_json(_parse_json(file.read()))
        except SchemaError as error:
            error.path = os.fspath(path)
            raise

    def _parse_column(self, entry: Mapping[str, Any]) -> None:
        name = entry.get("name", "")
        try:
            _refuse_unknown_keys(entry, _COLUMN_KEYS)
            if "type" not in entry:
                raise SchemaError("the key 'type' is missing")
            if type(entry.get("rank", 0)) is not int:
                raise SchemaError(f"'rank' must be an integer, not {entry['rank']!r}")
            default = entry.get("default")
            self.add_column(
                name,
                entry["type"],
                entry.get("shape"),
                default=default if entry["type"] == "object" else _decode_bytes(default),
                ragged_rank=entry.get("ragged_rank", 0),
                sparse=entry.get("sparse", False),
                nullable=entry.get("nullable", False),
            )
        except (TypeError, ValueError, SchemaError) as error:
            raise SchemaError(str(error), column=name or None) from None
        if entry.get("shape") is None and entry.get("rank") == 0:
            self._columns[name] = replace(self[name], rank=0)


def schema_of(specs: Iterable[ColumnSpec]) -> Schema:
    schema = Schema()
    schema._columns = {spec.name: spec for spec in specs}
    return schema


def _item_shape(shape: Sequence[int] | None, ragged_rank: int) -> tuple[int, ...] | None:
    if shape is None:
        return None
    if not isinstance(shape, list | tuple) or not all(
        size is None or (isinstance(size, int | np.integer) and not isinstance(size, bool))
        for size in shape
    ):
        raise TypeError(f"Argument shape with value {shape!r} is not a list of int.")
    sizes = tuple(-1 if size is None else int(size) for size in shape)
    if min(sizes, default=0) < -1:
        raise ValueError(f"Argument shape with value {shape!r} has a size below -1.")
    # People write the ragged dimensions out as often as they leave them implied.
    return sizes[ragged_rank:] if sizes[:ragged_rank] == (-1,) * ragged_rank else sizes


def _to_entry(spec: ColumnSpec) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": spec.name, "type": type_name(spec.dtype)}
    if spec.shape is not None:
        shape = [-1] * spec.ragged_rank + list(spec.shape)
        entry |= {"rank": len(shape), "shape": shape}
    else:
        entry["rank"] = 1 if spec.rank is None else spec.rank
    if spec.default is not None:
        entry["default"] = (
            _encode_bytes(spec.default) if spec.dtype == dtype.bytes else spec.default
        )
    if spec.ragged_rank:
        entry["ragged_rank"] = spec.ragged_rank
    if spec.sparse:
        entry["sparse"] = True
    if spec.nullable:
        entry["nullable"] = True
    return entry


def _encode_bytes(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return [_encode_bytes(item) for item in value]


def _decode_bytes(value: Any) -> Any:
    if isinstance(value, Mapping):
        return base64.b64decode(value.get("base64", None), validate=True)
    return [_decode_bytes(item) for item in value] if isinstance(value, list) else value


def _parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"the schema is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice in one object")
        found[key] = value
    return found


def _refuse_unknown_keys(entry: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [key for key in entry if key not in known]:
        raise SchemaError(f"unknown key {unknown[0]!r}; the keys are {', '.join(known)}")
