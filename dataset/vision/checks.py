"""Checks of the kinds of argument that image transforms share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from ...engine.vision.boxes import Range
from ...engine.vision.codecs import MAX_PIXELS
from ...schema.types import Array
from .. import arguments

Option = TypeVar("Option", bound=Enum)

_MOST_ATTEMPTS = 1000


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def listed(value: Any) -> list[Any]:
    return list(value) if is_sequence(value) else [value]


def member(name: str, value: object, options: type[Option]) -> Option:
    """An option of ours, or MindSpore's own of the same name."""
    if isinstance(value, Enum) and type(value).__name__ == options.__name__:
        value = options.__members__.get(value.name, value)
    if not isinstance(value, options):
        raise arguments.wrong_type(name, value, options.__name__)
    return value


def numbers(
    name: str, values: Any, lowest: float = -math.inf, highest: float = math.inf
) -> list[float]:
    if not is_sequence(values):
        raise arguments.wrong_type(name, values, "list or tuple")
    return [arguments.number(name, value, lowest, highest) for value in values]


def limits(name: str, value: object, lowest: float = 0, highest: float = math.inf) -> Range:
    ends = numbers(name, value, lowest, highest)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise arguments.wrong_value(name, value, "is not a (min, max) pair")
    return ends[0], ends[1]


def whole_limits(name: str, value: object, lowest: int, highest: int) -> tuple[int, int]:
    limits(name, value, lowest, highest)
    least, most = _integers(name, value, (2,), lowest, highest)
    return least, most


def either_way(name: str, value: object) -> Range:
    """A (min, max) pair, from that or from how far one may go from zero."""
    if is_sequence(value):
        return limits(name, value, -math.inf)
    reach = arguments.number(name, value, 0)
    return -reach, reach


def pair(
    name: str, value: object, lowest: float = -math.inf, highest: float = math.inf
) -> list[float]:
    both = numbers(name, value, lowest, highest)
    if len(both) != 2:
        raise arguments.wrong_value(name, value, "is not an (x, y) pair")
    return both


def box_ranges(scale: object, ratio: object) -> tuple[Range, Range]:
    shares, ratios = limits("scale", scale), limits("ratio", ratio)
    if shares[1] == 0:
        raise arguments.wrong_value("scale", scale, "allows only empty boxes")
    if ratios[0] == 0:
        raise arguments.wrong_value("ratio", ratio, "is not positive")
    return shares, ratios


def attempts(value: object) -> int:
    return arguments.integer("max_attempts", value, 1, _MOST_ATTEMPTS)


def size(value: object, name: str = "size", highest: int = MAX_PIXELS) -> Array:
    """A (height, width) pair, from that or from one number for both."""
    return np.resize(_integers(name, value, (2,), 1, highest), 2)


def padding(value: object) -> tuple[Array, Array]:
    """The (top, left) and the (bottom, right) widths."""
    left, top, right, bottom = np.resize(_integers("padding", value, (2, 4), 0, MAX_PIXELS), 4)
    return np.array([top, left]), np.array([bottom, right])


def colour(name: str, value: object) -> list[int]:
    """One level for all channels, or one each for red, green and blue."""
    return _integers(name, value, (3,), 0, 255)


def _integers(name: str, value: Any, counts: Sequence[int], lowest: int, highest: int) -> list[int]:
    if is_sequence(value) and len(value) not in counts:
        expected = " or ".join(map(str, counts))
        raise arguments.wrong_type(name, value, f"int or sequence of {expected} ints")
    return [arguments.integer(name, item, lowest, highest) for item in listed(value)]
