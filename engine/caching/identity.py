"""A digest of everything that a plan's rows depend on, as far as that can be seen.

Unlike a saved state's fingerprint, it may change between releases: that only refills a cache.
"""

from __future__ import annotations

import hashlib
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from types import BuiltinMethodType, CodeType, FunctionType, GeneratorType, MethodType
from typing import Any

import numpy as np

from ..files import File
from ..operators.sources.iterables import Passes
from ..runtime.task import Workers
from .variables import ATOMS, is_setting, names_in, settings_among

_PACKAGE = __name__.partition(".")[0]
_HASHED_ITEMS = 1 << 20
_CONSTRUCTORS = ("__init__", "__post_init__", "__setstate__")


def digest(*values: object) -> str:
    return _Digests().of(values).hex()[:32]


class _Digests:
    def __init__(self) -> None:
        # Keeping each value alive keeps its id from being used again.
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if isinstance(value, ATOMS):
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"a value that holds itself"
            state = hashlib.sha256(type(value).__qualname__.encode())
            if isinstance(value, np.ndarray):
                state.update(self.of((value.dtype, value.shape)))
                for start in range(0, value.size, _HASHED_ITEMS):
                    items = np.asarray(value).flat[start : start + _HASHED_ITEMS]
                    state.update(
                        self.of(items.tolist()) if items.dtype.hasobject else items.tobytes()
                    )
            else:
                for part in _parts(value):
                    state.update(self.of(part))
            self._known[id(value)] = value, state.digest()
        return self._known[id(value)][1]


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, Workers):
        return [value.seeds_global_rng]
    if isinstance(value, File):
        return [getattr(value, "path", value.name), value.size, value.version]
    if isinstance(value, tuple | list | deque | dict):
        items = list(value.items() if isinstance(value, dict) else value)
        is_plain = type(value).__module__ == "builtins" or _is_ours(type(value))
        return items if is_plain else [items, *_object_parts(value)]
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        return _partial_parts(value)
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, GeneratorType):
        variables = value.gi_frame.f_locals if value.gi_frame else {}
        return [value.__qualname__, value.gi_code, settings_among(variables, [value.gi_code])]
    if isinstance(value, type) or not _is_ours(type(value)):
        return _object_parts(value)
    return _own_parts(value)


def _own_parts(value: Any) -> list[Any]:
    """What one of our objects was made with, and not what it has learned since."""
    if isinstance(value, Passes):
        return [value.source]
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value) if field.compare]
    if "__reduce__" in vars(type(value)):
        return [value.__reduce__()[1]]
    names = sorted(getattr(value, "__slots__", None) or vars(value))
    cached = [name for name in names if isinstance(getattr(type(value), name, 0), cached_property)]
    return [(name, getattr(value, name)) for name in names if name not in cached]


def _partial_parts(function: partial[Any]) -> list[Any]:
    inner = function.func
    if _is_ours(inner):
        return [inner, function.args, function.keywords]
    codes = [inner.__code__] if isinstance(inner, FunctionType) else []
    names = dict(enumerate(name for code in codes for name in code.co_varnames[: code.co_argcount]))
    given = {names.get(at, str(at)): value for at, value in enumerate(function.args)}
    return [inner, settings_among(given | function.keywords, codes)]


def _function_parts(function: FunctionType) -> list[Any]:
    code, module = function.__code__, function.__globals__
    enclosed = dict(_enclosed(function))
    if _is_ours(function):
        return [function.__qualname__, enclosed]
    shared = {name: module[name] for name in names_in(code) & module.keys()}
    for name, value in shared.items():
        # Following imported functions would lead through whole libraries.
        if isinstance(value, FunctionType) and value.__globals__ is not module:
            shared[name] = value.__module__, value.__qualname__
    last_first = reversed(code.co_varnames[: code.co_argcount]), (function.__defaults__ or ())[::-1]
    defaults = dict(zip(*last_first, strict=False)) | (function.__kwdefaults__ or {})
    bound = settings_among(shared | enclosed | defaults, [code])
    return [function.__qualname__, code, bound, getattr(function, "__wrapped__", None)]


def _object_parts(value: Any) -> list[Any]:
    """A user's object, found without running any of its code. A built-in function has a name."""
    if isinstance(value, type | np.ufunc):
        return [value.__name__]
    if isinstance(value, BuiltinMethodType):
        return [value.__name__, value.__self__ if is_setting(value.__self__) else None]
    if type(value).__module__ in ("builtins", "operator"):
        # Such as `iter(rows)` or `itemgetter(1)`, which tell their contents only to pickle.
        with suppress(TypeError):
            return [part for part in value.__reduce__()[1:] if is_setting(part)]
    own = [vars(kind) for kind in type(value).__mro__ if kind.__module__ != "builtins"]
    methods = [m for space in own for m in space.values() if isinstance(m, FunctionType)]
    later = [method.__code__ for method in methods if method.__name__ not in _CONSTRUCTORS]
    attributes: Any = object.__getstate__(value)
    if isinstance(attributes, tuple):
        attributes = (attributes[0] or {}) | attributes[1]
    return [methods, settings_among(attributes or {}, later)]


def _enclosed(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            continue  # The variable has no value yet.


def _is_ours(kind: Any) -> bool:
    return str(getattr(kind, "__module__", "")).partition(".")[0] == _PACKAGE
