"""A cursor that wraps another, so that an operator can go on in a pipeline that has changed.

`{"at": n, "from": cursor}` goes on from `cursor`, but counts its rows from `n`. With `"parts"`, it
reads those in turn, the first from `cursor`. A part may have:

- `"files"`: the runs of the source's files that it reads, as `[first, stop]`.
- `"key"`: what its draws depend on, if those files were added.
- `"delivered"`: the ids of rows that came out before the change, and are passed over.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...schema.types import Array
from ..blocks import row_ids
from ..runtime.context import PassContext
from .cursors import each, is_count, list_of, of_form, optional

is_part = of_form(
    {
        "files": optional(list_of(each([is_count, is_count]))),
        "key": optional(is_count),
        "delivered": optional(row_ids.is_encoded),
    }
)


def renumbered(cursor: dict[str, Any], at: int) -> dict[str, Any]:
    """A cursor for the same place in the stream, which says that `at` rows have come out."""
    if cursor.get("at", 0) == at:
        return cursor
    return {**cursor, "at": at} if "from" in cursor else {"at": at, "from": cursor}


def context_of(part: Mapping[str, Any], context: PassContext) -> PassContext:
    if "key" not in part:
        return context
    # Lanes come to added files in different passes, and must still deal them out alike.
    return context._replace(path=(*(() if context.lane else context.path), 0, 0, part["key"]))


def files_of(part: Mapping[str, Any]) -> list[int]:
    return [number for first, stop in part["files"] for number in range(first, stop)]


def as_runs(numbers: Sequence[int]) -> list[list[int]]:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs]


def delivered_in(part: Mapping[str, Any]) -> Array:
    """The ordinals that the part passes over."""
    return row_ids.decode(part["delivered"])[:, 1] if "delivered" in part else np.empty(0, np.int64)


def with_delivered(part: Mapping[str, Any], ordinals: Array) -> dict[str, Any]:
    rest = {key: value for key, value in part.items() if key != "delivered"}
    return (
        rest | {"delivered": row_ids.encode(row_ids.ids_of(0, ordinals))} if len(ordinals) else rest
    )


def cursor_after(inner: dict[str, Any], parts: Sequence[Any], delivered: Array) -> dict[str, Any]:
    """The wrapping cursor, once the first of `parts` has come to `inner`."""
    left = [with_delivered(parts[0], delivered[delivered >= inner["at"]]), *parts[1:]]
    return {"from": inner} if left == [{}] else {"from": inner, "parts": left}
