"""The forms of cursors, against which a state is checked when it is loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

Check: TypeAlias = Callable[[Any], bool]
# The check for each of a cursor's keys. One that is absent is checked as None.
CursorForm: TypeAlias = Mapping[str, Check]


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63


def is_text(value: object) -> bool:
    return isinstance(value, str)


def is_cursor(value: object) -> bool:
    """The check for a cursor whose operator is not known yet."""
    return isinstance(value, Mapping) and (not value or is_count(value.get("at")))


def below(limit: int) -> Check:
    return lambda value: is_count(value) and value < limit


def optional(check: Check) -> Check:
    return lambda value: value is None or check(value)


def list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list | tuple) and all(map(check, value))


def each(checks: Sequence[Check]) -> Check:
    """A list with one item for each check."""
    return lambda value: (
        isinstance(value, list | tuple)
        and len(value) == len(checks)
        and all(check(item) for check, item in zip(checks, value, strict=True))
    )


def of_form(form: CursorForm) -> Check:
    return lambda value: (
        isinstance(value, Mapping)
        and value.keys() <= form.keys()
        and all(check(value.get(key)) for key, check in form.items())
    )
