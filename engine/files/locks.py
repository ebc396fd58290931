"""Locks of what outlives iterators. A forked child finds them open, whoever held them."""

from __future__ import annotations

import os
import threading
from weakref import WeakSet


class Locking:
    """Its `_lock` guards fields that must be left usable between any two statements."""

    def __init__(self) -> None:
        self._renew_locks()
        _everything.add(self)

    def _renew_locks(self) -> None:
        self._lock = threading.Lock()


_everything: WeakSet[Locking] = WeakSet()


def _after_fork() -> None:
    for owner in list(_everything):
        owner._renew_locks()


os.register_at_fork(after_in_child=_after_fork)
