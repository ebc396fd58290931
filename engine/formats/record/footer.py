"""The two ends of a file. Nothing that a footer says is believed until it has been checked."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ....schema.column import ColumnSpec, conform
from ....schema.errors import CorruptRecordError, PipelineError, SchemaError
from ....schema.schema import Schema
from ....schema.types import to_dtype, type_name
from ...files import File, Part
from ...kernels.crc32c import crc32c
from .layout import CHECKSUM_BYTES, LENGTH, Dims, Group, Layout, Stored
from .packing import pack, unpack

MAGIC = b"\x89FEED\r\n\x1a"
VERSION = 2
CODECS = (None, "zlib")
MOST_RAGGED_RANK = 16
MOST_DIMS = 32

_HEADER = struct.Struct("<8sII")
_TRAILER = struct.Struct("<II8s")
_MOST_CHUNK_ROWS = 1 << 16
_MOST_SIZE = (1 << 32) - 1
# No deflate stream grows by more.
_MOST_INFLATION = 1032


class Segment(NamedTuple):
    """One group of one chunk. `plain_size` is that of its pages' bodies, and `codec` an index."""

    offset: int
    size: int
    plain_size: int
    page_rows: int
    codec: int


class Place(NamedTuple):
    """Where a chunk lies. Its segments are packed as int64, which keeps a large index small.

    `excess` is how many bytes of other rows come along when a single row is read.
    """

    layout: Layout
    segments: bytes
    excess: int


class Footer(NamedTuple):
    columns: tuple[ColumnSpec, ...]
    chunks: list[Part]


def header(specs: Sequence[ColumnSpec]) -> bytes:
    """It names the oldest version that has these columns, so that older releases can read them."""
    version = 2 if any(map(_needs_version_2, specs)) else 1
    return _HEADER.pack(MAGIC, version, crc32c(MAGIC + version.to_bytes(4, "little")))


def ending(specs: Sequence[ColumnSpec], layouts: Sequence[Layout], chunks: list[Any]) -> bytes:
    """The footer and the trailer. `chunks` are made by `chunk_entry`."""
    numbers = {spec.name: number for number, spec in enumerate(specs)}
    footer = pack(
        {
            "columns": list(map(_column_entry, specs)),
            "layouts": [
                [[[numbers[s.name], _listed(dims)] for s, dims in g.columns] for g in layout.groups]
                for layout in layouts
            ],
            "chunks": chunks,
        }
    )
    return footer + _TRAILER.pack(len(footer), crc32c(footer), MAGIC)


def chunk_entry(rows: int, layout: int, segments: Sequence[Segment]) -> list[Any]:
    return [rows, layout, [[s.size, s.plain_size, s.page_rows, CODECS[s.codec]] for s in segments]]


def check_columns(specs: Sequence[ColumnSpec]) -> None:
    """Raise `ValueError` unless a footer can describe these columns."""
    for spec in specs:
        try:
            _column(unpack(pack(_column_entry(spec))))
        except (TypeError, ValueError, OverflowError, SchemaError) as error:
            raise ValueError(f"A Record file cannot hold column {spec.name!r}: {error}") from None


def read_footer(file: File) -> Footer:
    _check_header(file)
    end = file.size - _TRAILER.size
    size, checksum, magic = _TRAILER.unpack(file.read(end, _TRAILER.size))
    if magic != MAGIC:
        raise CorruptRecordError("the file is cut short, or its end is damaged", offset=end)
    start = end - size
    if start < _HEADER.size or crc32c(content := file.read(start, size)) != checksum:
        raise CorruptRecordError("the footer does not match its checksum", offset=max(start, 0))
    try:
        footer = unpack(content)
        columns, layouts = _description(pack([footer["columns"], footer["layouts"]]))
        return Footer(columns, list(_chunks(footer["chunks"], layouts, start)))
    except (TypeError, ValueError, LookupError, OverflowError, SchemaError) as error:
        cause = f"{error} is absent" if isinstance(error, KeyError) else error
        raise CorruptRecordError(f"the footer is malformed: {cause}", offset=start) from None


def _needs_version_2(spec: ColumnSpec) -> bool:
    fills_sequences = spec.ragged_rank > 0 and spec.item_default is not None
    return spec.nullable or spec.dtype.kind in "OMm" or fills_sequences


def _check_header(file: File) -> None:
    head = file.head()
    if not MAGIC.startswith(head[: len(MAGIC)]):
        message = f"this is not a Record file, or its start is damaged: it begins {head[:8]!r}"
        raise CorruptRecordError(message, offset=0)
    if file.size < _HEADER.size + _TRAILER.size:
        raise CorruptRecordError(f"the file is cut short: it has {file.size} bytes", offset=0)
    _, version, checksum = _HEADER.unpack_from(head)
    if crc32c(head[: _HEADER.size - CHECKSUM_BYTES]) != checksum or not version:
        raise CorruptRecordError("the header does not match its checksum", offset=0)
    if version > VERSION:
        raise PipelineError(
            f"the file has Record format version {version}, but this release of Feedline reads "
            f"only up to {VERSION}. Upgrade Feedline."
        )


@lru_cache(maxsize=64)
def _description(packed: bytes) -> tuple[tuple[ColumnSpec, ...], list[Layout]]:
    """Files that are alike share their layouts, so that their rows can be read in one go."""
    entries, layouts = unpack(packed)
    columns = tuple(map(_column, _list(entries)))
    if not columns or len({spec.name for spec in columns}) < len(columns):
        raise ValueError("there must be columns, each with a name of its own")
    return columns, [_layout(groups, columns) for groups in _list(layouts)]


def _column_entry(spec: ColumnSpec) -> dict[str, Any]:
    return {
        "name": spec.name,
        "type": type_name(spec.dtype),
        "shape": _listed(spec.shape),
        "ragged_rank": spec.ragged_rank,
        "sparse": spec.sparse,
        "default": spec.default,
        **({"nullable": True} if spec.nullable else {}),
    }


def _listed(dims: Dims) -> list[int] | None:
    return None if dims is None else list(dims)


def _column(entry: Any) -> ColumnSpec:
    name, kind, sparse = entry["name"], entry["type"], entry["sparse"]
    shape = _dims(entry["shape"], 2**63 - 1 if sparse else _MOST_SIZE)
    rank = _number(entry["ragged_rank"], 0, MOST_RAGGED_RANK, "a ragged rank")
    if not isinstance(kind, str) or type_name(to_dtype(kind)) != kind:
        raise ValueError(f"{kind!r} is not the name of a type")
    schema, written_out = Schema(), None if shape is None else (-1,) * rank + shape
    nullable = entry.get("nullable", False)
    schema.add_column(name, kind, written_out, ragged_rank=rank, sparse=sparse, nullable=nullable)
    spec = replace(schema[name], default=entry["default"])
    if spec.default is not None:
        # With its shape, a default of one number could be made to fill any amount of memory.
        conform(None, replace(spec, shape=None))
    return spec


def _layout(entry: Any, specs: Sequence[ColumnSpec]) -> Layout:
    groups, numbers = [], []
    for members in _list(entry):
        columns = []
        for number, dims in _list(members):
            numbers.append(_number(number, 0, len(specs) - 1, "a column's number"))
            spec = specs[number]
            column = Stored(spec, None if spec.sparse else _dims(dims, _MOST_SIZE))
            if not column.fits(spec) or (spec.ragged_rank and column.dims == ()):
                raise ValueError(f"column {spec.name!r} is stored in a shape that it cannot have")
            columns.append(column)
        groups.append(Group(tuple(columns)))
    if sorted(numbers) != list(range(len(specs))) or not all(group.columns for group in groups):
        raise ValueError("a layout must put each column in one group, and leave none empty")
    return Layout(tuple(groups))


def _chunks(entries: Any, layouts: Sequence[Layout], end: int) -> Iterator[Part]:
    offset = _HEADER.size
    for rows, number, parts in _list(entries):
        _number(rows, 1, _MOST_CHUNK_ROWS, "a chunk's rows")
        layout = layouts[_number(number, 0, len(layouts) - 1, "a layout's number")]
        segments = []
        for group, (size, plain_size, page_rows, codec) in zip(layout.groups, parts, strict=True):
            if codec not in CODECS:
                raise ValueError(f"the compression {codec!r} is not one of {CODECS}")
            segments.append(Segment(offset, size, plain_size, page_rows, CODECS.index(codec)))
            _check_segment(segments[-1], group, rows)
            offset += size
        excess = sum(segment.plain_size * (segment.page_rows - 1) for segment in segments) // rows
        place = Place(layout, np.array(segments, np.int64).tobytes(), excess)
        yield Part(rows, sum(segment.plain_size for segment in segments), place)
    if offset != end:
        raise ValueError(f"its chunks end at byte {offset}, not where it starts")


def _check_segment(segment: Segment, group: Group, rows: int) -> None:
    _, size, plain_size, page_rows, codec = segment
    pages = -(-rows // _number(page_rows, 1, rows, "a page's rows"))
    least = rows * group.least_row_bytes
    most = min(least, _MOST_SIZE) if group.is_fixed else _MOST_SIZE
    _number(plain_size, least, most, "a segment's plain size")
    framing = pages * CHECKSUM_BYTES
    if codec or not group.is_fixed:
        framing += (pages + 1) * LENGTH.itemsize
    least = framing + (plain_size // _MOST_INFLATION if codec else plain_size)
    _number(size, least, _MOST_SIZE if codec else least, "a segment's size")


def _dims(value: Any, most: int) -> Dims:
    if value is None:
        return None
    _number(len(_list(value)), 0, MOST_DIMS, "a number of dimensions")
    return tuple(_number(size, -1, most, "a dimension") for size in value)


def _number(value: Any, least: int, most: int, what: str) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{what} must be from {least} to {most}, not {value!r:.40}")
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"expected an array, found {value!r:.40}")
    return value
