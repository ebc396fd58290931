"""Reads numbers and lists of numbers with a kernel of our own, in half of pyarrow's time.

The kernel diagnoses nothing. It raises `Declined`, and pyarrow then reads the rows or names the
damage, so that both give the same values and errors.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from ....schema.types import Array
from ...files import File
from ...kernels.parquet import Declined, Decoder
from ...storage import read_spans
from ..arrow.nested import pa

_CODECS = {"UNCOMPRESSED": 0, "SNAPPY": 1, "ZSTD": 2}
_ENCODINGS = frozenset({"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"})
# The Arrow types whose values are stored bit for bit, and Parquet's names for them.
_STORED_AS = {
    "int32": "INT32",
    "uint32": "INT32",
    "int64": "INT64",
    "uint64": "INT64",
    "float": "FLOAT",
    "double": "DOUBLE",
}


class NumberField(NamedTuple):
    """`item` is the Arrow type of the numbers, and `shape` is as `Decoder` describes it."""

    name: str
    item: Any
    shape: tuple[int, bool, bool, bool]


class Chunk(NamedTuple):
    """What the footer says of one leaf in one row group."""

    start: int
    size: int
    codec: int
    levels: int


def number_field(found: Any, leaf: Any) -> NumberField | None:
    """A top-level Arrow field that is stored in this leaf alone, if the kernel can read it."""
    is_list = pa().types.is_list(found.type) or pa().types.is_large_list(found.type)
    item = found.type.value_field if is_list else found
    has_null_lists = is_list and found.nullable
    levels = int(is_list), has_null_lists + is_list + item.nullable
    if (
        _STORED_AS.get(str(item.type)) != leaf.physical_type
        or (leaf.max_repetition_level, leaf.max_definition_level) != levels
        or not _functions()
    ):
        return None
    shape = item.type.byte_width, is_list, has_null_lists, item.nullable
    return NumberField(found.name, item.type, shape)


def chunk_of(entry: Any, file: File) -> Chunk | None:
    """A leaf's entry in the footer, if the kernel can read its pages."""
    start, size = start_of(entry), entry.total_compressed_size
    codec = _CODECS.get(entry.compression)
    if codec is None or not _ENCODINGS.issuperset(entry.encodings):
        return None
    is_inside = 0 <= start <= start + size <= file.size
    return Chunk(start, size, codec, entry.num_values) if is_inside else None


def start_of(entry: Any) -> int:
    data, dictionary = entry.data_page_offset, entry.dictionary_page_offset
    return int(dictionary if dictionary and dictionary < data else data)


class NumberReader:
    """Columns of one row group, each read `buffer` bytes at a time."""

    def __init__(
        self, file: File, columns: Mapping[NumberField, Chunk], rows: int, buffer: int
    ) -> None:
        self._file, self._fields, self._buffer = file, list(columns), buffer
        self._unread = [range(chunk.start, chunk.start + chunk.size) for chunk in columns.values()]
        layouts = [(found.shape, chunk.codec, chunk.levels) for found, chunk in columns.items()]
        self._decoder = Decoder(layouts, rows, _functions())

    def start(self, held: dict[int, Array]) -> None:
        """`held` may have all the columns' bytes by offset, and then gives them up."""
        if not all(unread.start in held for unread in self._unread):
            self._refill([(number, None, 0) for number in range(len(self._fields))])
            return
        for number, unread in enumerate(self._unread):
            self._decoder.feed(number, held.pop(unread.start, np.empty(0, np.uint8)))
            self._unread[number] = range(0)

    def read(self, rows: int) -> dict[str, Any]:
        """The next rows, as Arrow arrays by name."""
        while starved := self._decoder.decode(rows):
            self._refill(starved)
        decoded = zip(self._fields, self._decoder.batch(), strict=True)
        return {found.name: _array(found.item, rows, *parts) for found, parts in decoded}

    def _refill(self, starved: list[tuple[int, Array | None, int]]) -> None:
        spans = []
        for number, _, needed in starved:
            unread, length = self._unread[number], max(needed, self._buffer)
            if needed > len(unread):
                raise Declined
            spans.append((0, unread.start, min(length, len(unread))))
            self._unread[number] = unread[length:]
        data, places = read_spans([self._file], *np.array(spans, np.int64).T)
        for (number, unused, _), place, span in zip(starved, places.tolist(), spans, strict=True):
            new = data[place : place + span[2]]
            self._decoder.feed(number, new if unused is None else np.concatenate([unused, new]))


def _array(
    item: Any,
    rows: int,
    count: int,
    values: Array,
    null_items: Array | None,
    offsets: Array | None,
    null_lists: Array | None,
) -> Any:
    arrow = pa()
    items = arrow.Array.from_buffers(item, count, [_validity(null_items), arrow.py_buffer(values)])
    if offsets is None:
        return items
    buffers = [_validity(null_lists), arrow.py_buffer(offsets)]
    return arrow.Array.from_buffers(arrow.large_list(item), rows, buffers, children=[items])


def _validity(nulls: Array | None) -> Any:
    return None if nulls is None else pa().py_buffer(~np.packbits(nulls, bitorder="little"))


@cache
def _functions() -> tuple[int, ...]:
    """The addresses that `Decoder` needs, or none if these builds keep their functions hidden."""
    names = "ZSTD_createDCtx", "ZSTD_decompressDCtx", "ZSTD_freeDCtx"
    try:
        module = import_module("_zstd" if sys.version_info >= (3, 14) else "backports.zstd._zstd")
        zstd = ctypes.CDLL(getattr(module, "__file__", None))
        found = [*(zstd[name] for name in names), ctypes.CDLL(isal_zlib.__file__).crc32_gzip_refl]
    except (AttributeError, ImportError):
        return ()
    return tuple(ctypes.cast(function, ctypes.c_void_p).value or 0 for function in found)
