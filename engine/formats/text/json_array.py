"""The records of a JSON file: its lines or, if it is one array of objects, that array's items."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ....schema.types import Array
from ...kernels.jsonl import split_array
from .lines import Split

_SPACES = re.compile(rb"[ \t\r\n]*")
_OPENING = re.compile(rb"[ \t\r\n]*(\[[ \t\r\n]*)?")
_NO_RECORDS = np.empty((3, 0), np.int64)
_END_OF_ARRAY = ord("]")


class JsonSplitter:
    """A `LineFormat.split` for one reading of one file, whose first bytes say which kind it is.

    In an array, the data that is left over starts with the comma or bracket after the last item.
    """

    def __init__(self, split_lines: Callable[[Array, bool, int, int], Split]) -> None:
        self._split_lines = split_lines
        self._is_array: bool | None = None

    def __call__(self, data: Array, last: bool, line: int, ending: int) -> Split:
        start = 0
        if self._is_array is None:
            opening = _OPENING.match(data.data)
            assert opening is not None
            following = data[opening.end() :][:1].tobytes()
            if not following and not last:
                return _NO_RECORDS, 0, line, None
            # A title such as "[export]", or a line that holds a list of numbers, is not one.
            self._is_array = bool(opening[1]) and following in (b"{", b"]")
            start = opening.start(1) if self._is_array else 0
        if not self._is_array:
            return self._split_lines(data, last, line, ending)
        found, used, line = split_array(data[start:], line + _line_feeds(data[:start]))
        found[0] += start
        return found, start + used, line, _problem(data[start + used :], last)


def _problem(rest: Array, last: bool) -> str | None:
    if rest[0] != _END_OF_ARRAY:
        return "the file ends before its JSON array is closed" if last else None
    if _SPACES.fullmatch(rest[1:].data):
        return None
    return "text follows the JSON array; a file holds one array, or else an object on each line"


def _line_feeds(data: Array) -> int:
    return int(np.count_nonzero(data == ord("\n")))
