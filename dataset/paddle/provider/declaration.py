"""The `@provider` decorator and its options."""

from __future__ import annotations

import enum
import functools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ... import arguments
from ..arguments import as_count
from .samples import checked_types
from .slots import InputType

Generate = Callable[[Any, str], Iterable[Any]]

_SWITCHES = {
    **dict.fromkeys(["1", "t", "true", "on"], True),
    **dict.fromkeys(["0", "f", "false", "off"], False),
}


class CacheType(enum.IntEnum):
    """Whether later passes run the generator again, or replay the first complete pass."""

    NO_CACHE = 0
    CACHE_PASS_IN_MEM = 1


@dataclass(frozen=True)
class Options:
    """The options that hold for one `DataProvider`, checked. Sizes that are negative are unset."""

    input_types: Any
    should_shuffle: bool | None
    pool_size: int
    min_pool_size: int
    can_over_batch_size: bool
    calc_batch_size: Callable[[list[Any]], int] | None
    cache: CacheType
    check: bool
    check_fail_continue: bool

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Options:
        if given["input_types"] is not None:
            checked_types(given["input_types"])
        if given["calc_batch_size"] is not None:
            arguments.function("calc_batch_size", given["calc_batch_size"])
        if given["cache"] not in list(CacheType):
            raise ValueError(f"Argument cache with value {given['cache']!r} is not a CacheType.")
        return cls(
            given["input_types"],
            _switch(given["should_shuffle"]),
            as_count(given["pool_size"], "pool_size", least=-1),
            as_count(given["min_pool_size"], "min_pool_size", least=-1),
            bool(given["can_over_batch_size"]),
            given["calc_batch_size"],
            CacheType(given["cache"]),
            bool(given["check"]),
            bool(given["check_fail_continue"]),
        )


class Provider:
    """A generator with its options, made by `@provider`. Calling it calls the generator."""

    def __init__(
        self, generate: Generate, options: Options, init_hook: Callable[..., object] | None
    ) -> None:
        functools.update_wrapper(self, generate)
        self._generate, self._options, self._init_hook = generate, options, init_hook

    def __call__(self, settings: Any, filename: str) -> Iterable[Any]:
        return self._generate(settings, filename)


def provider(
    input_types: Sequence[InputType] | Mapping[str, InputType] | None = None,
    should_shuffle: bool | str | None = None,
    pool_size: int = -1,
    min_pool_size: int = -1,
    can_over_batch_size: bool = True,
    calc_batch_size: Callable[[list[Any]], int] | None = None,
    cache: int = CacheType.NO_CACHE,
    check: bool = False,
    check_fail_continue: bool = False,
    init_hook: Callable[..., object] | None = None,
) -> Callable[[Generate], Provider]:
    """Declare a generator `(settings, filename)`, which `DataProvider` runs once for each file.

    A sample is a list with one value for each of `input_types`, a dict if those are a dict, or a
    lone slot's bare value. It weighs `calc_batch_size(values)`, or 1, and all sizes sum weights.
    A thread fills a pool up to `pool_size`. A batch is drawn once the pool has `min_pool_size`, at
    random if `should_shuffle` (by default, only in training). It may pass the size that was asked
    for only if `can_over_batch_size`, or if one sample does so alone.

    With `check`, a bad sample is logged and raises `AssertionError`, or is dropped if
    `check_fail_continue`. `init_hook(settings, file_list=, is_train=, input_order=, **args)` runs
    once, and may set any attribute of `settings`, these options among them.
    """
    options = Options.checked(locals())
    if init_hook is not None:
        arguments.function("init_hook", init_hook)

    def declare(generate: Generate) -> Provider:
        if not callable(generate):
            raise TypeError(f"@provider decorates a generator function, not {generate!r}.")
        return Provider(generate, options, init_hook)

    return declare


def _switch(value: object) -> bool | None:
    if value is None:
        return None
    if (switch := _SWITCHES.get(str(value).lower())) is None:
        warnings.warn(
            f"Argument should_shuffle with value {value!r} is not one of {', '.join(_SWITCHES)}; "
            "samples will be shuffled only in training.",
            stacklevel=4,
        )
    return switch
