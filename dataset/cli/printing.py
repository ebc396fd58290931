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
from ...schema.showing import printable
from ...schema.sparse import Sparse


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
    if isinstance(cell, np.ndarray | np.generic) and cell.dtype == "datetime64[ns]":
        # For this unit, `tolist` gives bare integers.
        return np.char.replace(np.datetime_as_string(np.asarray(cell)), "T", " ").tolist()
    if isinstance(cell, dict):
        return {key if isinstance(key, str) else str(key): as_json(v) for key, v in cell.items()}
    if isinstance(cell, np.ndarray | np.generic):
        return as_json(cell.tolist())
    if isinstance(cell, Ragged | list | tuple):
        return list(map(as_json, cell))
    if isinstance(cell, bytes):
        return {"base64": base64.b64encode(cell).decode()}
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
