"""Drives a plan through its epochs, and knows exactly what has been delivered."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from ...schema.errors import PipelineError
from ..operators.base import After, Operator, Piece, State, stateless
from ..outputs import Output
from ..planning.plan import Plan
from ..runtime.context import Demand, PassContext
from ..runtime.runtime import Runtime
from ..runtime.settings import Settings
from ..runtime.workers.processes.idle import IdlePools
from .state import Position

_NO_ROWS: Iterator[Any] = iter(())


class _Mark(NamedTuple):
    """Where the current piece lies. With a count of its rows, it gives a position."""

    origin: Position
    before: Callable[[], State]
    after: After = stateless

    def position(self, taken: int) -> Position:
        return self.origin._replace(cursor=self.after(taken) if taken else self.before())


class Delivery:
    """Everything behind an iterator. It never refers back, so dropping the iterator can stop it."""

    _mark: _Mark
    _taken: int
    _rows: Iterator[Any]
    _pieces: Iterator[Piece] | None
    _failure: PipelineError | None

    def __init__(
        self,
        plan: Plan,
        settings: Settings,
        output: Output,
        as_dicts: bool,
        first_epoch: int,
        num_epochs: int | None,
        idle_pools: IdlePools | None = None,
    ) -> None:
        self.plan, self.runtime = plan, Runtime(settings, idle_pools)
        self._output, self._as_dicts, self._num_epochs = output, as_dicts, num_epochs
        self._lock = threading.RLock()
        self._released = self._is_broken = False
        self._roots: dict[Plan, Operator] = {}
        self._left_at: float | None = None
        self._start_at(Position(choose_seed(settings, plan), first_epoch, 0, {}))

    def next_row(self) -> Any:
        """Ctrl-C can come after any call, even the one that frees the lock, and loses no row."""
        mark = None
        try:
            with self._lock:
                mark, taken = self._mark, self._taken
                row = next(self._rows, None)
                if row is None:
                    self._next_piece()
                    row = next(self._rows)
                self._taken += 1
            return row
        except StopIteration:
            raise
        except BaseException as error:
            if mark is not None:
                self._mark, self._taken, self._rows, self._is_broken = mark, taken, _NO_ROWS, True
                with self._lock:
                    self._mend()
                    self._failure = error if isinstance(error, PipelineError) else None
            self._raise_if_released()
            raise

    def position(self) -> Position:
        with self._lock:
            return self._mark.position(self._taken)

    def seek(self, position: Position) -> None:
        with self._lock:
            self._raise_if_released()
            self._start_at(position)

    def release(self) -> None:
        self._released = True
        self.runtime.close()
        # Another thread may be inside `next_row`. The closed runtime will send it out.
        if self._lock.acquire(blocking=False):
            try:
                self._rows, self._pieces, self._failure = _NO_ROWS, None, None
            finally:
                self._lock.release()

    def _root(self, has_nested_concats: bool) -> Operator:
        plan = self.plan.variant(has_nested_concats)
        if plan not in self._roots:
            self._roots[plan] = plan.prepared(self.runtime.settings)[0]
        return self._roots[plan]

    def _start_at(self, position: Position) -> None:
        self._mark, self._taken = _Mark(position, position.cursor.copy), 0
        self._rows, self._failure, self._pieces = _NO_ROWS, None, None

    def _mend(self) -> None:
        """After an error the generators are dead, so they start again from what was delivered."""
        if self._is_broken:
            readings = self.runtime.interrupted | self.runtime.one_pass_readings
            self._restart(self.position())
            self.runtime.interrupted, self._is_broken = readings, False

    def _restart(self, position: Position) -> None:
        self.runtime = self.runtime.renewed()
        self._start_at(position)

    def _next_piece(self) -> None:
        self._raise_if_released()
        self._mend()
        meter, start = self.runtime.meter, time.perf_counter()
        meter.consumer_seconds += start - (self._left_at or start)
        try:
            self._load(self._read_piece())
        finally:
            self._left_at = time.perf_counter()
            meter.pipeline_seconds += self._left_at - start

    def _read_piece(self) -> Piece:
        if self._failure is not None:
            raise self._failure
        seed, epoch, epochs_done, cursor, _, is_nested = self._mark.origin
        if self._pieces is None:
            if self._num_epochs is not None and epochs_done >= self._num_epochs:
                raise RuntimeError(
                    f"EOF buffer encountered: the iterator has run its {self._num_epochs} "
                    "epoch(s). Make a new one, or pass a larger num_epochs."
                )
            pieces = self._root(is_nested).open(
                PassContext(self.runtime, seed, epoch, demand=Demand()), cursor
            )
            self._pieces = self._output.staged(pieces, self.runtime)
        piece = next(self._pieces, None)
        if piece is None:
            is_last = epochs_done + 1 == self._num_epochs
            if is_last:
                self.runtime.keep_pools()
            start = self._restart if is_last else self._start_at
            start(self._mark.origin.next_epoch())
            raise StopIteration
        return piece

    def _load(self, piece: Piece) -> None:
        block = piece.block
        if block.faults:
            row, self._failure, _ = block.faults[0]
            if row == 0:
                raise self._failure
            block = block.slice(0, row)
        rows: Iterator[Any] = self._output.rows(block)
        if self._as_dicts:
            rows = map(dict, map(zip, repeat(tuple(block.columns)), rows))
        origin, before, after = self._mark
        mark = _Mark(origin, partial(after, self._taken) if self._taken else before, piece.after)
        self._rows, self._mark, self._taken = rows, mark, 0

    def _raise_if_released(self) -> None:
        if self._released:
            # MindSpore scripts look for this very phrase.
            raise AttributeError(
                "'Iterator' object has no attribute 'depipeline': the iterator was released"
            )


def choose_seed(settings: Settings, plan: Plan) -> int:
    if settings.seed is not None or plan.shared_by_ranks:
        return settings.fixed_seed
    # 48 bits stay exact in any JSON reader.
    return int.from_bytes(os.urandom(6))
