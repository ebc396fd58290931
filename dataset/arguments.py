"""Checks of arguments. Each raises at the call, names the argument, and returns the clean value."""

from __future__ import annotations

import functools
import math
import os
import reprlib
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, ParamSpec, TypeVar

from ..engine.runtime.task import Workers
from ..schema.schema import Schema, schema_of

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Products of two counts must stay far from the end of int64.
MOST_ROWS = 2**60
MOST_WORKERS = 1024


def wrong_type(name: str, value: object, expected: str) -> TypeError:
    found = type(value).__name__
    return TypeError(f"{_naming(name, value)} is not of type {expected}, but {found}.")


def wrong_value(name: str, value: object, problem: str) -> ValueError:
    return ValueError(f"{_naming(name, value)} {problem}.")


def integer(name: str, value: object, lowest: int = 0, highest: int = MOST_ROWS) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise wrong_type(name, value, "int")
    if not lowest <= int(value) <= highest:
        limit = f"below {lowest}" if int(value) < lowest else f"above {highest}"
        raise wrong_value(name, value, f"is {limit}")
    return int(value)


def optional_integer(
    name: str, value: object, lowest: int = 0, highest: int = MOST_ROWS
) -> int | None:
    return None if value is None else integer(name, value, lowest, highest)


def count_or_all(name: str, value: object) -> int | None:
    """A positive number, or None for the spellings of "no limit": None and -1."""
    count = optional_integer(name, value, -1)
    if count == 0:
        raise wrong_value(name, value, "is neither positive nor -1")
    return None if count == -1 else count


def number(name: str, value: object, lowest: float = -math.inf, highest: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise wrong_type(name, value, "float")
    if not (math.isfinite(value) and lowest <= float(value) <= highest):
        raise wrong_value(name, value, f"is not a finite number in [{lowest}, {highest}]")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(name, value, "bool")
    return value


def optional_flag(name: str, value: object) -> bool | None:
    return None if value is None else flag(name, value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, "str")
    if value not in choices:
        raise wrong_value(name, value, f"is not one of {list(choices)}")
    return value


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{_naming(name, value)} is not callable.")
    checked: Callable[..., Any] = value
    return checked


def sequence(name: str, value: object) -> list[Any]:
    """The items of a non-empty list or tuple."""
    if not isinstance(value, list | tuple):
        raise wrong_type(name, value, "list or tuple")
    if not value:
        raise wrong_value(name, value, "is empty")
    return list(value)


def column_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, value, "str")
    if not value or value.startswith("\0"):
        raise wrong_value(name, value, "cannot name a column")
    return value


def columns(name: str, value: object) -> tuple[str, ...]:
    """One column's name, or a list of different ones."""
    if not isinstance(value, str | list | tuple):
        raise wrong_type(name, value, "str or list")
    listed = [value] if isinstance(value, str) else sequence(name, value)
    names = tuple(column_name(name, item) for item in listed)
    if len(set(names)) < len(names):
        repeated = next(item for item in names if names.count(item) > 1)
        raise wrong_value(name, value, f"repeats the column {repeated!r}")
    return names


def optional_columns(name: str, value: object) -> tuple[str, ...] | None:
    return None if value is None else columns(name, value)


def schema(name: str, value: object) -> Schema:
    """A private copy of a `Schema`, or the one in a JSON file."""
    if isinstance(value, str | os.PathLike):
        return Schema(value)
    if not isinstance(value, Schema):
        raise wrong_type(name, value, "Schema or path")
    if not len(value):
        raise wrong_value(name, value, "has no columns")
    copy = schema_of(value)
    copy.num_rows, copy.dataset_type = value.num_rows, value.dataset_type
    return copy


def workers(
    num_parallel_workers: object,
    python_multiprocessing: object = False,
    seed_global_rng: object = False,
) -> Workers:
    return Workers(
        optional_integer("num_parallel_workers", num_parallel_workers, 1, MOST_WORKERS),
        flag("python_multiprocessing", python_multiprocessing),
        flag("seed_global_rng", seed_global_rng),
    )


def dataset_cache(cache: object) -> None:
    """Check MindSpore's `cache=`, which takes our `DatasetCache` or its own."""
    if cache is not None and type(cache).__name__ != "DatasetCache":
        raise wrong_value("cache", cache, "is no DatasetCache; call cache() on the dataset instead")


def older_positions(
    first: int, names: tuple[str, ...], is_older: Callable[[tuple[Any, ...]], bool]
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Give `names` to the positional arguments from `first` on, when `is_older` says so of them."""

    def decorate(method: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @functools.wraps(method)
        def accepting(*args: Any, **keywords: Any) -> Result:
            rest = args[first:]
            if 0 < len(rest) <= len(names) and is_older(rest):
                return method(*args[:first], **dict(zip(names, rest, strict=False)), **keywords)
            return method(*args, **keywords)

        return accepting

    return decorate


def _naming(name: str, value: object) -> str:
    is_plain = isinstance(value, str) and value.isalnum() and len(value) < 80
    return f"Argument {name} with value {value if is_plain else reprlib.repr(value)}"


def storage_options(options: object) -> dict[str, Any] | None:
    if options is None:
        return None
    if not isinstance(options, Mapping):
        # The usual message shows the value, which may be a secret.
        found = type(options).__name__
        raise TypeError(f"Argument storage_options is not of type dict, but {found}.")
    return dict(options)
