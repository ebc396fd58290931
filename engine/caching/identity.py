"""A digest of everything that a plan's rows depend on, as far as pickling can show it.

It follows the recipes that objects give to pickle. The pickled bytes would not do, since they
depend on the order of sets and on which equal values are one object. Unlike a saved state's
fingerprint, it may change between releases: that only refills a cache.
"""

from __future__ import annotations

import hashlib
import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from types import BuiltinMethodType, CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ..operators.sources.iterables import Passes
from ..runtime.task import Workers
from ..storage import File
from ..storage.local import LocalFile
from . import definitions
from .definitions import Variables
from .modules import PACKAGE, is_library

# Values that their `repr` tells in full.
_ATOMS = frozenset({type(None), bool, int, float, complex, str})
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_HASHED_ITEMS = 1 << 20


class Identity(NamedTuple):
    """`unseen` describes the objects that could not be looked into."""

    digest: str
    unseen: list[str]


def identify(*values: object) -> Identity:
    digests = _Digests()
    return Identity(digests.of(values).hex()[:32], list(digests.unseen))


class _Digests:
    def __init__(self) -> None:
        self.unseen: dict[str, None] = {}
        # Keeping each value alive keeps its id from being used again.
        self._known: dict[int, tuple[object, bytes]] = {}

    def of(self, value: Any, variable: str = "") -> bytes:
        """`variable` is the nearest name under which the user's code holds the value."""
        kind = type(value)
        if kind in _ATOMS or (kind in (list, tuple) and _ATOMS.issuperset(map(type, value))):
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"a value that holds itself"
            state = hashlib.sha256(kind.__qualname__.encode())
            try:
                for content in self._contents(value, variable):
                    state.update(content)
            except Exception:  # Pickling runs any object's own code, which may raise anything.
                place = f" in {variable!r}" if variable else ""
                self.unseen[f"a {kind.__module__}.{kind.__qualname__}{place}"] = None
            self._known[id(value)] = value, state.digest()
        return self._known[id(value)][1]

    def _contents(self, value: Any, variable: str) -> Iterator[bytes]:
        kind = type(value)
        if kind is bytes or kind is bytearray:
            yield value
        elif kind is Variables:
            yield from (self.of(name) + self.of(item, name) for name, item in value.items())
        elif issubclass(kind, set | frozenset):
            yield from sorted(self.of(item, variable) for item in value)
            yield self.of((kind, getattr(value, "__dict__", None)), variable)
        elif issubclass(kind, np.ndarray):
            extras = None if kind is np.memmap else getattr(value, "__dict__", None)
            yield self.of((value.dtype, value.shape, extras), variable)
            for start in range(0, value.size, _HASHED_ITEMS):
                items = np.asarray(value).flat[start : start + _HASHED_ITEMS]
                yield (
                    self.of(items.tolist(), variable) if items.dtype.hasobject else items.tobytes()
                )
        else:
            yield from (self.of(part, variable) for part in _parts(value))


def _parts(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is tuple or kind is list:
        return list(value)
    if kind is dict:
        return [list(value), list(value.values())]
    if kind is FunctionType:
        return definitions.function_parts(value)
    if kind is CodeType:
        return definitions.code_parts(value)
    if kind is GeneratorType:
        return definitions.generator_parts(value)
    if issubclass(kind, type):
        return definitions.class_parts(value)
    if issubclass(kind, ModuleType):
        return definitions.module_parts(value)
    if kind is MethodType or kind is BuiltinMethodType:
        return _method_parts(value)
    if kind.__module__.partition(".")[0] == PACKAGE:
        return _own_parts(value)
    return _object_parts(value)


def _method_parts(method: Any) -> list[Any]:
    owner = method.__self__
    # `from random import choice` binds a library's global generator, which differs in every run.
    home = getattr(sys.modules.get(type(owner).__module__), "__dict__", {})
    is_global = home.get(method.__name__) is method and is_library(home)
    return [getattr(method, "__func__", method.__qualname__), None if is_global else owner]


def _own_parts(value: Any) -> list[Any]:
    """What one of our objects was made with, and not what it has learned since."""
    if isinstance(value, Workers):
        return [value.seeds_global_rng]
    if isinstance(value, File):
        return [
            value.path if isinstance(value, LocalFile) else value.name,
            value.size,
            value.version,
        ]
    if isinstance(value, Passes):
        return [value.source]
    if isinstance(value, tuple):
        return list(value)
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value) if field.compare]
    if isinstance(value, int | str | dict | list) or "__reduce__" in vars(type(value)):
        return _object_parts(value)
    names = sorted(getattr(value, "__slots__", None) or vars(value))
    cached = [name for name in names if isinstance(getattr(type(value), name, 0), cached_property)]
    return [(name, getattr(value, name)) for name in names if name not in cached]


def _object_parts(value: Any) -> list[Any]:
    kind: Any = type(value)
    if (
        kind in _LOCKS
        or kind.__module__ == "threading"
        or value is sys.stdout
        or value is sys.stderr
    ):
        return []  # These hold no data, and change from moment to moment.
    if kind in (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, io.FileIO):
        if not value.readable():
            return []
        return [LocalFile.at(os.fsdecode(value.name)), getattr(value, "encoding", None)]
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        # Its pickle holds an address.
        content = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
        return [str(value.dtype), tuple(value.shape), content]
    reducer = cloudpickle.Pickler.dispatch_table.get(kind)
    recipe = reducer(value) if reducer else kind.__reduce_ex__(value, 4)
    if isinstance(recipe, str):  # The name of a global, such as a function under `functools.cache`.
        return [kind, recipe, getattr(value, "__wrapped__", None)]
    make, arguments, state, *rest = (*recipe, None) if len(recipe) == 2 else recipe
    named = Variables(state) if type(state) is dict else state
    return [
        kind,
        make,
        arguments,
        named,
        *(list(r) if isinstance(r, Iterator) else r for r in rest),
    ]
