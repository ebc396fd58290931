"""How a task that is running learns that it should stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import Any, TypeAlias

# The cells that user code has returned, by the key of its draws and the ordinal of the row.
Results: TypeAlias = dict[Hashable, tuple[Any, ...]]


class Stopped(Exception):
    """The block that a task was making is no longer wanted."""


class Oversized(Stopped):
    """The rows are far larger than those before them, so the block is made again in parts."""


class Control:
    """Shared by the tasks of one block, which check it before each call of user code.

    A function may keep state, so a block that is made again does not call it again: `returned`
    says how to recover what it gave, and `recovered` holds that for the second attempt.
    """

    __slots__ = ("_next", "is_oversized", "most_bytes", "recovered", "returned", "stopped")

    def __init__(self, most_bytes: float = math.inf, recovered: Results | None = None) -> None:
        self.stopped = self.is_oversized = False
        self._next: Control | None = None
        self.most_bytes = most_bytes
        self.recovered: Results = {} if recovered is None else recovered
        self.returned: list[Callable[[], Results]] = []

    def follow(self, previous: Control) -> None:
        """Make this the block that comes after `previous` in its stream."""
        previous._next = self
        if previous.stopped:
            self.stopped = True

    def give_up(self) -> None:
        """Stop an oversized block and all later ones, which would otherwise overtake its parts."""
        self.is_oversized = True
        control: Control | None = self
        while control is not None:
            control.stopped = True
            control = control._next

    def check(self, nbytes: int = 0) -> None:
        """Raise if the task should not go on, now that it has made so many bytes."""
        if self.stopped:
            raise Stopped
        if nbytes > self.most_bytes:
            raise Oversized


CONTROL: ContextVar[Control | None] = ContextVar("feedline_control", default=None)


def current_control() -> Control:
    """The control of the task that this thread is running."""
    return CONTROL.get() or Control()
