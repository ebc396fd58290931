"""A pipeline as the engine knows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .operators.base import Operator, walk
from .optimizer import optimize
from .settings import Settings


class Plan(NamedTuple):
    root: Operator
    # One line for each node as written, which a saved state must match. It may read files.
    fingerprint: Callable[[], list[str]]
    # Whether several processes read parts of it, and so must agree on a seed.
    shared_by_ranks: bool

    def prepared(self, settings: Settings) -> tuple[Operator, list[str]]:
        """The operators to run, and what was rewritten. Raises if columns are unknown or clash."""
        for operator in walk(self.root):
            operator.check()
        return optimize(self.root) if settings.optimize else (self.root, [])
