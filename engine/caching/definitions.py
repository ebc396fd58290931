"""The parts of functions, classes and modules. A library's go by name, and the user's by value."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import partialmethod, reduce
from types import CodeType, FunctionType, GeneratorType, ModuleType
from typing import Any

from .modules import edition, imported_sources, is_library, nested

# In `__flags__`: a class that was made at run time, and one that cannot be changed.
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class Variables(dict[str, Any]):
    """Values with the names under which the user knows them."""


def function_parts(function: FunctionType) -> list[Any]:
    if home := _library_of(function):
        return [function.__qualname__, home]
    code = function.__code__
    defaults = function.__defaults__, function.__kwdefaults__
    own = Variables(_enclosed(function)), Variables(vars(function))
    return [function.__qualname__, defaults, *own, *_with_globals(code, function.__globals__)]


def generator_parts(generator: GeneratorType[Any, Any, Any]) -> list[Any]:
    if (frame := generator.gi_frame) is None:
        return []
    return [Variables(frame.f_locals), *_with_globals(frame.f_code, frame.f_globals)]


def code_parts(code: CodeType) -> list[Any]:
    """All but its place in a file."""
    signature = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    return [code.co_code, code.co_exceptiontable, code.co_names, code.co_consts, signature]


def class_parts(kind: type) -> list[Any]:
    space = _globals_of(kind.__module__)
    is_built_in = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE
    # `make_dataclass`, `ABCMeta` and `exec` give a class their own module.
    is_stray = "<" in kind.__qualname__ or kind.__module__ in ("types", "abc", "builtins")
    if is_built_in or (is_library(space) and not is_stray):
        return [kind.__qualname__, edition(space)]
    members = {name: value for name, value in vars(kind).items() if _is_member(name, value)}
    return [kind.__qualname__, edition(space), kind.__bases__, Variables(members)]


def module_parts(module: ModuleType) -> list[Any]:
    if is_library(vars(module)):
        return edition(vars(module))
    statement = compile(f"import {module.__name__}", "", "exec")
    return [edition(vars(module)), sorted(imported_sources(statement, None).items())]


def _with_globals(code: CodeType, space: Mapping[str, Any]) -> list[Any]:
    if is_library(space):
        return [code, edition(space)]
    names = sorted({name for inner in nested(code) for name in inner.co_names})
    imports = sorted(imported_sources(code, space.get("__package__")).items())
    return [code, edition(space), imports, Variables(_mentioned(names, space, set()))]


def _mentioned(
    names: list[str], space: Mapping[str, Any], seen: set[ModuleType]
) -> Iterator[tuple[str, Any]]:
    """The globals with these names, also in the user's modules among them, as in `config.size`."""
    for name in names:
        if name in space:
            yield name, (value := space[name])
            if isinstance(value, ModuleType) and value not in seen and not is_library(vars(value)):
                seen.add(value)
                inside = _mentioned(names, vars(value), seen)
                yield from ((f"{name}.{inner}", found) for inner, found in inside)


def _library_of(function: FunctionType) -> list[Any]:
    """The edition of the library that has this very function under its name, if one does."""
    space, (first, *rest) = _globals_of(function.__module__), function.__qualname__.split(".")
    found = reduce(lambda at, name: inspect.getattr_static(at, name, None), rest, space.get(first))
    return edition(space) if found is function and is_library(space) else []


def _globals_of(module: str) -> Mapping[str, Any]:
    return getattr(sys.modules.get(module), "__dict__", {})


def _is_member(name: str, value: object) -> bool:
    """Python and libraries keep their books in dunder values, some of which hold addresses."""
    if name.startswith("__") and name.endswith("__"):
        return callable(value) or isinstance(value, classmethod | partialmethod)
    return name != "_abc_impl"


def _enclosed(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            continue  # The variable has no value yet.
