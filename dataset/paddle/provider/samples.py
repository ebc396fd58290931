"""How what a provider yields becomes cells of typed columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ....schema import Ragged, SchemaError, Sparse, dtype, offsets
from ....schema.column import ColumnSpec, conform
from ....schema.types import Array, DType
from .slots import InputType


class Sample(NamedTuple):
    """One cell for each slot, sharing no memory with the generator, and the sample's weight."""

    cells: tuple[Any, ...]
    weight: int


class SampleLayout:
    """A provider's slots, in the order of their streams."""

    def __init__(self, input_types: Any, input_order: Sequence[str] | None) -> None:
        self._named = isinstance(input_types, Mapping)
        self.types: list[InputType] = checked_types(input_types)
        self.names = [f"slot_{number}" for number in range(len(self.types))]
        if self._named:
            self.names = list(input_order or input_types)
            if unknown := [name for name in self.names if name not in input_types]:
                raise ValueError(f"Argument input_order has {unknown[0]!r}, not in input_types.")
            self.types = [input_types[name] for name in self.names]
        elif input_order:
            if len(input_order) != len(self.types):
                raise ValueError(f"Argument input_order must name all {len(self.types)} slots.")
            self.names = list(input_order)
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"Argument input_order repeats a name: {self.names}.")
        self.specs = list(map(_column_spec, self.names, self.types))

    def values(self, item: Any) -> list[Any]:
        """A yielded item as one value for each slot."""
        if isinstance(item, Mapping):
            if not self._named:
                raise SchemaError("the sample is a dict, so input_types must be a dict too")
            return [item.get(name) for name in self.names]
        if len(self.names) == 1:
            return [item]
        values = list(item) if isinstance(item, Iterable) else [item]
        if len(values) != len(self.names):
            raise SchemaError(f"expected {len(self.names)} slots, found {len(values)}")
        return values

    def cells(self, values: Sequence[Any], check: bool) -> tuple[Any, ...]:
        """Raises `SchemaError` for what no batch can hold and, with `check`, for bad ids too."""
        cells = []
        for value, slot, name in zip(values, self.types, self.names, strict=True):
            try:
                if value is None:
                    raise ValueError("the value is absent or None")
                cells.append(_cell(value, slot, check))
            except SchemaError as error:
                raise SchemaError(error.args[0], column=name) from None
            except (TypeError, ValueError) as error:
                raise SchemaError(str(error), column=name) from None
        return tuple(cells)


def checked_types(input_types: Any) -> list[InputType]:
    types = list(input_types.values()) if isinstance(input_types, Mapping) else input_types
    if not isinstance(types, list | tuple) or {type(slot) for slot in types} != {InputType}:
        raise TypeError(
            "Argument input_types must be a non-empty list or dict of slot types such as "
            f"dense_vector(10), given to @provider or set by its init_hook, not {input_types!r}."
        )
    return list(types)


def _column_spec(name: str, slot: InputType) -> ColumnSpec:
    depth = int(slot.seq_type)
    if slot.kind == "index":
        return ColumnSpec(name, dtype.int64, (), ragged_rank=depth)
    sparse = slot.kind != "dense"
    return ColumnSpec(name, dtype.float32, (slot.dim,), ragged_rank=depth, sparse=sparse)


def _cell(value: Any, slot: InputType, check: bool) -> Any:
    if slot.seq_type == 0 and slot.kind == "index":
        return _ids(value, (), slot.dim, check)
    if slot.seq_type == 0 and slot.kind == "dense":
        return _numbers(_listed(value), dtype.float32, (slot.dim,))
    if slot.seq_type == 0:
        return _rows([value], slot, check)[0]
    if slot.seq_type == 1:
        return _rows(_listed(value), slot, check)
    parts = [_listed(part) for part in _listed(value)]
    rows = _rows([step for part in parts for step in part], slot, check)
    return Ragged(rows, offsets.from_lengths([len(part) for part in parts]))


def _rows(steps: Any, slot: InputType, check: bool) -> Any:
    """A new array or sparse matrix, with one row for each step."""
    if slot.kind == "index":
        return _ids(steps, (-1,), slot.dim, check)
    if slot.kind == "dense":
        return _numbers([_listed(step) for step in steps], dtype.float32, (-1, slot.dim))
    steps = [_listed(step) for step in steps]
    entries = [entry for step in steps for entry in step]
    if slot.kind == "sparse_binary":
        columns, data = entries, np.ones(len(entries), dtype.float32)
    else:
        if not all(isinstance(entry, Sized) and len(entry) == 2 for entry in entries):
            raise ValueError("expected (column, value) pairs")
        columns = [column for column, _ in entries]
        data = _numbers([value for _, value in entries], dtype.float32, (-1,))
    indices = _ids(columns, (-1,), slot.dim, check)
    _check_range(indices, slot.dim)
    indptr = offsets.from_lengths([len(step) for step in steps])
    if check and any(len(set(columns[a:b])) < b - a for a, b in pairwise(indptr.tolist())):
        raise ValueError("a column appears twice in one vector")
    return Sparse(data, indices, (len(steps), slot.dim), indptr)


def _ids(values: Any, shape: tuple[int, ...], dim: int, check: bool) -> Array:
    ids = _numbers(values, dtype.int64, shape)
    if check and ids.size:
        if (kind := np.asarray(values).dtype).kind not in "biu":
            raise ValueError(f"expected integer ids, found {kind}")
        _check_range(ids, dim)
    return ids


def _check_range(ids: Array, dim: int) -> None:
    if (outside := (ids < 0) | (ids >= dim)).any():
        raise ValueError(f"expected ids from 0 to {dim - 1}, found {ids[outside][0]}")


def _numbers(values: Any, kind: DType, shape: tuple[int, ...]) -> Array:
    array: Array = conform(values, ColumnSpec("", kind, shape))
    return array if isinstance(values, list) else array.copy()


def _listed(value: Any) -> Any:
    """Ranges, sets and generators may stand wherever a list does."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise ValueError(f"expected a list, found {type(value).__name__}")
    return value if isinstance(value, list | np.ndarray) else list(value)
