"""Rows from a user's iterable, or from a function that makes one."""

from __future__ import annotations

import copy
import inspect
import traceback
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, repeat
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from ....schema.errors import PipelineError
from ...blocks.block import Block
from ...kernels.rows import RowCollector
from ...runtime.block_sizer import INLINE_SECONDS, BlockSizer
from ...runtime.context import PassContext, Purpose
from ...runtime.control import Stopped
from ...runtime.draws import RowScope
from ..base import ENDLESS, After, State, Stream, stateless
from ..cursors import CursorForm, is_count, is_text, of_form, optional
from ..user_code import Failures, bad_value, user_error
from .rows import RowFormat, UserSource
from .snapshots import Snapshot, Snapshots, for_peeking, has_state

_MOST_ROWS = 2**16
_ALWAYS_KEPT_BYTES = 2**20
# What a block takes apart from its cells.
_BLOCK_BYTES = 1024
_KILLED = (
    "an interrupt ended the generator, which gives only one pass; pass a function that makes a "
    "new one"
)


class Passes:
    """Starts each pass over a user's iterable or function, and refuses one that cannot restart."""

    def __init__(self, source: Iterable[Any] | Callable[[], Iterable[Any]]) -> None:
        self.source = source
        self._used: Iterator[Any] | None = None
        self._peeked: list[Any] = []
        # A class with its own `__iter__` may well rewind itself there.
        self.is_one_pass = isinstance(source, Iterator) and not isinstance(
            type(source).__iter__, FunctionType
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The last pass of a function is of no use to another process, and cannot be pickled.
        return (
            (Passes, (self.source,), vars(self)) if self.is_one_pass else (Passes, (self.source,))
        )

    def start(self, peek: bool = False) -> Iterator[Any]:
        return self.open(peek)[0]

    def open(self, peek: bool, saved: Snapshot | None = None) -> tuple[Iterator[Any], Snapshots]:
        """A pass's rows, from the start or from `saved`, and what takes their snapshots."""
        iterable = self.source if isinstance(self.source, Iterable) else self.source()
        if saved:
            iterable, own = saved.restored(iterable)
            self._used = None
        else:
            own = iter(iterable := for_peeking(iterable) if peek else iterable)
        return self._checked(own, peek), Snapshots(iterable, own, saved)

    def _checked(self, rows: Iterator[Any], peek: bool) -> Iterator[Any]:
        if self.is_one_pass and self._used is None:
            if peek:
                return chain(copy.deepcopy(self._peeked), map(self._remember, rows))
            self._used, peeked, self._peeked = rows, self._peeked, []
            return chain(peeked, rows)
        is_used, self._used = rows is self._used, rows
        if not isinstance(rows, GeneratorType):
            # itertools calls `iter` on what it is given, and that may rewind it.
            rows = map(next, repeat(rows))
        if is_used:
            first = (
                [] if self.is_one_pass or isinstance(rows, GeneratorType) else [*islice(rows, 1)]
            )
            if not first:
                raise PipelineError(
                    "the source is an iterator, which gives only one pass; pass a function that "
                    "makes a new one, or call cache() on the dataset"
                )
            return chain(first, rows)
        return rows

    def _remember(self, row: Any) -> Any:
        self._peeked.append(copy.deepcopy(row))
        return row


@dataclass(frozen=True, eq=False, repr=False)
class IterableSource(UserSource):
    """Resumes by the source's own state, or else by running it again up to the saved row."""

    passes: Passes
    reads_on_demand = True

    @cached_property
    def may_wait(self) -> bool:
        return True

    @property
    def remark(self) -> str:
        return "user code, on the thread that reads it"

    def reach(self, limit: int, context: PassContext) -> int:
        if isinstance(self.passes.source, Sized):
            return min(limit, len(self.passes.source))
        return super().reach(limit, context)

    @property
    def holds_its_position(self) -> bool:
        """Whether two passes at once would get in each other's way."""
        return isinstance(self.passes.source, Iterator) or has_state(self.passes.source)

    def cursor_form(self, state: State) -> CursorForm:
        return {"own": optional(of_form({"at": is_count, "state": is_text}))}

    def stream(self, context: PassContext, state: State) -> Stream:
        at, key = state.get("at", 0), context.key(self.site)
        # An iterator cannot run again, so an interrupted pass goes on from the rows that it kept.
        reading = context.runtime.interrupted.pop((self.passes, key), None)
        if reading is not None and reading.has_rows_from(at):
            context.runtime.one_pass_readings[self.passes, key] = reading
            yield from reading.kept_rows(at)
        else:
            reading = _Reading(self.passes, self.row_format(), RowScope(key), state, context)
            if self.passes.is_one_pass:
                context.runtime.one_pass_readings[self.passes, key] = reading
        with closing(reading):
            yield from reading.blocks(context, context.runtime.sizer(self.name))


class _Reading:
    """One pass over a user's iterator, from `state`."""

    def __init__(
        self, passes: Passes, form: RowFormat, scope: RowScope, state: State, context: PassContext
    ) -> None:
        self._form, self._scope, self._keeps = form, scope, passes.is_one_pass
        self._kept: deque[tuple[int, Block, Callable[[], object]]] = deque()
        self._kept_bytes = 0
        self._death: PipelineError | None = None
        self._has_ended = False
        start, saved = state.get("at", 0), Snapshot.of(state)
        with scope:
            scope.ordinal = saved.row if saved else 0
            self._rows, self._snapshots = passes.open(context.purpose is Purpose.PEEK, saved)
            self._source = map(self._snapshots.note, self._rows) if self._snapshots else self._rows
            for _ in islice(self._source, start - scope.ordinal):
                scope.ordinal += 1
                self._snapshots.forget_all_but_the_latest()
                if context.reader.closed:
                    raise Stopped
        if scope.ordinal < start:
            message = f"the state is at row {start}, but the source ends at {scope.ordinal}"
            raise PipelineError(message)

    def blocks(self, context: PassContext, sizer: BlockSizer) -> Stream:
        settings = context.runtime.settings
        limit = settings.block_rows or 1
        while not self._has_ended:
            first, rows, failures = self._scope.ordinal, self._form.collector(), Failures()
            try:
                with self._scope:
                    self._read(min(limit, context.rows_wanted), sizer.most_bytes, rows, failures)
            finally:
                ordinals = np.arange(first, first + rows.count + len(failures))
                block = self._form.block(rows, failures, ordinals)
                after = self._keep(first, block, settings.memory_budget // 4)
            yield block, after
            limit = settings.block_rows or min(limit * 8, _MOST_ROWS)
        if self._death:
            raise self._death

    def has_rows_from(self, start: int) -> bool:
        """Whether the kept rows, and then the iterator, give every row from `start` on."""
        oldest = self._kept[0][0] if self._kept else self._scope.ordinal
        return oldest <= start and oldest + sum(len(b) for _, b, _ in self._kept) == self._next

    def kept_rows(self, start: int) -> Stream:
        kept, self._kept, self._kept_bytes = self._kept, deque(), 0
        pieces = [(b, first, self._keep(first, b, ENDLESS)) for first, b, _ in kept]
        for block, first, after in pieces:
            if start < first + len(block):
                yield block.slice(max(start - first, 0), len(block)), after

    def close(self) -> None:
        """No more rows are wanted, so a failure here is no reason to stop the pipeline."""
        try:
            if isinstance(self._rows, GeneratorType):
                self._rows.close()
        except Exception as error:
            message = f"A generator failed as it was closed: {type(error).__name__}: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)

    @property
    def _next(self) -> int:
        return self._scope.ordinal

    def _read(self, limit: int, most_bytes: int, rows: RowCollector, failures: Failures) -> None:
        scope, add, first, row = self._scope, rows.add, self._next, None
        rows.limit(most_bytes, INLINE_SECONDS)
        try:
            for row in islice(self._source, limit):
                scope.ordinal += 1
                try:
                    add(row)
                except Exception as error:
                    failures[scope.ordinal - first - 1] = bad_value(error)
                if rows.is_full:
                    return
            self._has_ended = scope.ordinal - first < limit
        except Exception as error:
            self._die(user_error(error))
        except BaseException as error:
            if scope.ordinal - first > rows.count + len(failures):
                add(row)
            elif _came_from_the_source(error):
                self._die(PipelineError(_KILLED))
            raise

    def _die(self, error: PipelineError) -> None:
        error.record, self._death, self._has_ended = self._next, error, True

    def _keep(self, first: int, block: Block, most_bytes: int) -> After:
        """Keep an iterator's block for as long as any state could lead back to it."""
        if not self._keeps:
            return self._snapshots.after(first) if self._snapshots else stateless
        after = partial(stateless)
        self._kept.append((first, block, weakref.ref(after)))
        self._kept_bytes += block.nbytes + _BLOCK_BYTES
        while self._kept_bytes > (most_bytes if self._kept[0][2]() else _ALWAYS_KEPT_BYTES):
            self._kept_bytes -= self._kept.popleft()[1].nbytes + _BLOCK_BYTES
            if not self._kept:
                break
        return after


def _came_from_the_source(error: BaseException) -> bool:
    """Whether it was raised inside a generator, which it then has ended."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(frame.f_code.co_flags & inspect.CO_GENERATOR for frame in frames[1:])
