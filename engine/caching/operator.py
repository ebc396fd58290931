"""`cache`: runs its input to the end once, and is an indexed source from then on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

from ...schema.errors import PipelineError, as_pipeline_error
from ...schema.types import Array
from ..operators.base import Operator, UnknownLength
from ..planning.plan import Plan
from ..runtime.context import PassContext, Purpose
from ..runtime.meter import Section
from ..runtime.runtime import Runtime
from ..runtime.settings import Settings
from ..runtime.work import Work
from .stores import Store


@dataclass(frozen=True, eq=False, repr=False)
class Cache(Operator):
    """It is filled from `plan`, which is its input planned alone, with a seed of its own.

    So its rows do not depend on which tree, iterator or epoch happens to come first.
    """

    seed: int
    # Here so that a later cache, whose identity covers these fields, changes with it.
    key: str | None
    plan: Plan = field(compare=False)
    store: Store = field(compare=False)
    settings: Settings = field(compare=False)
    wanted: frozenset[str] | None = None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        names = self.source.columns
        return names if self.wanted is None else tuple(n for n in names if n in self.wanted)

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def endless(self) -> bool:
        return False

    @cached_property
    def varies(self) -> bool:
        return False

    @cached_property
    def steady(self) -> bool:
        return True

    @property
    def remark(self) -> str:
        return f"runs its input once, and keeps the rows {self.store}"

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, wanted=wanted or frozenset(self.columns[:1]))

    def reach(self, limit: int, context: PassContext) -> int:
        if context.purpose is Purpose.LENGTH and not self.source.endless and not self._stored():
            try:
                return self.source.reach(limit, context)
            except UnknownLength:
                pass
        return self._rows(context).reach(limit, context)

    def take(self, positions: Array, context: PassContext) -> Work:
        return self._rows(context).take(positions, context)

    @cached_property
    def _found(self) -> list[Operator]:
        """The source of the rows, once there is one. A plan never changes over to another."""
        return []

    def _stored(self) -> bool:
        if not self._found:
            with self.store.lock:
                self.store.follow(self.plan)
                if rows := self.store.rows(self.name):
                    self._found.append(rows.narrowed(frozenset(self.columns)))
        return bool(self._found)

    def _rows(self, context: PassContext) -> Operator:
        if self._found:
            return self._found[0]
        # The engine asks again after an error, but the input may well have only one pass.
        failures: list[PipelineError] = context.runtime.note(Cache, list, owner=self.store)
        if failures:
            raise failures[0]
        with self.store.lock:
            try:
                if not self._stored():
                    self._fill(context)
                if not self._stored():
                    raise PipelineError(f"the rows {self.store} were removed as they were written")
            except Exception as error:
                failures.append(as_pipeline_error(error, self.name))
                raise failures[0] from failures[0].__cause__
        return self._found[0]

    def _fill(self, context: PassContext) -> None:
        source = self.plan.prepared(self.settings)[0]
        if source.endless:
            raise PipelineError("the input is endless; call cache() before repeat()")
        # The input's workers are needed only now, so they get a runtime that ends with the filling.
        runtime = context.runtime.own(self, lambda: Runtime(self.settings))
        runtime.meter, runtime.skipped = context.runtime.meter, context.runtime.skipped
        own = PassContext(
            runtime, self.seed, prefetcher=context.prefetcher, user_thread=context.user_thread
        )
        try:
            with Section(runtime.meter, f"{self.name} (filling)", prepares=True):
                self.store.fill(source, (piece.block for piece in source.open(own, {})))
        finally:
            context.runtime.disown(self)
