"""Keeps a dataset's worker processes from the end of one loop to the start of the next."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pool import ProcessExecutor

IDLE_SECONDS = 30.0


class IdlePools:
    """The pools wait for `IDLE_SECONDS` at most, and go at once with `owner` or the program."""

    def __init__(self, owner: object) -> None:
        self._pools: dict[int, ProcessExecutor] = {}
        self._owner = weakref.finalize(owner, self.close)
        _all.add(self)

    def keep(self, workers: int, pool: ProcessExecutor) -> None:
        """Take over the pool, and close it if it cannot wait."""
        if not pool.rest(IDLE_SECONDS) or self._pools.setdefault(workers, pool) is not pool:
            pool.close()
        # This is checked last, since the owner may be collected at any moment.
        if not self._owner.alive:
            self.close()

    def take(self, workers: int) -> ProcessExecutor | None:
        pool, is_ready = self._pools.pop(workers, None), False
        try:
            is_ready = pool is not None and pool.resume()
        finally:
            if pool and not is_ready:
                pool.close()
        return pool if is_ready else None

    def close(self) -> None:
        for workers in list(self._pools):
            if pool := self._pools.pop(workers, None):
                pool.close()


def close_idle_pools() -> None:
    for pools in list(_all):
        pools.close()


_all: weakref.WeakSet[IdlePools] = weakref.WeakSet()
