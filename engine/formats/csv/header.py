"""The names in a CSV header, and how they match those that the user gave."""

from __future__ import annotations

import csv
import re
import warnings
from collections.abc import Collection
from typing import Any

from ....schema.errors import SchemaError

TITLE_HINT = "if the header is further down, pass the number of lines above it as skip_rows"

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?")


def names_in(record: str, delimiter: str, quote: str | None, place: str) -> tuple[str, ...]:
    quoting: Any = csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    try:
        (names,) = csv.reader([record], delimiter=delimiter, quotechar=quote, quoting=quoting)
    except csv.Error as error:
        raise SchemaError(f"{place} is not a header: {error}") from None
    # pandas writes its index with no name, and some programs end each line with a delimiter.
    # Any other gap is the mark of a title. These names are the ones that pandas gives.
    if not names[0] and any(names):
        names[0] = "Unnamed: 0"
    elif len(names) > 2 and not names[-1] and all(names[:-1]):
        names[-1] = f"Unnamed: {len(names) - 1}"
    if not all(names) or len(set(names)) < len(names):
        raise SchemaError(
            f"{place}: the header {names} has an empty or repeated name; {TITLE_HINT}, "
            "or skip it too and pass column_names"
        )
    return tuple(names)


def respelled(names: tuple[str, ...], wanted: Collection[str]) -> tuple[str, ...]:
    """The names, spelled as wanted where just one differs from that in case or spaces alone."""
    fields, bare = list(names), list(map(_bare, names))
    missing = set(wanted).difference(names)
    for name in missing:
        places = [n for n, found in enumerate(bare) if found == _bare(name)]
        has_rival = any(_bare(other) == _bare(name) for other in wanted if other != name)
        if len(places) == 1 and not has_rival:
            fields[places[0]] = name
    return tuple(fields)


def _bare(name: str) -> str:
    return name.strip().casefold()


def warn_of_data(names: tuple[str, ...], place: str) -> None:
    """It is no error, since years may be names, and pandas numbers its columns from 0."""
    if _NUMBER.fullmatch(names[0]) and names != tuple(map(str, range(len(names)))):
        warnings.warn(
            f"With {list(names[:5])}, {place} looks like a row, but is not read as one. If the "
            "file has no header, pass column_names.",
            stacklevel=2,
        )
