"""Rows from a user's iterable, or from a function that makes one."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import chain, islice, repeat
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from ....schema.errors import PipelineError
from ...kernels.rows import RowCollector
from ...runtime.block_sizer import INLINE_SECONDS
from ...runtime.context import PassContext, Purpose
from ...runtime.draws import RowScope
from ..base import State, Stream, stateless
from ..user_code import Failures, bad_value, user_error
from .rows import UserSource


class Passes:
    """Starts each pass over a user's iterable or function, and refuses one that cannot restart."""

    def __init__(self, source: Iterable[Any] | Callable[[], Iterable[Any]]) -> None:
        self.source = source
        self._used: Iterator[Any] | None = None
        self._peeked: list[Any] = []
        # A class with its own `__iter__` may well rewind itself there.
        self._one_pass = isinstance(source, Iterator) and not isinstance(
            type(source).__iter__, FunctionType
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The last pass of a function is of no use to another process, and cannot be pickled.
        return (Passes, (self.source,), vars(self)) if self._one_pass else (Passes, (self.source,))

    def start(self, peek: bool = False) -> Iterator[Any]:
        source = self.source
        rows = iter(source if isinstance(source, Iterable) else source())
        if self._one_pass and self._used is None:
            if peek:
                return chain(copy.deepcopy(self._peeked), map(self._remember, rows))
            self._used, peeked, self._peeked = rows, self._peeked, []
            return chain(peeked, rows)
        is_used, self._used = rows is self._used, rows
        if not isinstance(rows, GeneratorType):
            # itertools calls `iter` on what it is given, and that may rewind it.
            rows = map(next, repeat(rows))
        if is_used:
            first = [] if self._one_pass or isinstance(rows, GeneratorType) else [*islice(rows, 1)]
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
    """Resumes by running the user's code again and passing over the delivered rows."""

    passes: Passes

    @property
    def remark(self) -> str:
        return "user code, on the thread that reads it"

    def reach(self, limit: int, context: PassContext) -> int:
        if isinstance(self.passes.source, Sized):
            return min(limit, len(self.passes.source))
        return super().reach(limit, context)

    def stream(self, context: PassContext, state: State) -> Stream:
        row_format, sizer = self.row_format(), context.runtime.sizer(self.name)
        scope, source = RowScope(context.key(self.site)), None
        try:
            with scope.entered():
                source = self.passes.start(peek=context.purpose is Purpose.PEEK)
                _pass_over(source, state.get("at", 0), scope)
            ended, limit = False, context.runtime.settings.block_rows or 1
            while not ended:
                first, rows = scope.ordinal, row_format.collector()
                with scope.entered():
                    failures, ended, death = _read(source, limit, sizer.most_bytes, scope, rows)
                yield row_format.block(rows, failures, np.arange(first, scope.ordinal)), stateless
                if death:
                    raise death
                limit = context.runtime.settings.block_rows or min(limit * 8, 2**16)
        finally:
            if isinstance(source, GeneratorType):
                source.close()


def _pass_over(source: Iterator[Any], count: int, scope: RowScope) -> None:
    for _ in islice(source, count):
        scope.ordinal += 1
    if scope.ordinal < count:
        raise PipelineError(f"the state is at row {count}, but the source ends at {scope.ordinal}")


def _read(
    source: Iterator[Any], limit: int, most_bytes: int, scope: RowScope, rows: RowCollector
) -> tuple[Failures, bool, PipelineError | None]:
    """Read one block. Gives its bad rows, whether the source has ended, and what killed it."""
    failures: Failures = {}
    add, clock, first = rows.add, time.perf_counter, scope.ordinal
    deadline = clock() + INLINE_SECONDS
    try:
        for row in islice(source, limit):
            try:
                add(row)
            except Exception as error:
                failures[scope.ordinal - first] = bad_value(error)
            scope.ordinal += 1
            if rows.nbytes > most_bytes or clock() > deadline:
                return failures, False, None
    except Exception as error:
        death = user_error(error)
        death.record = scope.ordinal
        return failures, True, death
    return failures, scope.ordinal - first < limit, None
