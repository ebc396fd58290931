"""Rows to framed `Example` records, in the spelling of protobuf's own serializer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ....schema import arrays, dtype
from ....schema.column import ColumnSpec, is_or_holds_null
from ....schema.errors import SchemaError
from ....schema.ragged import Values
from ....schema.types import Array
from ...kernels import framing
from ...kernels.example import pack_varints
from .layout import Kind, layout_of

_FEATURES, _FEATURE_LISTS = 1, 2
_ITEM = 1
_KEY, _VALUE = 1, 2
_DELIMITED = 2


class Encoder:
    """Sequences of sequences, or of arrays, become the feature lists of a `SequenceExample`."""

    def __init__(self, specs: Iterable[ColumnSpec]) -> None:
        self._columns = [(spec, _field(_KEY, layout_of(spec).key)) for spec in specs]

    def encode(self, cells: Sequence[Values]) -> bytes:
        """The frame of a row whose cells conform to the columns. A null is an absent feature."""
        features: list[bytes] = []
        lists: list[bytes] = []
        for (spec, key), cell in zip(self._columns, cells, strict=True):
            if cell is None:
                continue
            if is_or_holds_null(cell):
                raise SchemaError("a feature cannot hold a null in a list", column=spec.name)
            if spec.ragged_rank == 2 or (spec.ragged_rank and spec.shape):
                steps = b"".join(_field(_ITEM, _feature(np.asarray(step), spec)) for step in cell)
                lists.append(_field(_ITEM, key + _field(_VALUE, steps)))
            else:
                features.append(
                    _field(_ITEM, key + _field(_VALUE, _feature(np.asarray(cell), spec)))
                )
        record = _field(_FEATURES, b"".join(features))
        if lists:
            record += _field(_FEATURE_LISTS, b"".join(lists))
        if len(record) > framing.LARGEST_RECORD:
            raise SchemaError(
                f"the row takes {len(record)} bytes, and the limit is {framing.LARGEST_RECORD}"
            )
        return framing.frame(record)


def _feature(values: Array, spec: ColumnSpec) -> bytes:
    flat = values.ravel()
    if spec.dtype == dtype.uint8:
        return _field(Kind.BYTES_LIST, _field(_ITEM, flat.tobytes()))
    if spec.dtype.kind in "SU":
        strings = flat.tolist() if spec.dtype == dtype.bytes else _as_utf8(flat, spec)
        return _field(Kind.BYTES_LIST, b"".join(_field(_ITEM, string) for string in strings))
    if spec.dtype.kind == "f":
        kind, packed = Kind.FLOAT_LIST, _as_float32(flat, spec).tobytes()
    else:
        kind, packed = Kind.INT64_LIST, pack_varints(_as_int64(flat, spec))
    return _field(kind, _field(_ITEM, packed) if packed else b"")


def _as_utf8(texts: Array, spec: ColumnSpec) -> list[bytes]:
    try:
        return [text.encode() for text in texts.tolist()]
    except UnicodeEncodeError as error:
        raise SchemaError(str(error), column=spec.name) from None


def _as_float32(values: Array, spec: ColumnSpec) -> Array:
    narrow, _ = arrays.cast(values, dtype.float32)
    if spec.dtype == dtype.float64 and (changed := (narrow != values) & ~np.isnan(values)).any():
        raise SchemaError(
            f"TFRecord stores floats in 32 bits, which would change {values[changed][0]}; "
            "to round it, map the column with TypeCast('float32'), or declare it as float32 in a "
            "TFRecordWriter's schema",
            column=spec.name,
        )
    return narrow


def _as_int64(values: Array, spec: ColumnSpec) -> Array:
    wide = values.astype(np.int64)
    if spec.dtype == dtype.uint64 and (wide < 0).any():
        message = f"TFRecord stores integers as int64, which cannot hold {values.max()}"
        raise SchemaError(message, column=spec.name)
    return wide


def _field(number: int, payload: bytes) -> bytes:
    header, size = [number << 3 | _DELIMITED], len(payload)
    while size >= 128:
        header.append(size & 127 | 128)
        size >>= 7
    return bytes((*header, size)) + payload
