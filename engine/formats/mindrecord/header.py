"""The JSON at the start of a MindRecord file: its fields, its row groups and its set."""

from __future__ import annotations

import json
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError, PipelineError
from ....schema.types import to_dtype
from ...files import File

PREFIX_BYTES = 8  # The header, and each part of a row, follows a uint64 length.

_NUMBERS = ("int32", "int64", "float32", "float64")
_MOST_HEADER_BYTES = 1 << 27  # The writer's own limit.
_MOST_RANK = 30
_MOST_VALUES = 1 << 32
_ENCRYPTED = b"ENCRYPT"


class Storage(NamedTuple):
    """How a file stores its rows. Any field that is not in the blob is in the raw part."""

    blob_fields: tuple[str, ...]
    compresses_integers: bool


class Group(NamedTuple):
    """Rows whose raw parts lie end to end in one range of bytes, and their blobs in another."""

    rows: int
    raw: range
    blob: range


class Header(NamedTuple):
    """`columns` are in order of name. `members` name all the files that were written together."""

    columns: tuple[ColumnSpec, ...]
    storage: Storage
    groups: list[Group]
    members: list[str]


def is_mindrecord(head: bytes) -> bool:
    """There is no magic number, but a length and then a JSON object are rare in other formats."""
    length = int.from_bytes(head[:PREFIX_BYTES], "little")
    return length <= _MOST_HEADER_BYTES and head[PREFIX_BYTES:].startswith(b'{"')


def read_header(file: File) -> Header:
    head = file.head()
    if not is_mindrecord(head):
        raise _not_mindrecord(file)
    text = file.read(PREFIX_BYTES, int.from_bytes(head[:PREFIX_BYTES], "little"))
    try:
        return _parsed(json.loads(text))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        message = f"the MindRecord header cannot be read: {reason}"
        raise CorruptRecordError(message, path=file.name, offset=0) from None


def _not_mindrecord(file: File) -> PipelineError:
    tail = min(file.size, len(_ENCRYPTED))
    if file.read(file.size - tail, tail) == _ENCRYPTED:
        message = "the file is encrypted, and only plain MindRecord files can be read"
        return PipelineError(message, path=file.name)
    return CorruptRecordError("it does not start as a MindRecord file does", path=file.name)


def _parsed(document: Any) -> Header:
    if (version := document["version"]) not in ("2.0", "3.0"):
        raise ValueError(f"its version is {version!r}, not '2.0' or '3.0'")
    schema = document["schema"][0]
    columns = tuple(_column(name, field) for name, field in sorted(schema["schema"].items()))
    blob_fields = tuple(schema["blob_fields"] or ())
    in_blob = [spec.name for spec in columns if spec.shape or spec.dtype == to_dtype("bytes")]
    if not columns or sorted(blob_fields) != in_blob:
        raise ValueError(f"its blob holds {list(blob_fields)}, but its types call for {in_blob}")
    # Old writers stored whole paths.
    members = [path.replace("\\", "/").rpartition("/")[2] for path in document["shard_addresses"]]
    return Header(columns, Storage(blob_fields, version == "3.0"), _groups(document), members)


def _column(name: str, field: Any) -> ColumnSpec:
    kind, shape = field["type"], tuple(field.get("shape", ()))
    if kind not in (_NUMBERS if shape else (*_NUMBERS, "string", "bytes")):
        raise ValueError(f"the field {name!r} has the unknown type {field}")
    sizes = [_number(size, 1) for size in shape[:_MOST_RANK] if repr(size) != "-1"]
    if len(shape) > min(len(sizes) + 1, _MOST_RANK) or prod(sizes) > _MOST_VALUES or not name:
        raise ValueError(f"the field {name!r} has the impossible shape {list(shape)}")
    return ColumnSpec(name, to_dtype(kind), shape)


def _groups(document: Any) -> list[Group]:
    first_page, page_size = _number(document["header_size"]), _number(document["page_size"], 1)
    pages = document["page"] or []
    if len({page["page_id"] for page in pages}) < len(pages):
        raise ValueError("it lists a page twice")
    raws: dict[int, range] = {}
    blobs = []
    for page in pages:
        start = first_page + _number(page["page_id"]) * page_size
        stop = _number(start + _number(page["page_size"], 0, page_size))
        if page["page_type"] == "BLOB_DATA":
            rows = _number(page["start_row_id"]), _number(page["end_row_id"])
            blobs.append((*rows, page["page_type_id"], range(start, stop)))
            continue
        listed = page["row_group_ids"] or []
        bounds = [start + _number(group["offset"]) for group in listed]
        for group, (begin, end) in zip(listed, pairwise([*bounds, stop]), strict=True):
            raws[group["id"]] = range(begin, _number(end, begin))

    groups, expected = [], 0
    for first, stop, number, blob in sorted(blobs, key=lambda blob: blob[:2]):
        raw = raws.pop(number, range(0))
        if first != expected or not 0 <= stop - first <= min(len(raw), len(blob)) // PREFIX_BYTES:
            raise ValueError(f"its pages do not account for the rows from {expected} on")
        groups.append(Group(stop - first, raw, blob))
        expected = stop
    if any(raws.values()):
        raise ValueError(f"its pages do not account for the rows from {expected} on")
    return groups


def _number(value: Any, lowest: int = 0, highest: int = 1 << 60) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        raise ValueError(f"{value!r} stands where a size or a place should")
    return value
