"""Tables of mistakes. A line `code  !  words` is a mistake and words of the advice that it gets.
Each indented `code  ->  value` below it follows that advice. A dataset's value is its rows.
"""

import re
import warnings
from itertools import islice

import pytest

import feedline.dataset as ds
from tests.rows import values

_MOST_ROWS = 8
_COMPLAINTS = (ds.PipelineError, TypeError, ValueError, UserWarning)


def each_case(table):
    cases = re.split(r"\n+(?=\S)", table.strip())
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.split("  !  ")[0])


def check_advice(case, names):
    """`names()` gives the variables, anew for each line. Warnings count as errors."""
    first, *remedies = case.splitlines()
    mistake, advice = first.split("  !  ")
    assert remedies
    with warnings.catch_warnings(action="error"):
        with pytest.raises(_COMPLAINTS, match=re.escape(advice)):
            _value(mistake, names())
        for remedy in remedies:
            code, expected = remedy.split("  ->  ")
            assert _value(code, names()) == _value(expected, names()), remedy


def _value(code, names):
    result = eval(code.strip(), names)
    return values(islice(result(), _MOST_ROWS)) if isinstance(result, ds.Dataset) else result
