"""Rows of different lengths, stored end to end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import arrays
from . import offsets as offset_math
from .sparse import Sparse
from .types import Array, DType, to_dtype, type_name, type_of

Values: TypeAlias = "Array | Ragged | Sparse"

# Above this mean size, copying rows one by one beats building an index of every value.
_LONG_ROW = 256


class Ragged:
    """Rows of different lengths: row `i` is `values[offsets[i]:offsets[i + 1]]`.

    `values` is an array, another `Ragged` (sub-sequences) or a `Sparse` matrix.
    """

    __slots__ = ("offsets", "values")
    values: Any
    offsets: Array

    def __init__(self, values: Any, offsets: Any) -> None:
        if not isinstance(values, np.ndarray | Ragged | Sparse):
            values = arrays.as_plain(arrays.as_array(values))
        self.values = values
        self.offsets = offset_math.checked(offsets, len(values), "offsets")

    @classmethod
    def from_rows(cls, rows: Iterable[Any], dtype: object = None) -> Ragged:
        """Join lists, arrays, or `Ragged` or `Sparse` rows. Uneven nested lists nest."""
        rows = list(rows)
        values = _join_rows(rows)
        ragged = cls(values, offset_math.from_lengths([len(row) for row in rows]))
        if dtype is not None:
            kind = to_dtype(dtype)
            ragged = map_values(ragged, lambda flat: arrays.cast_exactly(flat, kind))
        plain: Ragged = map_values(ragged, arrays.as_plain)
        return plain

    @property
    def lengths(self) -> Array:
        """The length of each row."""
        lengths: Array = self.offsets[1:] - self.offsets[:-1]
        return lengths

    @property
    def dtype(self) -> DType:
        """The type of the innermost values."""
        kind: DType = self.values.dtype
        return kind

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The number of rows, then None for each ragged dimension, then an item's shape."""
        return (len(self), None, *self.values.shape[1:])

    @property
    def nbytes(self) -> int:
        """The size of the values and offsets."""
        return int(self.values.nbytes + self.offsets.nbytes)

    def to_padded(self, pad_value: Any = None, length: int | None = None) -> Array:
        """A plain array, each row filled up to `length` (by default, the longest row's).

        `pad_value` defaults to 0 or an empty string. A row over `length` is an error.
        """
        if isinstance(self.values, Ragged):
            items = arrays.as_array(self.values.to_padded(pad_value))
        elif isinstance(self.values, Sparse):
            items = self.values.to_dense()
        else:
            items = arrays.as_array(self.values)
        lengths = self.lengths
        longest = int(lengths.max(initial=0))
        if length is not None and length < longest:
            raise ValueError(f"Argument length is {length}, but a row has {longest} items.")
        width = longest if length is None else length
        padded = arrays.empty((len(self), width, *items.shape[1:]), type_of(items))
        if pad_value is not None:
            padded[...] = arrays.cast_exactly(arrays.as_array(pad_value), type_of(items))
        padded[np.arange(width) < lengths[:, None]] = items
        return arrays.as_plain(padded)

    def tolist(self) -> list[Any]:
        """Nested Python lists."""
        return [(row.to_dense() if isinstance(row, Sparse) else row).tolist() for row in self]

    def copy(self) -> Ragged:
        """A copy that shares no memory."""
        return trusted(self.values.copy(), self.offsets.copy())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: int | slice | Array | Sequence[int]) -> Any:
        if isinstance(rows, int | np.integer):
            return self.values[offset_math.span_of(self.offsets, rows)]
        if not isinstance(rows, slice) and len(self.values) > _LONG_ROW * len(self):
            parts = [self[row] for row in np.arange(len(self))[rows].tolist()]
            lengths = [len(part) for part in parts]
            return trusted(join(parts or [self.values[:0]]), offset_math.from_lengths(lengths))
        offsets, owned = offset_math.select(self.offsets, rows)
        return trusted(self.values[owned], offsets)

    def __iter__(self) -> Iterator[Any]:
        bounds = self.offsets.tolist()
        return map(self.values.__getitem__, map(slice, bounds, bounds[1:]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ragged) or not np.array_equal(self.offsets, other.offsets):
            return False
        if isinstance(self.values, np.ndarray):
            return np.array_equal(self.values, other.values)
        return bool(self.values == other.values)

    def __repr__(self) -> str:
        return f"Ragged(shape={self.shape}, dtype={self.dtype}, lengths={self.lengths})"


def trusted(values: Values, offsets: Array) -> Ragged:
    """A `Ragged` whose int64 offsets are known to be right."""
    ragged = Ragged.__new__(Ragged)
    ragged.values, ragged.offsets = values, offsets
    return ragged


def map_values(values: Values, function: Callable[[Array], Array]) -> Any:
    """Apply an element-wise function to the innermost values, keeping the structure."""
    if isinstance(values, Ragged):
        return trusted(map_values(values.values, function), values.offsets)
    if isinstance(values, Sparse):
        return Sparse(function(values.data), values.indices, values.shape, values.indptr)
    return function(values)


def value_type(values: Values) -> DType:
    """The column type of the innermost values."""
    if isinstance(values, Ragged):
        return value_type(values.values)
    return values.dtype if isinstance(values, Sparse) else type_of(values)


def layout(values: Values) -> tuple[object, ...]:
    """Equal for exactly those values that can be joined end to end with no item changed."""
    if isinstance(values, Ragged):
        return (Ragged, *layout(values.values))
    return (type(values), values.dtype, values.shape[1:])


def join(parts: Sequence[Any]) -> Any:
    """Join values of one layout along their first dimension."""
    if isinstance(parts[0], Ragged):
        offsets = offset_math.join([part.offsets for part in parts])
        return trusted(join([part.values for part in parts]), offsets)
    return Sparse.from_rows(parts) if isinstance(parts[0], Sparse) else arrays.concatenate(parts)


def _join_rows(rows: Sequence[Any]) -> Values:
    if all(isinstance(row, list | tuple) for row in rows):
        items = [item for row in rows for item in row]
        if items and isinstance(items[0], Sparse):
            return Sparse.from_rows(items)
        if items and isinstance(items[0], list | tuple):
            return trusted(_join_rows(items), offset_math.from_lengths([len(i) for i in items]))
        return arrays.as_array(items)
    parts = [row if isinstance(row, Ragged | Sparse) else arrays.as_array(row) for row in rows]
    if not all(part.shape for part in parts):
        raise TypeError("Argument rows holds a single value where a sequence should be.")
    # An empty list has no type of its own.
    parts = [part for part in parts if len(part)] or parts[:1]
    forms = {(type(part).__name__, type_name(value_type(part)), part.shape[1:]) for part in parts}
    if len(forms) > 1:
        found = " and ".join(sorted(f"{kind} items of shape {shape}" for _, kind, shape in forms))
        raise ValueError(f"Rows may differ only in length, but these have {found}.")
    joined: Values = join(parts)
    return joined
