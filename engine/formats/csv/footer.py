"""The last records of a CSV file, which in a saved spreadsheet are often a total or notes."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from ....schema.errors import PipelineError, SchemaError
from ...files import Frames
from ..text.lines import first_line, first_record, only

FOOTER_HINT = "skip_footer leaves out a total or notes at the end"

# Frozen, since a file that is read today must not be refused tomorrow.
_TOTAL = rb'[ "%b]*(?:(?:grand )?totals?|sum)[ :"]*%b[^a-z]*'


def without_last(found: Iterator[Frames], count: int) -> Iterator[Frames]:
    held: deque[Frames] = deque()
    spare = -count
    for frames in found:
        held.append(frames)
        spare += len(frames.starts)
        while spare > 0:
            first = held.popleft()
            if spare < len(first.starts):
                held.appendleft(only(first, slice(spare, None)))
                first = only(first, slice(spare))
            spare -= len(first.starts)
            yield first


def refusing_total(found: Iterator[Frames], delimiter: str) -> Iterator[Frames]:
    """Raises in place of a last record that is labelled as a total, and has no other words."""
    total = re.compile(_TOTAL % ((re.escape(delimiter.encode()),) * 2), re.I)
    held: list[Frames] = []
    try:
        for frames in found:
            if len(frames.starts):
                yield from held
                last = only(frames, slice(-1, None))
                held = [last] if total.fullmatch(first_record(last)) else []
                yield only(frames, slice(-1)) if held else frames
    except PipelineError:
        yield from held
        raise
    if held:
        raise SchemaError(
            f"line {first_line(held[0])}: the last row looks like a total; pass skip_footer=1 to "
            "leave it out, or 0 to keep it"
        )
