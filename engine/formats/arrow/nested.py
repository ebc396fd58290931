"""Arrow arrays taken apart: their nulls, the lists around their values, and fields of structs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ....schema import offsets
from ....schema.errors import import_extra
from ....schema.types import Array, DType

_NONE = np.empty(0, np.int64)


@cache
def pa() -> Any:
    return import_extra("pyarrow", "arrow")


class Lists:
    """An array's flat `items`, with the `bounds` of each depth of lists, outermost first.

    `nulls` has the positions of the nulls at each depth, the items' last.
    """

    def __init__(self, array: Any) -> None:
        self.rows = len(array)
        self.bounds: list[Array] = []
        self.items = unwrapped(array)
        self.nulls = [null_positions(self.items)]
        while is_list(self.items.type):
            items, bounds = unlisted(self.items)
            self.items = unwrapped(items)
            self.bounds.append(bounds)
            self.nulls.append(null_positions(self.items))

    def rows_of(self, positions: Array, depth: int) -> Array:
        for bounds in reversed(self.bounds[:depth]):
            positions = bounds.searchsorted(positions, "right") - 1
        return positions


def is_list(kind: Any) -> bool:
    """Whether the type is any of Arrow's lists. A map is a list of key and value structs."""
    return hasattr(kind, "value_field") or isinstance(kind, pa().MapType)


def stored_type(kind: Any) -> Any:
    """The type of what an extension, dictionary or run-length type stores."""
    if isinstance(kind, pa().BaseExtensionType):
        return stored_type(kind.storage_type)
    is_encoded = isinstance(kind, pa().DictionaryType | pa().RunEndEncodedType)
    return stored_type(kind.value_type) if is_encoded else kind


def unwrapped(array: Any) -> Any:
    """The array in its `stored_type`. A dictionary of single values stays, as it is compact."""
    kind = array.type
    if isinstance(kind, pa().BaseExtensionType):
        return unwrapped(array.storage)
    if isinstance(kind, pa().RunEndEncodedType):
        return unwrapped(import_extra("pyarrow.compute", "arrow").run_end_decode(array))
    if isinstance(kind, pa().DictionaryType) and (
        array.dictionary.null_count or stored_type(kind).num_fields
    ):
        return unwrapped(take(array.dictionary, array.indices))
    return array


def entries_of(array: Any) -> tuple[Any, Array]:
    """A dictionary array's entries, but no more than it has values, and the index of each value."""
    indices = raw(array.indices, np.dtype(str(array.type.index_type))).astype(np.int64)
    indices[null_positions(array)] = 0
    if len(array.dictionary) <= len(array):
        return unwrapped(array.dictionary), indices
    used, indices = np.unique(indices, return_inverse=True)
    return unwrapped(take(array.dictionary, as_arrow(used))), indices


def take(array: Any, indices: Any) -> Any:
    try:
        return array.take(indices)
    except NotImplementedError:
        return array.cast(without_views(array.type)).take(indices)


def without_views(kind: Any) -> Any:
    """Polars prefers string and binary views, which many of pyarrow's functions refuse."""
    types, kind = pa().types, getattr(kind, "storage_type", kind)
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return pa().large_string() if types.is_string_view(kind) else pa().large_binary()
    if types.is_struct(kind):
        return pa().struct([field.with_type(without_views(field.type)) for field in kind])
    if types.is_map(kind):
        return pa().map_(without_views(kind.key_type), without_views(kind.item_type))
    return pa().large_list(without_views(kind.value_type)) if is_list(kind) else kind


def raw(array: Any, kind: DType, extra: int = 0) -> Array:
    """A view of an array's fixed-width values or offsets. Under a null there may be anything."""
    if kind.kind == "b":
        return _bits(array, 1)
    return np.frombuffer(array.buffers()[1], kind, len(array) + extra, array.offset * kind.itemsize)


def null_positions(array: Any) -> Array:
    if not array.null_count:
        return _NONE
    if array.null_count == len(array):
        return np.arange(len(array))
    return np.flatnonzero(~validity(array))


def validity(array: Any) -> Array:
    """Which values are not null, in an array that has nulls."""
    return _bits(array, 0)


def as_arrow(values: Array) -> Any:
    """A flat array of numbers as Arrow's. `pyarrow.array` would take a second to import pandas."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    kind = pa().from_numpy_dtype(values.dtype)
    return pa().Array.from_buffers(kind, len(values), [None, pa().py_buffer(data)])


def text_array(texts: Sequence[str]) -> Any:
    """As `as_arrow`, for text."""
    encoded = [text.encode(errors="surrogateescape") for text in texts]
    bounds = offsets.from_lengths(list(map(len, encoded))).astype(np.int32)
    buffers = [None, pa().py_buffer(bounds), pa().py_buffer(b"".join(encoded))]
    return pa().Array.from_buffers(pa().string(), len(texts), buffers)


def unlisted(array: Any) -> tuple[Any, Array]:
    """The items of lists, and where each list starts and ends among them. A null list is empty."""
    if isinstance(array.type, pa().MapType):
        array = array.view(pa().list_(array.type.field(0)))
    if isinstance(array.type, pa().ListType | pa().LargeListType) and len(array):
        bounds = raw(array, np.dtype("i4" if isinstance(array.type, pa().ListType) else "i8"), 1)
        nulls = null_positions(array)
        if not len(nulls) or (bounds[nulls] == bounds[nulls + 1]).all():
            items = array.values.slice(bounds[0], bounds[-1] - bounds[0])
            return items, np.subtract(bounds, bounds[0], dtype=np.int64)
    sizes = array.value_lengths()
    lengths = raw(sizes, np.dtype(str(sizes.type))).copy() if len(array) else _NONE
    lengths[null_positions(array)] = 0
    return array.flatten(), offsets.from_lengths(lengths)


def field_of(array: Any, path: Sequence[str]) -> Any:
    """A field of nested structs, in whatever lists are around them. A null struct has nulls."""
    if not path:
        return array
    array = unwrapped(array)
    if not is_list(array.type):
        return field_of(array.flatten()[array.type.get_field_index(path[0])], path[1:])
    items, bounds = unlisted(array)
    mask = array.is_null() if array.null_count else None
    return pa().LargeListArray.from_arrays(as_arrow(bounds), field_of(items, path), mask=mask)


def _bits(array: Any, buffer: int) -> Array:
    start, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8, offset=start)
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
