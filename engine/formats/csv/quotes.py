"""Notices rows that a stray quote has merged, as in tab-separated files that quote nothing."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...files import Frames
from ...kernels import lines
from ..text.lines import first_record, only

if TYPE_CHECKING:
    from .format import CsvFormat

# A quoted field may well hold a line break and a few commas, but hardly ever a tab as well.
_SUSPECT_DELIMITERS = 4


def noticing_stray_quotes(found: Iterator[Frames], csv: CsvFormat, name: str) -> Iterator[Frames]:
    """It is no error, since the quotes may be meant."""
    for frames in found:
        line = _merged_line(frames, csv)
        if line is not None:
            warnings.warn(
                f"A quote in line {line} of {name!r} joins lines that each look like a "
                "whole row. If quotes are plain text in this file, pass quote_char=None.",
                stacklevel=2,
            )
        yield frames
        if line is not None:
            yield from found


def _merged_line(frames: Frames, csv: CsvFormat) -> int | None:
    """The first record of several lines, each of which has the delimiters of a whole row."""
    assert frames.lines is not None
    marks, delimiter = len(csv.fields or ()) - 1, csv.delimiter.encode()
    if marks < 1 or not csv.quote or not len(frames.starts):
        return None
    rows = np.flatnonzero(np.append(np.diff(frames.lines) > 1, True))
    starts, lengths = frames.starts[rows], frames.lengths[rows]
    # With no quote character, the delimiters inside quotes count too.
    hidden = lines.count_fields(frames.data, starts, lengths, delimiter[0], -1) - 1 - marks
    least = 1 if delimiter == b"\t" else _SUSPECT_DELIMITERS
    for row in rows[(hidden >= least) & (hidden % marks == 0)].tolist():
        parts = list(filter(None, first_record(only(frames, slice(row, None))).splitlines()))
        if len(parts) > 1 and all(part.count(delimiter) == marks for part in parts):
            return int(frames.lines[row])
    return None
