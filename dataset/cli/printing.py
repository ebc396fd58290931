"""All that the command prints passes through here, so that no data can drive the terminal."""

from __future__ import annotations

import base64
import json
import math
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np

from ...schema.ragged import Ragged
from ...schema.sparse import Sparse

_SHOWN_ITEMS = 8
_SHOWN_CHARACTERS = 80


def printable(text: object) -> str:
    """Control, direction and other invisible characters become escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(text: object, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def complain(problem: object) -> None:
    say(f"feedline: {problem}", sys.stderr)


def say_table(rows: Sequence[tuple[str, object]]) -> None:
    width = max((len(printable(label)) for label, _ in rows), default=0)
    for label, value in rows:
        say(f"{printable(label):{width}}  {value}")


def say_json(document: object) -> None:
    print(json.dumps(document, default=str))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def size_in_words(size: int) -> str:
    power = min((len(str(size)) - 1) // 3, 4)
    return f"{size / 1000**power:.1f} {' kMGT'[power]}B" if power else counted(size, "byte")


def as_json(cell: Any) -> Any:
    """All of a cell. Bytes are base64, as in a schema, and floats that JSON lacks are text."""
    if isinstance(cell, Sparse):
        parts = {"shape": cell.shape, "indptr": cell.indptr, "indices": cell.indices}
        return {name: as_json(part) for name, part in (parts | {"data": cell.data}).items()}
    if isinstance(cell, np.ndarray | np.generic):
        return as_json(cell.tolist())
    if isinstance(cell, Ragged | list | tuple):
        return list(map(as_json, cell))
    if isinstance(cell, bytes):
        return {"base64": base64.b64encode(cell).decode()}
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell


def brief(cell: Any) -> str:
    """The start of a cell, on one line."""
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
