"""Whether a module is the user's own or a library's, and the source that it stands for."""

from __future__ import annotations

import dis
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType
from typing import Any

PACKAGE = __name__.partition(".")[0]


def is_library(space: Mapping[str, Any]) -> bool:
    """Whether these are the globals of an installed module. A script or notebook is the user's."""
    name, file = space.get("__name__"), space.get("__file__")
    if name in ("__main__", "__mp_main__") or name not in sys.modules:
        return False
    if not isinstance(file, str):
        return str(name).partition(".")[0] in sys.stdlib_module_names or "__path__" not in space
    return str(name).partition(".")[0] == PACKAGE or _is_installed(file)


def edition(space: Mapping[str, Any]) -> list[Any]:
    """What tells one edition of a module from another.

    A script has none, so that an edit to its training loop outdates no cache.
    """
    name = str(space.get("__name__"))
    if name in ("__main__", "__mp_main__") or name not in sys.modules:
        return []
    package = vars(sys.modules.get(name.partition(".")[0], sys))
    return [name, str(package.get("__version__")), _source(space.get("__file__"))]


def imported_sources(code: CodeType, package: str | None) -> dict[str, bytes]:
    """The source of the user's modules that `code` imports, also through others. None is run."""
    found: dict[str, bytes] = {}
    waiting = list(_imports(code, package))
    while waiting:
        if (name := waiting.pop()) in found or (spec := _located(name)) is None:
            continue
        found[name] = _source(spec.origin)
        waiting.append(spec.parent or name)
        with suppress(SyntaxError):
            waiting += _imports(compile(found[name], name, "exec"), spec.parent)
    return found


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _imports(code: CodeType, package: str | None) -> Iterator[str]:
    for inner in nested(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME" and (package or not level.argval):
                with suppress(ImportError):
                    name = resolve_name("." * level.argval + step.argval, package)
                    yield from (name, *(f"{name}.{member}" for member in members.argval or ()))


def _located(name: str) -> ModuleSpec | None:
    """Where one of the user's modules is. Unlike `find_spec`, this imports no package."""
    parent = name.rpartition(".")[0]
    if parent:
        folders = (above := _located(parent)) and above.submodule_search_locations
        spec = PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None
        if spec is not None:
            spec.name = name
        return spec
    specs = (finder.find_spec(name, None) for finder in sys.meta_path)
    if (
        name == PACKAGE
        or name in sys.stdlib_module_names
        or not (spec := next(filter(None, specs), None))
    ):
        return None
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    return None if any(map(_is_installed, places)) else spec


def _is_installed(file: str) -> bool:
    in_packages = {"site-packages", "dist-packages"}.intersection(Path(file).parts)
    return bool(in_packages) or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _source(file: object) -> bytes:
    if isinstance(file, str) and file.endswith(".py"):
        with suppress(OSError):
            return Path(file).read_bytes()
    return b""
