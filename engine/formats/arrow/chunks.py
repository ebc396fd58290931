"""Takes rows from the chunks of an Arrow column.

pyarrow's own `take` first joins all chunks, which reads a memory-mapped table whole each time.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....schema import offsets
from ....schema.types import Array
from ...kernels.buffers import Buffers
from .fields import numpy_type
from .nested import as_arrow, pa, unwrapped, without_views


def reader_of(chunks: Sequence[Any]) -> Any:
    """An object whose `take(which, starts, lengths)` joins those runs of those chunks."""
    kind, types = chunks[0].type, pa().types
    if isinstance(kind, pa().BaseExtensionType):
        return _Extension(chunks)
    if numpy_type(kind) is not None or isinstance(kind, pa().FixedSizeBinaryType):
        return _Values(chunks)
    if types.is_struct(kind):
        return _Structs(chunks)
    if types.is_fixed_size_list(kind):
        return _FixedLists(chunks)
    if kind in (pa().string(), pa().large_string(), pa().binary(), pa().large_binary()):
        return _Strings(chunks)
    return (
        _Lists(chunks) if isinstance(kind, pa().ListType | pa().LargeListType) else _Joined(chunks)
    )


class _Reader:
    """Subclasses give the type, buffers and children of runs that count from a buffer's start."""

    def __init__(self, chunks: Sequence[Any]) -> None:
        self._kind = chunks[0].type
        self._skipped = np.array([chunk.offset for chunk in chunks], np.int64)
        self._has_nulls = np.array([chunk.null_count > 0 for chunk in chunks])
        self._validity = _buffers(chunks, 0, 1) if self._has_nulls.any() else None

    def take(self, which: Array, starts: Array, lengths: Array) -> Any:
        starts, validity = starts + self._skipped[which], None
        if self._validity is not None:
            validity = _bits(self._validity, which, starts, lengths, self._has_nulls)
        kind, data, children = self._parts(which, starts, lengths)
        buffers = [None if part is None else pa().py_buffer(part) for part in (validity, *data)]
        return pa().Array.from_buffers(kind, int(lengths.sum()), buffers, children=children)

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        raise NotImplementedError


class _Values(_Reader):
    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        self._data = _buffers(chunks, 1, max(self._kind.bit_width // 8, 1))

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        if self._kind.bit_width == 1:
            return self._kind, [_bits(self._data, which, starts, lengths)], None
        return self._kind, [self._data.gather(which, starts, lengths)], None


class _Structs(_Reader):
    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        fields = range(self._kind.num_fields)
        self._fields = [reader_of([chunk.field(n) for chunk in chunks]) for n in fields]

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        # Unlike the values of lists, fields come with their struct's offset applied.
        starts = starts - self._skipped[which]
        children = [field.take(which, starts, lengths) for field in self._fields]
        fields = [(old.name, new.type) for old, new in zip(self._kind, children, strict=True)]
        return pa().struct(fields), [], children


class _FixedLists(_Reader):
    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        self._items = reader_of([chunk.values for chunk in chunks])

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        size = self._kind.list_size
        items = self._items.take(which, starts * size, lengths * size)
        return pa().list_(items.type, size), [], [items]


class _WithOffsets(_Reader):
    """The result has 64-bit offsets, since rows of many chunks may not fit 32 bits."""

    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        self._offset_type = np.dtype("i8" if str(self._kind).startswith("large_") else "i4")
        self._offsets = _buffers(chunks, 1, self._offset_type.itemsize)

    def _inner_runs(
        self, which: Array, starts: Array, lengths: Array
    ) -> tuple[Array, Array, Array]:
        first, stop = (
            self._offsets.gather(which, at, lengths).view(self._offset_type).astype(np.int64)
            for at in (starts, starts + 1)
        )
        return which.repeat(lengths), first, stop - first


class _Strings(_WithOffsets):
    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        self._data = _buffers(chunks, 2, 1)

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        runs = self._inner_runs(which, starts, lengths)
        kind = pa().large_string() if "string" in str(self._kind) else pa().large_binary()
        return kind, [offsets.from_lengths(runs[2]), self._data.gather(*runs)], None


class _Lists(_WithOffsets):
    def __init__(self, chunks: Sequence[Any]) -> None:
        super().__init__(chunks)
        self._items = reader_of([chunk.values for chunk in chunks])

    def _parts(self, which: Array, starts: Array, lengths: Array) -> tuple[Any, Any, Any]:
        runs = self._inner_runs(which, starts, lengths)
        items, bounds = self._items.take(*runs), offsets.from_lengths(runs[2])
        if not isinstance(self._kind, pa().MapType):
            return pa().large_list(items.type), [bounds], [items]
        kind = pa().map_(items.field(0).type, items.field(1).type)
        pairs = pa().StructArray.from_arrays(items.flatten(), fields=list(kind.field(0).type))
        return kind, [as_arrow(bounds).cast(pa().int32()).buffers()[1]], [pairs]


class _Extension:
    def __init__(self, chunks: Sequence[Any]) -> None:
        self._kind, self._storage = chunks[0].type, reader_of([chunk.storage for chunk in chunks])

    def take(self, which: Array, starts: Array, lengths: Array) -> Any:
        stored = self._storage.take(which, starts, lengths)
        return self._kind.wrap_array(stored) if stored.type == self._kind.storage_type else stored


class _Joined:
    """Dictionaries, views and the rarer types are joined once."""

    def __init__(self, chunks: Sequence[Any]) -> None:
        self._firsts = offsets.from_lengths(list(map(len, chunks)))
        if pa().types.is_dictionary(kind := chunks[0].type):
            # The chunks' dictionaries together may be too large for their own type of index.
            wide = pa().dictionary(pa().int32(), without_views(kind.value_type))
            chunks = [chunk.cast(wide) for chunk in chunks]
        elif pa().types.is_run_end_encoded(kind):
            chunks = list(map(unwrapped, chunks))
        elif "string_view" in str(kind) or "binary_view" in str(kind):
            chunks = [chunk.cast(without_views(kind)) for chunk in chunks]
        self._whole = pa().concat_arrays(chunks) if len(chunks) > 1 else chunks[0]

    def take(self, which: Array, starts: Array, lengths: Array) -> Any:
        return self._whole.take(as_arrow(offsets.spans(self._firsts[which] + starts, lengths)))


def _buffers(chunks: Sequence[Any], number: int, width: int) -> Buffers:
    return Buffers([chunk.buffers()[number] or b"" for chunk in chunks], width)


def _bits(
    buffers: Buffers, which: Array, starts: Array, lengths: Array, has_bits: Array | None = None
) -> Array:
    """Runs of bits, packed. Those of a chunk that has none are all set."""
    which, places = which.repeat(lengths), offsets.spans(starts, lengths)
    is_read = np.ones(len(which), bool) if has_bits is None else has_bits[which]
    bytes_ = np.full(len(which), 255, np.uint8)
    bytes_[is_read] = buffers.gather(which, places >> 3, is_read.astype(np.int64))
    return np.packbits(bytes_ >> (places & 7).astype(np.uint8) & 1, bitorder="little")
