"""A digest of everything that a plan's rows depend on, as far as that can be seen.

Unlike a saved state's fingerprint, it may change between releases: that only refills a cache.
"""

from __future__ import annotations

import dis
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property, partial
from pathlib import PurePath
from types import CodeType, FunctionType, GeneratorType, MethodType
from typing import Any

import numpy as np

from ...schema.ragged import Ragged
from ...schema.sparse import Sparse
from ..execution.task import Workers
from ..formats.base import File
from ..operators.sources.iterables import Passes

_PACKAGE = __name__.partition(".")[0]
_ATOMS = (type(None), int, float, str, bytes, range, Enum, PurePath, np.generic, np.dtype)
_HASHED_ITEMS = 1 << 20


def digest(*values: object) -> str:
    return _Digests().of(values).hex()[:32]


class _Digests:
    def __init__(self) -> None:
        # Keeping each value alive keeps its id from being used again.
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any) -> bytes:
        if isinstance(value, _ATOMS):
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
    if type(value) in (tuple, list) or (isinstance(value, tuple) and _is_ours(type(value))):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (set, frozenset):
        return sorted(map(digest, value))
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, partial):
        given = dict(enumerate(value.args)) | value.keywords
        return [value.func, given if _is_ours(value.func) else _constants(given, [])]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, GeneratorType):
        variables = value.gi_frame.f_locals if value.gi_frame else {}
        return [value.__qualname__, value.gi_code, _constants(variables, [])]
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


def _function_parts(function: FunctionType) -> list[Any]:
    code = function.__code__
    enclosed = dict(_enclosed(function))
    if _is_ours(function):
        return [function.__qualname__, enclosed]
    names = {name for inner in _nested(code) for name in inner.co_names}
    shared = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    defaults = dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
    bound = _constants(shared | enclosed | defaults, [code])
    return [function.__qualname__, code, bound, getattr(function, "__wrapped__", None)]


def _object_parts(value: Any) -> list[Any]:
    """A user's object, found without running any of its code. A built-in function has a name."""
    if isinstance(value, type | np.ufunc | type(len)):
        return [value.__name__]
    own = [vars(kind) for kind in type(value).__mro__ if kind.__module__ != "builtins"]
    methods = [m for space in own for m in space.values() if isinstance(m, FunctionType)]
    later = [method.__code__ for method in methods if method.__name__ != "__init__"]
    attributes: Any = object.__getstate__(value) if hasattr(type(value), "__weakref__") else None
    if isinstance(attributes, tuple):
        attributes = (attributes[0] or {}) | attributes[1]
    return [methods, _constants(attributes or {}, later)]


def _constants(variables: Mapping[Any, Any], codes: Iterable[CodeType]) -> list[tuple[str, Any]]:
    """The variables that are settings. Lists, dicts and what the code assigns may be tallies."""
    assigned = {
        instruction.argval
        for code in codes
        for inner in _nested(code)
        for instruction in dis.get_instructions(inner)
        if instruction.opname in ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL")
    }
    kept = {str(k): v for k, v in variables.items() if k not in assigned and _is_constant(v)}
    return [(name, kept[name]) for name in sorted(kept)]


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return isinstance(value, (*_ATOMS, np.ndarray, Ragged, Sparse))


def _enclosed(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            continue  # The variable has no value yet.


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _is_ours(kind: Any) -> bool:
    return str(getattr(kind, "__module__", "")).partition(".")[0] == _PACKAGE
