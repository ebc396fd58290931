"""Reads the rows that a user's sampler names, asking it for no more indices than are needed."""

from __future__ import annotations

import operator
import threading
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...schema.errors import PipelineError
from ...schema.types import Array
from ..runtime.context import DrawSite, PassContext, Purpose
from ..runtime.draws import RowScope
from .base import ENDLESS, UnknownLength
from .order import Reorder
from .sampling import KEPT_PASSES, within
from .user_code import user_error


class Indices(Protocol):
    """A user's sampler, as one iterator sees it."""

    def length(self, rows: int) -> int | None:
        """How many indices a pass over so many rows has, if the sampler says."""

    def start(self, rows: int, epoch: int, peek: bool) -> Iterator[Any]:
        """The next pass."""


@dataclass(frozen=True, eq=False, repr=False)
class UserOrder(Reorder):
    """Resumes by running the sampler again, but reads none of the rows already delivered."""

    indices: Callable[[], Indices]
    site: DrawSite
    # Below a `split`, all iterators share their passes, so that no sampler can make parts overlap.
    held_still: dict[int, _Pass]

    @cached_property
    def varies(self) -> bool:
        return True

    @cached_property
    def steady(self) -> bool:
        return False

    @property
    def remark(self) -> str:
        return "user code, on the thread that reads it"

    def reach(self, limit: int, context: PassContext) -> int:
        if context.purpose is not Purpose.LENGTH:
            with self._run(context).lock:
                return self._pass(context).reach(limit)
        length = self.indices().length(self.source.reach(ENDLESS, context))
        if length is None:
            raise UnknownLength(self.name)
        return min(limit, length)

    def locate(self, positions: Array, context: PassContext) -> Array:
        with self._run(context).lock:
            return within(self._pass(context).at(positions), self, context)

    def _run(self, context: PassContext) -> _Run:
        # The optimizer may split a shared operator in two, which must still share their passes.
        return context.runtime.note(
            self.site, lambda: _Run(self.indices(), {}, threading.Lock()), owner=self.indices
        )

    def _pass(self, context: PassContext) -> _Pass:
        indices, passes, _ = self._run(context)
        if context.fixed_order is not None:
            passes = self.held_still
        key = context.key(self.site)
        if key not in passes:
            rows, peek = self.source.reach(ENDLESS, context), context.purpose is Purpose.PEEK
            passes[key] = _Pass(partial(indices.start, rows, context.epoch, peek), key)
            if len(passes) > KEPT_PASSES and context.fixed_order is None:
                del passes[next(iter(passes))]
        return passes[key]


class _Run(NamedTuple):
    """What one iterator keeps of a sampler."""

    indices: Indices
    passes: dict[int, _Pass]
    # Two branches may read one source, each under a `prefetch` of its own.
    lock: threading.Lock


class _Pass:
    """The indices that one pass has given so far, and the error that ended it, if any."""

    def __init__(self, start: Callable[[], Iterator[Any]], key: int) -> None:
        self._start = start
        self._rest: Iterator[int] | None = None
        self._known = array("q")
        self._scope = RowScope(key)
        self._failure: PipelineError | None = None

    def reach(self, limit: int) -> int:
        if len(self._known) < limit and self._failure is None:
            try:
                with self._scope:
                    self._rest = self._rest or map(operator.index, self._start())
                    self._known.extend(islice(self._rest, min(limit, ENDLESS) - len(self._known)))
            except Exception as error:
                self._failure = user_error(error)
                self._failure.record = len(self._known)
            if len(self._known) < limit:
                self._rest = iter(())
        if len(self._known) < limit and self._failure is not None:
            raise self._failure
        return min(limit, len(self._known))

    def at(self, positions: Array) -> Array:
        self.reach(int(positions.max()) + 1)
        indices: Array = np.frombuffer(self._known, np.int64)[positions]
        return indices
