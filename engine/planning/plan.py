"""A pipeline as the engine knows it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ..operators.base import Operator, walk
from ..runtime.settings import Settings
from .optimizer import optimize
from .steps import Step, as_lines


class Plan:
    """Its operators and its steps may have to read files, so both wait until needed.

    `shared_by_ranks` says that several processes read parts of it, and so must agree on a seed.
    `steps` describes it as it was written, with its operators if it is passed True.
    """

    def __init__(
        self,
        lower: Callable[[], Operator],
        steps: Callable[[bool], Step] | None = None,
        shared_by_ranks: bool = False,
        state_version: int = 1,
        nested: Plan | None = None,
    ) -> None:
        self._lower, self._steps, self._nested = lower, steps, nested
        self.shared_by_ranks, self.state_version = shared_by_ranks, state_version

    def steps(self) -> Step:
        assert self._steps is not None
        return self._steps(True)

    def variant(self, has_nested_concats: bool) -> Plan:
        """This plan, or the first release's, in which a `prefetch` kept two `concat`s apart."""
        return self._nested if has_nested_concats and self._nested else self

    @cached_property
    def root(self) -> Operator:
        """The last operator, as written: neither checked nor rewritten."""
        return self._lower()

    @cached_property
    def fingerprint(self) -> list[str]:
        """One line for each node as written, which a saved state must match."""
        return as_lines(self._steps(False)) if self._steps else []

    def check(self) -> None:
        """Raise if columns are unknown or clash."""
        for operator in walk(self.root):
            operator.check()

    def prepared(self, settings: Settings) -> tuple[Operator, list[str]]:
        """The checked operators to run, and what was rewritten."""
        self.check()
        return optimize(self.root) if settings.optimize else (self.root, [])
