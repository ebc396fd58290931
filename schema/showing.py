"""Cells and columns in a few words, for people to read."""

from __future__ import annotations

from itertools import islice
from typing import Any

import numpy as np

from .column import ColumnSpec
from .ragged import Ragged
from .sparse import Sparse
from .types import type_name

_SHOWN_ITEMS = 8
_SHOWN_CHARACTERS = 80
_SHOWN_NESTED_ITEMS = 64


def printable(text: object) -> str:
    """Control, direction and other invisible characters become escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def short_type(spec: ColumnSpec) -> str:
    """As in `int32[-1]` or `string or None`."""
    sizes = [-1] * spec.ragged_rank + list(spec.shape or ())
    words = ["sparse"] * spec.sparse + [f"{type_name(spec.dtype)}{sizes or ''}"]
    return " ".join(words + ["or None"] * (spec.nullable and spec.dtype.kind != "O"))


def brief(cell: Any, room: int = _SHOWN_NESTED_ITEMS) -> str:
    """The start of a cell, on one line. `room` shrinks with each level of lists and dicts."""
    if isinstance(cell, dict | list | tuple):
        return _brief_object(cell, room)
    if isinstance(cell, Sparse):
        return f"sparse {list(cell.shape)}: {brief(cell.data)} at {brief(cell.indices)}"
    if isinstance(cell, str | bytes):
        text = cell if isinstance(cell, bytes) else str(cell)
        rest = f"... ({len(text):,} long)" if len(text) > _SHOWN_CHARACTERS else ""
        return repr(text[:_SHOWN_CHARACTERS]) + rest
    if not isinstance(cell, np.ndarray | Ragged):
        return str(cell)
    if not cell.shape:
        return brief(cell[()])
    count = cell.size if isinstance(cell, np.ndarray) else len(cell)
    if count <= _SHOWN_ITEMS and len(cell) <= _SHOWN_ITEMS:
        return f"[{', '.join(map(brief, cell))}]"
    first = cell.flat[:_SHOWN_ITEMS] if isinstance(cell, np.ndarray) else cell[:_SHOWN_ITEMS]
    shape = " x ".join(str(size) for size in cell.shape if size is not None)
    return f"[{', '.join(map(brief, first))}, ...] ({shape})"


def _brief_object(value: Any, room: int) -> str:
    count = min(len(value), _SHOWN_ITEMS, room)
    rest = room // max(count, 2)
    if isinstance(value, dict):
        pairs = islice(value.items(), count)
        items, ends = [f"{brief(key)}: {brief(item, rest)}" for key, item in pairs], "{}"
    else:
        items, ends = [brief(item, rest) for item in value[:count]], "[]"
    return ends[0] + ", ".join(items + ["..."] * (count < len(value))) + ends[1]
