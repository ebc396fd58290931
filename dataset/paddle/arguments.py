"""What a reader is, and the checks of arguments that Paddle spells more loosely than MindSpore."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from .. import arguments

Reader: TypeAlias = Callable[[], Iterable[Any]]
Decorated: TypeAlias = Callable[[], Iterator[Any]]


def check_reader(value: object, argument: str = "reader") -> None:
    if not callable(value):
        hint = " Pass the function itself, without calling it." * isinstance(value, Iterator)
        raise TypeError(
            f"Argument {argument} must be a reader, a function that returns an iterable, "
            f"not {type(value).__name__}.{hint}"
        )


def check_readers(values: Iterable[object]) -> None:
    for position, value in enumerate(values):
        check_reader(value, f"readers[{position}]")


def as_count(value: Any, argument: str, *, least: int = -sys.maxsize) -> int:
    """A whole number, in any of the spellings that Paddle's scripts use, such as `1e5` or True."""
    if issubclass(type(value), numbers.Real) and value % 1 == 0:
        value = min(int(value), sys.maxsize)
    return arguments.integer(argument, value, least, sys.maxsize)


def as_bound(value: Any, argument: str) -> int:
    """A buffer's size, where 0 or less stands for no bound."""
    count = as_count(value, argument)
    return count if count > 0 else sys.maxsize
