"""Object cells as MessagePack, with extension types for the values that it lacks."""

from __future__ import annotations

import datetime
import decimal
import uuid
import zoneinfo
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

import msgpack
import numpy as np

from ....schema import arrays, dtype, objects
from ....schema.types import Array, Objects, to_dtype, type_name, type_of
from ...blocks import cells
from ...blocks import columns as column_math
from ...blocks.columns import Column
from ...blocks.exporting import CellList
from ...kernels.objects import copy_plain


class Extension(IntEnum):
    """The payload of each is one more MessagePack value."""

    TUPLE = 1
    INTEGER = 2
    DECIMAL = 3
    UUID = 4
    DATE = 5
    TIME = 6
    DATETIME = 7
    DURATION = 8
    TICKS = 9
    ARRAY = 10


def pack(value: Any) -> bytes:
    """Raises `ValueError` for what a Record file cannot hold."""
    packed: bytes = msgpack.packb(
        value, default=_extension, strict_types=True, unicode_errors="surrogatepass"
    )
    return packed


def unpack(content: bytes) -> Any:
    """Raises `ValueError` unless the content is one sound value."""
    return _unpack_each([content], _Restorer())[0]


def pack_cells(column: Column) -> list[bytes]:
    """A dict cell keeps its arrays. Any other cell is stored as a plain value."""
    if isinstance(column, Objects):
        return list(map(pack, column.tolist()))
    views = list(column_math.views(column))
    if any(isinstance(cell, CellList) for cell in views):
        raise ValueError("a file cannot hold the lists of as_list; save or cache before batch()")
    return [pack(cell if isinstance(cell, dict) else objects.plain(cell)) for cell in views]


def unpack_cells(contents: Sequence[bytes]) -> Column:
    restorer = _Restorer()
    values = _unpack_each(contents, restorer)
    try:
        if not restorer.has_arrays:
            return objects.array_of([copy_plain(value, objects.DEEPEST) for value in values])
        return [
            cells.import_cell(value)
            if _is_dict_cell(value)
            else objects.cell_of(objects.plain(value))
            for value in values
        ]
    except TypeError as error:
        raise ValueError(str(error)) from None


def _is_dict_cell(value: Any, levels: int = objects.DEEPEST) -> bool:
    items = value.values() if isinstance(value, dict) and levels else ()
    return any(isinstance(item, np.ndarray) or _is_dict_cell(item, levels - 1) for item in items)


def _extension(value: Any) -> Any:
    if isinstance(value, Objects):
        return value.tolist()
    kind, payload = _taken_apart(value)
    return msgpack.ExtType(int(kind), pack(payload))


def _taken_apart(value: Any) -> tuple[Extension, Any]:
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        value = value.to_numpy()  # These times of pandas are finer than Python's.
    match value:
        case tuple():
            return Extension.TUPLE, list(value)
        case np.datetime64() | np.timedelta64():
            return Extension.TICKS, [str(value.dtype), int(value.astype(np.int64))]
        case int():
            return Extension.INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True)
        case decimal.Decimal():
            return Extension.DECIMAL, str(value)
        case uuid.UUID():
            return Extension.UUID, value.bytes
        case datetime.datetime():
            return Extension.DATETIME, [value.isoformat(), getattr(value.tzinfo, "key", None)]
        case datetime.date():
            return Extension.DATE, value.isoformat()
        case datetime.time():
            return Extension.TIME, value.isoformat()
        case datetime.timedelta():
            return Extension.DURATION, [value.days, value.seconds, value.microseconds]
        case np.ndarray():
            kind = type_of(value)
            items = value.ravel().tolist() if kind.kind in "SU" else value.tobytes()
            return Extension.ARRAY, [type_name(kind), list(value.shape), items]
    raise ValueError(f"a Record file cannot hold a {type(value).__name__} inside a dict")


class _Restorer:
    """The hook that turns extensions back into values."""

    has_arrays = False

    def __call__(self, kind: int, payload: bytes) -> Any:
        self.has_arrays |= kind == Extension.ARRAY
        return _MAKERS[Extension(kind)](_unpack_each([payload], self)[0])


def _unpack_each(contents: Sequence[bytes], restorer: _Restorer) -> list[Any]:
    options = {"ext_hook": restorer, "strict_map_key": False, "unicode_errors": "surrogatepass"}
    # msgpack allocates an array when it reads its length. Skipping first proves that it is there.
    prover = msgpack.Unpacker(max_buffer_size=max(map(len, contents), default=0) + 1)
    try:
        for content in contents:
            end = prover.tell() + len(content)
            prover.feed(content)
            prover.skip()
            if prover.tell() != end:
                raise ValueError("there are bytes after its end")
        return [msgpack.unpackb(content, **options) for content in contents]
    except msgpack.OutOfData:
        raise ValueError("it ends inside a value") from None
    except (TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"an object is malformed: {error}") from None


def _datetime(text: str, zone: str | None) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(text)
    # The offset in the text gives the same instant on a machine that lacks the zone.
    with suppress(zoneinfo.ZoneInfoNotFoundError, OSError, OverflowError):
        return moment.astimezone(zoneinfo.ZoneInfo(zone)) if zone and moment.tzinfo else moment
    return moment


def _ticks(name: str, count: int) -> Any:
    if (kind := to_dtype(name)).kind not in "Mm":
        raise ValueError(f"{name} is no type of time")
    return np.int64(count).astype(kind)


def _array(name: str, shape: list[int], items: Any) -> Array:
    kind = to_dtype(name)
    if kind == dtype.object_:
        raise ValueError("an array cannot hold objects")
    flat = arrays.as_array(items) if kind.kind in "SU" else np.frombuffer(items, kind)
    return arrays.cast_exactly(flat, kind).reshape(shape)


_MAKERS: dict[Extension, Callable[[Any], Any]] = {
    Extension.TUPLE: tuple,
    Extension.INTEGER: lambda content: int.from_bytes(content, signed=True),
    Extension.DECIMAL: decimal.Decimal,
    Extension.UUID: lambda content: uuid.UUID(int=int.from_bytes(content)),
    Extension.DATE: datetime.date.fromisoformat,
    Extension.TIME: datetime.time.fromisoformat,
    Extension.DATETIME: lambda parts: _datetime(*parts),
    Extension.DURATION: lambda parts: datetime.timedelta(*parts),
    Extension.TICKS: lambda parts: _ticks(*parts),
    Extension.ARRAY: lambda parts: _array(*parts),
}
