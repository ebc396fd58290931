"""Checks that explain themselves, quoting the caller's own expressions.

Every check takes a trailing `msg` and `*args`, which are %-formatted only on failure, and only if
there are args. Every message ends with the caller's ` at [file:line]`. Unlike `assert`, the checks
also run under `python -O`.
"""

from __future__ import annotations

import ast
import enum
import inspect
import linecache
import operator
import sys
from collections import ChainMap
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NoReturn, SupportsIndex

import numpy as np

__all__ = [
    "EOFException",
    "EnforceNotMet",
    "can_to_string",
    "enforce",
    "enforce_eq",
    "enforce_ge",
    "enforce_gt",
    "enforce_le",
    "enforce_lt",
    "enforce_ne",
    "enforce_not_none",
    "enforce_success",
    "throw_eof",
]

_Names = tuple[str, str] | None
_INVERSES = {"==": "!=", "!=": "==", ">": "<=", "<=": ">", ">=": "<", "<": ">="}


class EnforceNotMet(RuntimeError):
    """A check failed."""


class EOFException(Exception):
    """The data has ended. This is no failure, so it is not an `EnforceNotMet`."""


def enforce(cond: object, msg: str = "", *args: object) -> None:
    """Raise `EnforceNotMet` unless `cond` is true."""
    if not cond:
        raise EnforceNotMet(_message(sys._getframe(1), "", msg or "Enforce failed.", args))


def enforce_eq(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a == b`. `names` replaces the arguments' source text."""
    if not a == b:
        raise _unmet(enforce_eq, a, "==", b, msg, args, names)


def enforce_ne(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a != b`. `names` replaces the arguments' source text."""
    if not a != b:
        raise _unmet(enforce_ne, a, "!=", b, msg, args, names)


def enforce_gt(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a > b`. `names` replaces the arguments' source text."""
    if not a > b:
        raise _unmet(enforce_gt, a, ">", b, msg, args, names)


def enforce_ge(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a >= b`. `names` replaces the arguments' source text."""
    if not a >= b:
        raise _unmet(enforce_ge, a, ">=", b, msg, args, names)


def enforce_lt(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a < b`. `names` replaces the arguments' source text."""
    if not a < b:
        raise _unmet(enforce_lt, a, "<", b, msg, args, names)


def enforce_le(a: Any, b: Any, msg: str = "", *args: object, names: _Names = None) -> None:
    """Raise `EnforceNotMet` unless `a <= b`. `names` replaces the arguments' source text."""
    if not a <= b:
        raise _unmet(enforce_le, a, "<=", b, msg, args, names)


def enforce_not_none(a: object, msg: str = "", *args: object, name: str | None = None) -> None:
    """Raise `EnforceNotMet` if `a` is None. `name` replaces the argument's source text."""
    if a is None:
        caller = sys._getframe(1)
        name = name or _argument_texts(caller, enforce_not_none, ["a"])[0]
        raise EnforceNotMet(_message(caller, f"{name} should not be null", msg, args))


def enforce_success(status: SupportsIndex | enum.Enum, msg: str = "", *args: object) -> None:
    """Raise `EnforceNotMet` unless a status code, an int or an enum, is 0, as CUDA's are."""
    try:
        code = operator.index(status.value if isinstance(status, enum.Enum) else status)
    except TypeError:
        problem = f"Argument status with value {status!r} is not an int, or an enum of ints."
        raise TypeError(problem) from None
    if code:
        name = f" ({status.name})" if isinstance(status, enum.Enum) else ""
        headline = f"Enforce failed. Expected success, but received status {code}{name}."
        raise EnforceNotMet(_message(sys._getframe(1), headline, msg, args))


def throw_eof() -> NoReturn:
    """Raise `EOFException`."""
    raise EOFException(_message(sys._getframe(1), "There is no next data.", "", ()))


def can_to_string(value: object) -> bool:
    """Whether messages show `value`: it has a `str` or `repr` of its own, which does not raise."""
    return _text_of(value) is not None


def _text_of(value: object) -> str | None:
    kind: Any = type(value)
    if kind.__str__ is object.__str__ and kind.__repr__ is object.__repr__:
        return None
    try:
        text = str(value)
    except Exception:
        return None
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def _unmet(
    check: Callable[..., None],
    a: object,
    relation: str,
    b: object,
    msg: str,
    args: tuple[object, ...],
    names: _Names,
) -> EnforceNotMet:
    caller = sys._getframe(2)
    left, right = names or _argument_texts(caller, check, ["a", "b"])
    expected = f"{left} {relation} {right}"
    a_text, b_text = _text_of(a), _text_of(b)
    if a_text is not None and b_text is not None:
        left, right = f"{left}:{a_text}", f"{right}:{b_text}"
    received = f"{left} {_INVERSES[relation]} {right}"
    headline = f"Enforce failed. Expected {expected}, but received {received}."
    return EnforceNotMet(_message(caller, headline, msg, args))


def _message(caller: FrameType, headline: str, msg: str, args: tuple[object, ...]) -> str:
    try:
        detail = msg % args if args else str(msg)
    except (TypeError, ValueError):
        # A slip in the format must not hide the failure that it was meant to explain.
        detail = f"{msg} {args!r}"
    text = "\n".join(filter(None, [headline, detail]))
    return f"{text} at [{caller.f_code.co_filename}:{caller.f_lineno}]"


def _argument_texts(caller: FrameType, check: object, parameters: Sequence[str]) -> list[str]:
    """How `caller` spelled these arguments of `check`; the parameters' names if that is unknown."""
    source = "".join(linecache.getlines(caller.f_code.co_filename, caller.f_globals))
    call = _running_call(caller, source)
    # Through `map` or `partial`, the running call is to something else, with other arguments.
    if call is None or _look_up(call.func, caller) is not check:
        return list(parameters)
    if any(isinstance(node, ast.Starred) for node in call.args[: len(parameters)]):
        return list(parameters)
    nodes: dict[str | None, ast.expr] = dict(zip(parameters, call.args, strict=False))
    nodes |= {keyword.arg: keyword.value for keyword in call.keywords}
    return [_one_line(nodes[name], source) if name in nodes else name for name in parameters]


def _running_call(frame: FrameType, source: str) -> ast.Call | None:
    span = inspect.getframeinfo(frame, context=0).positions
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    end = span and (span.end_lineno, span.end_col_offset)
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return next((call for call in calls if (call.end_lineno, call.end_col_offset) == end), None)


def _look_up(node: ast.expr, frame: FrameType) -> object:
    """What a dotted name refers to, found without running any of the caller's code again."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_look_up(node.value, frame), node.attr, None)
    if isinstance(node, ast.Name):
        return ChainMap(frame.f_locals, frame.f_globals).get(node.id)
    return None


def _one_line(node: ast.expr, source: str) -> str:
    text = ast.get_source_segment(source, node)
    return text if text and "\n" not in text else ast.unparse(node)
