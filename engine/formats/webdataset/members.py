"""The files of a sample as values. Nothing is ever unpickled."""

from __future__ import annotations

import io
import json
from math import prod
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import Array, type_name, type_of
from ..text.flattening import Flat
from .archive import Sample

KEY = "__key__"

_INTEGERS = ("cls", "cls2", "id", "index", "inx")
_TEXTS = ("json", "text", "transcript", "txt")
_JSON_FIELD = "json."


def infer(extension: str, content: bytes | SchemaError) -> ColumnSpec:
    """The last part of an extension says what a file holds, as in `left.cls`."""
    kind = _kind(extension)
    if kind == "npy" and isinstance(content, bytes):
        try:
            array = _array(content)
        except ValueError as error:
            raise SchemaError(str(error), column=extension) from None
        return ColumnSpec(extension, type_of(array), (-1,) * array.ndim)
    found = dtype.int64 if kind in _INTEGERS else dtype.string if kind in _TEXTS else dtype.bytes
    return ColumnSpec(extension, found, ())


def extensions(spec: ColumnSpec) -> list[str]:
    """Where a column's value may be: `jpg;png` offers two files, and `json.a` is also a field."""
    names = spec.name.lower().split(";")
    return [*names, "json"] if spec.name.startswith(_JSON_FIELD) else names


def value(sample: Sample, spec: ColumnSpec, choices: list[str]) -> Any:
    """None if it is absent and has a default. Raises `ValueError` or `SchemaError` otherwise."""
    if spec.name == KEY:
        return sample.key
    extension = next((name for name in choices if name in sample.members), None)
    if extension is None:
        if spec.default is not None:
            return None
        raise ValueError(
            f"the sample has only {list(sample.members)}, and the column has no default; a "
            "sample's files must be neighbours, as `tar --sort=name` makes them"
        )
    content = sample.members[extension]
    if isinstance(content, SchemaError):
        raise ValueError(content.args[0])
    if extension == "json" and spec.name.startswith(_JSON_FIELD):
        return Flat({"json": json.loads(content)}).lookup(spec.name)
    return _decoded(content, _kind(extension), spec)


def _decoded(content: bytes, kind: str, spec: ColumnSpec) -> Any:
    if spec.dtype == dtype.bytes:
        return content
    if kind == "npy":
        return _array(content)
    if spec.dtype == dtype.string:
        return content.decode("utf-8-sig")
    if spec.dtype in (dtype.uint8, dtype.int8) and kind not in (*_INTEGERS, "json"):
        return np.frombuffer(content, spec.dtype)
    try:
        text = content.decode("utf-8-sig").strip()
        # JSON forbids the leading zeros that labels often have.
        return int(text) if text.isdecimal() else json.loads(text)
    except ValueError:
        raise ValueError(f"expected {type_name(spec.dtype)}, found {content[:40]!r}") from None


def _array(content: bytes) -> Array:
    """`np.load` would allocate whatever the header claims."""
    stream = io.BytesIO(content)
    is_first = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    try:
        shape, by_columns, kind = read_header(stream)
    except (SyntaxError, TokenError, TypeError):
        raise ValueError("the array's header is damaged") from None
    if kind.hasobject:
        raise ValueError("the array holds pickled objects, which are never loaded")
    if prod(shape) * kind.itemsize != len(content) - stream.tell():
        raise ValueError(f"the file's size does not fit an array of shape {list(shape)}")
    flat = np.frombuffer(content, kind, offset=stream.tell())
    return flat.reshape(shape, order="F" if by_columns else "C")


def _kind(extension: str) -> str:
    return extension.rpartition(".")[2]
