"""Sizes blocks from their measured cost. Output never depends on these sizes."""

from __future__ import annotations

from ..settings import Settings

# Long enough to hide what a block costs the engine, and short enough to keep workers level.
INLINE_SECONDS = 0.01
WORKER_SECONDS = 0.04

_BLOCK_BYTES = 4 * 2**20
_BLOCKS_IN_BUDGET = 16
_MOST_ROWS = 2**16
_GROWTH = 8


class Pace:
    """Starts at one row, so that the first comes at once and no size is taken on trust."""

    def __init__(self, settings: Settings) -> None:
        self._fixed = settings.block_rows
        self._row_bytes: float | None = None
        self.rows = self._fixed or 1
        self.most_bytes = min(_BLOCK_BYTES, settings.memory_budget // _BLOCKS_IN_BUDGET)

    @property
    def expected_bytes(self) -> int | None:
        return None if self._row_bytes is None else int(self._row_bytes * self.rows)

    def observe(self, rows: int, seconds: float, nbytes: int, on_workers: bool = False) -> None:
        if not rows:
            return
        self._row_bytes = nbytes / rows
        target = WORKER_SECONDS if on_workers else INLINE_SECONDS
        ideal = rows * min(target / max(seconds, 1e-9), self.most_bytes / max(nbytes, 1))
        proven = max(self.rows, rows * _GROWTH)
        self.rows = self._fixed or max(1, int(min(ideal, proven, _MOST_ROWS)))
