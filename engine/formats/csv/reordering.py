"""Records of a file whose header has the first file's names in another order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...files import Frames

if TYPE_CHECKING:
    from .format import CsvFormat


def reordered(frames: Frames, names: Sequence[str], csv: CsvFormat) -> Frames:
    """The records with the fields in the order of `csv.fields`, where they now have `names`.

    Each keeps its place and length. One with too few or too many fields is left to fail later.
    """
    order = [names.index(name) for name in csv.fields or ()]
    delimiter, field = csv.delimiter.encode(), _field_pattern(csv)
    data = frames.data.copy()
    view = data.data
    for start, length in zip(frames.starts.tolist(), frames.lengths.tolist(), strict=True):
        fields = field.findall(view[start : start + length].tobytes() + delimiter)
        if len(fields) == len(order):
            view[start : start + length] = delimiter.join([fields[place] for place in order])
    return frames._replace(data=data)


def _field_pattern(csv: CsvFormat) -> re.Pattern[bytes]:
    """It matches a field and the delimiter after it."""
    delimiter, quote = (re.escape(mark.encode()) for mark in (csv.delimiter, csv.quote or ""))
    quoted = rb"%b(?:%b[^%b]*%b)*" % (b" *" * csv.is_padded, quote, quote, quote) if quote else b""
    return re.compile(rb"((?>%b)[^%b]*+)%b" % (quoted, delimiter, delimiter))
