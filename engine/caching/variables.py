"""Which variables of a user's code are its settings, and which only keep count of its work.

A setting that is missed serves outdated rows, while a tally that is taken for one only refills a
cache. So in doubt, a variable is a setting.
"""

from __future__ import annotations

import dis
import re
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from datetime import date, timedelta
from enum import Enum
from itertools import chain
from pathlib import PurePath
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np

from ...schema.ragged import Ragged
from ...schema.sparse import Sparse

# Values that their `repr` tells in full.
ATOMS = (
    *(type(None), int, float, complex, str, bytes, bytearray, range, slice),
    *(Enum, PurePath, date, timedelta, np.generic, np.dtype),
)
_VALUES = (*ATOMS, np.ndarray, Ragged, Sparse, re.Pattern, Namespace, SimpleNamespace)
_MOST_DEPTH = 32

_ASSIGNMENTS = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL")
_ADDING_METHODS = ("append", "extend", "add", "update", "setdefault")


def settings_among(variables: Mapping[str, Any], codes: Iterable[CodeType]) -> list[Any]:
    """The names and values of the variables that `codes` neither assign nor add to."""
    kept = {name: value for name, value in variables.items() if is_setting(value)}
    for code in chain.from_iterable(map(_nested, codes)) if kept else ():
        steps = list(dis.get_instructions(code))
        for name in _assigned(steps):
            if not callable(kept.get(name)):
                kept.pop(name, None)
        for name in _added_to(steps):
            if isinstance(kept.get(name), list | dict | set | deque):
                del kept[name]
    return sorted(kept.items())


def is_setting(value: Any, depth: int = 0) -> bool:
    """Data and code, but not loggers, connections and the like, which differ from run to run."""
    if isinstance(value, tuple | list | deque | set | frozenset | dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return depth < _MOST_DEPTH and all(is_setting(item, depth + 1) for item in items)
    if isinstance(value, Iterator):
        return type(value).__module__ == "builtins"
    return isinstance(value, _VALUES) or callable(value) or is_dataclass(value)


def names_in(code: CodeType) -> set[str]:
    """The globals and attributes that the code mentions."""
    return {name for inner in _nested(code) for name in inner.co_names}


def _assigned(steps: list[dis.Instruction]) -> set[str]:
    return {step.argval for step in steps if step.opname in _ASSIGNMENTS}


def _added_to(steps: list[dis.Instruction]) -> set[str]:
    """The names in `a.b[key] = ...` and `a.b.append(...)`, which all start at the same place."""
    loads = [step for step in steps if step.opname[:5] == "LOAD_" and step.opname != "LOAD_CONST"]
    changes = [step for step in loads if step.argval in _ADDING_METHODS]
    changes += [step for step in steps if step.opname == "STORE_SUBSCR"]
    starts = set(map(_start, changes))
    return {step.argval for step in loads if _start(step) in starts}


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
