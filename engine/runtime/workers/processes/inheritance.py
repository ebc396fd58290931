"""What a fresh worker takes from its parent, which tells whether an older one may stand in."""

from __future__ import annotations

import os
import sys
from types import ModuleType


class Inheritance:
    """The surroundings in which workers started, and the modules that they may have imported."""

    def __init__(self) -> None:
        self._surroundings = _surroundings()
        self._specs = _specs()

    def note_imports(self) -> None:
        self._specs = _specs() | self._specs

    def is_current(self) -> bool:
        """False after a change of folder, variable or path, or a notebook's reload of a module."""
        specs = _specs()
        is_reloaded = any(specs.get(name, old) is not old for name, old in self._specs.items())
        return not is_reloaded and self._surroundings == _surroundings()


def _surroundings() -> tuple[object, ...]:
    folder = os.stat(".")
    return folder.st_dev, folder.st_ino, dict(os.environ), list(sys.path), list(sys.argv)


def _specs() -> dict[str, object]:
    """A reload gives a module a new spec. Asking a lazy module for its spec would import it."""
    return {
        name: object.__getattribute__(module, "__dict__").get("__spec__")
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
