"""The files of a sample as values. Nothing is ever unpickled."""

from __future__ import annotations

import io
import json
import re
from math import prod
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.options import NULL_ADVICE
from ....schema.types import Array, DType, type_name, type_of
from ..text.flattening import Flat
from .archive import Sample

KEY = "__key__"
IMAGES = frozenset({"avif", "bmp", "gif", "jpeg", "jpg", "png", "ppm", "tif", "tiff", "webp"})

_INTEGERS = ("cls", "cls2", "id", "index", "inx")
_TEXTS = ("json", "text", "transcript", "txt")
_JSON_FIELD = "json."
_USUAL_NPY = re.compile(
    rb"\x93NUMPY\x01\0(..)\{'descr': '([<>|]\w+(?:\[\w+\])?)', 'fortran_order': (True|False), "
    rb"'shape': \((|\d{1,18},|\d{1,18}(?:, \d{1,18})+)\), \} *\n",
    re.DOTALL,
)


def infer(extension: str, content: object, flatten: bool = True) -> ColumnSpec:
    """The last part of an extension says what a file holds, as in `left.cls`."""
    kind = _kind(extension)
    if kind == "json" and not flatten:
        return ColumnSpec(extension, dtype.object_, ())
    if kind == "npy" and isinstance(content, bytes):
        try:
            array = _array(content)
        except ValueError as error:
            raise SchemaError(str(error), column=extension) from None
        return ColumnSpec(extension, type_of(array), (-1,) * array.ndim)
    found = dtype.int64 if kind in _INTEGERS else dtype.string if kind in _TEXTS else dtype.bytes
    return ColumnSpec(extension, found, ())


def extensions(spec: ColumnSpec, image: str | None) -> list[str]:
    """Where a column's value may be: `jpg;png` offers two files, and `json.a` is also a field."""
    names = spec.name.lower().split(";")
    if spec.name == image:
        return [*names, *sorted(IMAGES)]
    return [*names, "json"] if spec.name.startswith(_JSON_FIELD) else names


def value(sample: Sample, spec: ColumnSpec, choices: list[str]) -> Any:
    """None if it is absent, and the column allows that. Raises `ValueError` otherwise."""
    if spec.name == KEY:
        return sample.key
    is_object = spec.dtype == dtype.object_
    may_be_null = is_object or spec.nullable or spec.default is not None
    extension = next((name for name in choices if name in sample.members), None)
    if extension is None:
        if may_be_null:
            return None
        raise ValueError(f"the sample has only {list(sample.members)}; {_advice(sample, choices)}")
    content = sample.members[extension]
    if isinstance(content, SchemaError):
        raise ValueError(content.args[0])
    assert isinstance(content, bytes)
    if extension != "json" or not spec.name.startswith(_JSON_FIELD):
        return _decoded(content, _kind(extension), spec)
    found = Flat({"json": json.loads(content)}, {spec.name} if is_object else set())
    if (field := found.lookup(spec.name)) is None and not may_be_null:
        raise ValueError(f"the field is null or missing, and there is no default; {NULL_ADVICE}")
    return field


def _advice(sample: Sample, choices: list[str]) -> str:
    if IMAGES.issuperset(choices) and (others := sorted(IMAGES.intersection(sample.members))):
        return f"if either kind of image will do, declare '{choices[0]};{others[0]}' in a schema"
    order = "a sample's files must be neighbours, as `tar --sort=name` makes them"
    return f"{order}; if the file may be missing, {NULL_ADVICE}"


def _decoded(content: bytes, kind: str, spec: ColumnSpec) -> Any:
    if spec.dtype == dtype.object_:
        if kind == "json":
            return json.loads(content)
        plain = _decoded(content, kind, infer(kind, content))
        return plain.tolist() if kind == "npy" else plain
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
    shape, by_columns, kind = _array_header(content, stream)
    if kind.hasobject:
        raise ValueError("the array holds pickled objects, which are never loaded")
    if prod(shape) * kind.itemsize != len(content) - stream.tell():
        raise ValueError(f"the file's size does not fit an array of shape {list(shape)}")
    flat = np.frombuffer(content, kind, offset=stream.tell())
    return flat.reshape(shape, order="F" if by_columns else "C")


def _array_header(content: bytes, stream: io.BytesIO) -> tuple[tuple[int, ...], bool, DType]:
    """NumPy parses it with `ast`, which in Python 3.11 now and then fails on several threads."""
    found = _USUAL_NPY.match(content)
    try:
        if found and int.from_bytes(found[1], "little") == found.end() - found.end(1):
            stream.seek(found.end())
            shape = tuple(map(int, found[4].replace(b",", b" ").split()))
            return shape, found[3] == b"True", np.dtype(found[2].decode())
        is_first = npy.read_magic(stream) == (1, 0)
        return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)
    except (SyntaxError, TokenError, TypeError):
        raise ValueError("the array's header is damaged") from None


def _kind(extension: str) -> str:
    return extension.rpartition(".")[2]
