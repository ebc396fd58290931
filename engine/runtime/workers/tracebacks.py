"""Carries an exception to another process with its causes and its traceback.

Plain pickle drops both, and fails on many exceptions: those that hold a lock or a connection, and
those whose constructor does not take their own `args`.
"""

from __future__ import annotations

import pickle
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FunctionType, TracebackType
from typing import Any, TypeAlias

_Frame: TypeAlias = tuple[str, str, int]  # file, function, line
_Recipe: TypeAlias = tuple[Any, ...]  # as `__reduce__` returns


class RemoteError(Exception):
    """Stands for an exception that could not be rebuilt outside the process that raised it."""


def reduce_error(error: BaseException, dumps: Callable[[BaseException, _Recipe], bytes]) -> _Recipe:
    """A pickle recipe that cannot fail. `dumps` pickles an exception by the recipe it is given."""
    summary = traceback.format_exception_only(error)[0].strip()
    candidates = []
    for recipe in _recipes(error):
        with suppress(Exception):
            candidates.append(dumps(error, recipe))
    frames = [
        (frame.f_code.co_filename, frame.f_code.co_name, line or 0)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    links = (error.__cause__, error.__context__, error.__suppress_context__)
    return _rebuild, (candidates, _text(error), summary, frames), links, None, None, _link


def _recipes(error: BaseException) -> Iterator[_Recipe]:
    """Ways to make the exception again, the most faithful first."""
    with suppress(Exception):
        yield tuple(error.__reduce_ex__(pickle.HIGHEST_PROTOCOL))
    yield _without_init, (type(error), error.args), vars(error)
    plain = {k: v for k, v in vars(error).items() if isinstance(v, str | bytes | int | float)}
    yield _without_init, (type(error), (_text(error),)), plain


def _without_init(kind: type[BaseException], args: tuple[object, ...]) -> BaseException:
    error = kind.__new__(kind, *args)
    error.args = args
    return error


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _rebuild(
    candidates: list[bytes], text: str, summary: str, frames: list[_Frame]
) -> BaseException:
    copies: list[BaseException] = []
    for candidate in candidates:
        with suppress(Exception):
            copies.append(pickle.loads(candidate))
    # A message may differ for a good reason, such as an address in it, so the type is worth more.
    faithful = [copy for copy in copies if _text(copy) == text]
    error = (faithful or copies or [RemoteError(summary)])[0]
    return error.with_traceback(_traceback(frames))


def _link(
    error: BaseException, links: tuple[BaseException | None, BaseException | None, bool]
) -> None:
    error.__cause__, error.__context__, error.__suppress_context__ = links


def _traceback(frames: list[_Frame]) -> TracebackType | None:
    """A real traceback over empty frames, so that every tool prints it as it prints a local one."""
    head = None
    for file, function, line in reversed(frames):
        code = _empty.__code__.replace(co_filename=file, co_name=function, co_firstlineno=line)
        # A generator's frame has no caller, so it keeps nothing of this thread alive.
        head = TracebackType(head, FunctionType(code, {})().gi_frame, 0, line)
    return head


def _empty() -> Iterator[None]:
    yield
