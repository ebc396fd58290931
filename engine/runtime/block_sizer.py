"""Sizes blocks from their measured cost. Output never depends on these sizes."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .settings import Settings
from .workers.base import INLINE, Executor

INLINE_SECONDS = INLINE.task_seconds

# Large blocks spread the fixed cost in Python, but above this glibc stops reusing their memory.
_BLOCK_BYTES = 16 * 2**20
_BLOCKS_IN_BUDGET = 16
_BLOCKS_IN_STREAM = 6
_MOST_ROWS = 2**16
_GROWTH = 8
# Each column has a fixed cost in every block, which would keep a wide table's blocks at one row. So
# time alone never holds a block to less than one row for this many columns.
_COLUMNS_FOR_A_ROW = 32
# The last tasks of a pass shrink to this part of the others.
_TAPER = 16


class BlockSizer:
    """Starts at one row, so that the first comes at once and no size is taken on trust."""

    def __init__(self, settings: Settings, open_streams: Callable[[], int] = int) -> None:
        self._budget, self._open_streams = settings.memory_budget, open_streams
        self._fixed = settings.block_rows
        self._row_bytes: float | None = None
        self._workers = 1
        self._fewest_rows = 1
        self.rows = self._fixed or 1
        # A block that arrives is cut only if it has more rows than this. Later stages never join
        # the parts again, so on the caller's thread, where no worker waits, the bar is higher.
        self.most_uncut = self.rows

    @property
    def most_bytes(self) -> int:
        """Each open stream holds a few blocks, and a `mix` or `interleave` may open thousands."""
        blocks = max(_BLOCKS_IN_BUDGET, _BLOCKS_IN_STREAM * self._open_streams())
        return min(_BLOCK_BYTES, self._budget // blocks)

    @property
    def expected_bytes(self) -> int | None:
        return None if self._row_bytes is None else int(self._row_bytes * self.rows)

    @property
    def horizon(self) -> int:
        """How many rows ahead the end of a pass starts to matter."""
        return self.rows * self._workers

    def share_of(self, rows_left: int) -> int:
        """The rows of the next block. They taper off, so that workers end a pass together."""
        share = self._fixed or max(self._fewest_rows, -(-rows_left // self._workers))
        return min(share, self.rows, rows_left)

    def shrink(self, rows: int) -> None:
        """Learn that a block of so many rows was far too large."""
        self.rows = self.most_uncut = max(1, rows // _GROWTH)

    def observe(
        self,
        rows: int,
        seconds: float,
        nbytes: int,
        executors: Collection[Executor] = (),
        columns: int = 0,
    ) -> None:
        """Learn from a block that these executors made."""
        if not rows:
            return
        # Large rows are believed at once and forgotten slowly, since the budget is at stake.
        self._row_bytes = max(nbytes / rows, (nbytes / rows + (self._row_bytes or 0)) / 2)
        if self._fixed:
            return
        # Blocks are sized for the executor that wants the longest tasks. If two want the same, the
        # one with fewer workers is the bottleneck.
        leader = max(executors, key=lambda e: (e.task_seconds, -e.workers), default=INLINE)
        by_time = rows * leader.task_seconds / max(seconds, 1e-9)
        by_time = max(by_time, columns // _COLUMNS_FOR_A_ROW)
        by_size = self.most_bytes / max(self._row_bytes, 1e-9)
        proven = max(self.rows, rows * _GROWTH)
        self.rows = max(1, int(min(by_time, by_size, proven, _MOST_ROWS)))
        slack = 1 if leader.workers else _GROWTH
        self.most_uncut = max(self.rows, int(min(self.rows * slack, by_size)))
        self._fewest_rows = max(1, int(by_time / _TAPER))
        self._workers = leader.workers or 1
