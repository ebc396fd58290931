"""A pipeline as the engine knows it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ..operators.base import Operator, walk
from ..runtime.settings import Settings
from .optimizer import optimize


class Plan:
    """Its operators and its fingerprint may have to read files, so both wait until needed.

    `shared_by_ranks` says that several processes read parts of it, and so must agree on a seed.
    """

    def __init__(
        self,
        lower: Callable[[], Operator],
        fingerprint: Callable[[], list[str]],
        shared_by_ranks: bool,
    ) -> None:
        self._lower, self._fingerprint = lower, fingerprint
        self.shared_by_ranks = shared_by_ranks

    @cached_property
    def root(self) -> Operator:
        """The last operator, as written: neither checked nor rewritten."""
        return self._lower()

    @cached_property
    def fingerprint(self) -> list[str]:
        """One line for each node as written, which a saved state must match."""
        return self._fingerprint()

    def check(self) -> None:
        """Raise if columns are unknown or clash."""
        for operator in walk(self.root):
            operator.check()

    def prepared(self, settings: Settings) -> tuple[Operator, list[str]]:
        """The checked operators to run, and what was rewritten."""
        self.check()
        return optimize(self.root) if settings.optimize else (self.root, [])
