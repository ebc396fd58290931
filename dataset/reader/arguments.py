"""What a reader is, and the checks of the decorators' arguments."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

Reader: TypeAlias = Callable[[], Iterable[Any]]
Decorated: TypeAlias = Callable[[], Iterator[Any]]


def check_reader(value: object, argument: str = "reader") -> None:
    if not callable(value):
        hint = " Pass the function itself, without calling it." * isinstance(value, Iterator)
        raise TypeError(
            f"Argument {argument} must be a reader, a function that returns an iterable, "
            f"not a {type(value).__name__}.{hint}"
        )


def check_readers(values: Iterable[object]) -> None:
    for position, value in enumerate(values):
        check_reader(value, f"readers[{position}]")


def as_count(value: Any, argument: str, *, least: int | None = None) -> int:
    """A whole number, in any of the spellings that Paddle's scripts use, such as `1e5` or True."""
    if not issubclass(type(value), numbers.Real) or value % 1 != 0:
        raise TypeError(f"Argument {argument} with value {value!r} is not a whole number.")
    count = int(value)
    if least is not None and count < least:
        raise ValueError(f"Argument {argument} with value {value!r} is below {least}.")
    return min(count, sys.maxsize)


def as_bound(value: Any, argument: str) -> int:
    """A buffer's size, where 0 or less stands for no bound."""
    count = as_count(value, argument)
    return count if count > 0 else sys.maxsize


def check_function(value: object, argument: str) -> None:
    if not callable(value):
        raise TypeError(f"Argument {argument} with value {value!r} is not callable.")
