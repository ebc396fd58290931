"""docs/record-format.md in plain Python, sharing only the CRC with the product.

It reads files to show that the page is right, and builds wrong ones that have right checksums.
"""

import datetime
import decimal
import math
import struct
import uuid
import zlib
from itertools import accumulate, pairwise

import msgpack
import numpy as np

import feedline.dataset as ds
from feedline.engine.kernels.crc32c import crc32c

MAGIC = bytes.fromhex("89 46 45 45 44 0D 0A 1A")


def take_apart(content):
    """The footer, and for each chunk and group the payloads of its pages."""
    assert content[:16] in (header(1), header(2))
    size, checksum, magic = struct.unpack("<II8s", content[-16:])
    packed = content[-16 - size : -16]
    assert (magic, checksum) == (MAGIC, crc32c(packed))
    footer, offset, chunks = msgpack.unpackb(packed, unicode_errors="surrogatepass"), 16, []
    for rows, layout, segments in footer["chunks"]:
        chunks.append([])
        for group, (size, _, page_rows, codec) in zip(
            footer["layouts"][layout], segments, strict=True
        ):
            count, widths = -(-rows // page_rows), group_widths(footer, group)
            if codec or None in widths:
                bounds = struct.unpack_from(f"<{count + 1}I", content, offset)
            else:
                bounds = [*range(0, size, page_rows * sum(widths) + 4), size]
            pages = [content[offset + start : offset + stop] for start, stop in pairwise(bounds)]
            assert pages == sealed([page[:-4] for page in pages], offset)
            chunks[-1].append([page[:-4] for page in pages])
            offset += size
    assert offset == len(content) - 16 - len(packed)
    return footer, chunks


def put_together(footer, chunks, edit=lambda footer: None, version=1):
    """The inverse. Sizes are put right, and then `edit` may change the footer."""
    content = header(version)
    for (_, layout, segments), payloads_by_group in zip(footer["chunks"], chunks, strict=True):
        for group, segment, payloads in zip(
            footer["layouts"][layout], segments, payloads_by_group, strict=True
        ):
            parts = sealed(payloads, len(content))
            if segment[3] or None in group_widths(footer, group):
                table = list(accumulate(map(len, parts), initial=4 * len(parts) + 4))
                parts.insert(0, struct.pack(f"<{len(table)}I", *table))
            segment[0] = sum(map(len, parts))
            if not segment[3]:
                segment[1] = sum(map(len, payloads))
            content += b"".join(parts)
    edit(footer)
    return content + ending(msgpack.packb(footer, unicode_errors="surrogatepass"))


def header(version):
    start = MAGIC + struct.pack("<I", version)
    return start + struct.pack("<I", crc32c(start))


def ending(packed):
    return packed + struct.pack("<II8s", len(packed), crc32c(packed), MAGIC)


def sealed(payloads, offset):
    return [
        payload + struct.pack("<I", crc32c(struct.pack("<Q", address) + payload))
        for address, payload in enumerate(payloads, offset)
    ]


def inflated(payload):
    body = zlib.decompress(payload[4:])
    assert payload[:4] == struct.pack("<I", len(body))
    return body


def deflated(body, size=None):
    return struct.pack("<I", len(body) if size is None else size) + zlib.compress(body)


def group_widths(footer, group):
    return [w for number, dims in group for w in widths_of(footer["columns"][number], dims)]


def widths_of(column, dims):
    """None marks a variable stream."""
    return _value_widths(column, dims) + [None] * _has_nulls(column)


def _has_nulls(column):
    return column.get("nullable", False) and column["type"] != "object"


def _value_widths(column, dims):
    nesting = [None] * max(column["ragged_rank"] - 1, 0)
    if column["sparse"]:
        return [*nesting, None if column["ragged_rank"] else 4, None, None]
    shape = None if dims is None else 4 * dims.count(-1)
    count = None if dims is None or -1 in dims else math.prod(dims)
    if column["type"] in ("string", "bytes", "object"):
        return [*nesting, shape, count and 4 * count, None]
    return [*nesting, shape, count and count * np.dtype(column["type"]).itemsize]


def read_rows(content):
    footer, chunks = take_apart(content)
    for (count, layout, segments), payloads_by_group in zip(footer["chunks"], chunks, strict=True):
        rows = [dict.fromkeys(column["name"] for column in footer["columns"]) for _ in range(count)]
        for group, segment, payloads in zip(
            footer["layouts"][layout], segments, payloads_by_group, strict=True
        ):
            _, plain_size, page_rows, codec = segment
            bodies = list(map(inflated, payloads)) if codec else payloads
            assert sum(map(len, bodies)) == plain_size
            for number, body in enumerate(bodies):
                _read_page(footer, group, body, rows[number * page_rows :][:page_rows])
        yield from rows


def _read_page(footer, group, body, rows):
    at = 0
    for number, dims in group:
        column, streams = footer["columns"][number], []
        for width in widths_of(column, dims):
            sizes = [width] * len(rows)
            if width is None:
                sizes, at = struct.unpack_from(f"<{len(rows)}I", body, at), at + 4 * len(rows)
            streams.append(_cut(body[at:], sizes))
            at += sum(sizes)
        for row, *parts in zip(rows, *streams, strict=True):
            row[column["name"]] = _cell(column, dims, parts)
    assert at == len(body)


def _cell(column, dims, parts):
    if _has_nulls(column) and (null := parts.pop()):
        return _object(null)
    if column["type"] == "object":
        return _object(parts[2])
    depth, kind = max(column["ragged_rank"] - 1, 0), column["type"]
    nesting, (first, second, *third) = parts[:depth], parts[depth:]
    if column["sparse"]:
        counts = _u32(first)
        shape = [len(counts)] * bool(column["ragged_rank"]) + column["shape"]
        entries, indices = np.frombuffer(third[0], kind), np.frombuffer(second, "<i8")
        cell = ds.Sparse(entries, indices, shape, [0, *accumulate(counts)])
    else:
        sizes = _u32(first)
        shape = sizes if dims is None else [sizes.pop(0) if size < 0 else size for size in dims]
        if third:
            strings = _cut(third[0], _u32(second))
            if kind == "string":
                strings = [string.decode("utf-8", "surrogatepass") for string in strings]
            cell = np.array(strings, object).reshape(shape)
        else:
            cell = np.frombuffer(second, kind).reshape(shape)
    for lengths in reversed(nesting):
        cell = ds.Ragged(cell, [0, *accumulate(_u32(lengths))])
    return cell


def _object(packed):
    options = {"strict_map_key": False, "unicode_errors": "surrogatepass"}
    return msgpack.unpackb(packed, ext_hook=_extension, **options)


def _extension(code, payload):
    match code, _object(payload):
        case 1, items:
            return tuple(items)
        case 2, content:
            return int.from_bytes(content, "big", signed=True)
        case 3, text:
            return decimal.Decimal(text)
        case 4, content:
            return uuid.UUID(bytes=content)
        case 5, text:
            return datetime.date.fromisoformat(text)
        case 6, text:
            return datetime.time.fromisoformat(text)
        case 7, [text, _]:
            return datetime.datetime.fromisoformat(text)
        case 8, [days, seconds, microseconds]:
            return datetime.timedelta(days, seconds, microseconds)
        case 9, [kind, count]:
            return np.array(count, kind)[()]
        case 10, [kind, shape, items]:
            is_strings = kind in ("string", "bytes")
            return (np.array(items, object) if is_strings else np.frombuffer(items, kind)).reshape(
                shape
            )
    raise AssertionError(code)


def _u32(data):
    return np.frombuffer(data, "<u4").tolist()


def _cut(data, sizes):
    return [data[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]
