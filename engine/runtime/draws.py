"""Counter-based randomness: a draw is a hash of where it happens, so no generator has a state."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np

from ...schema.types import Array
from ..kernels import hashing
from . import reseeding


class Draws(NamedTuple):
    """The random numbers of one node in one pass, for the rows with these ordinals."""

    key: int
    ordinals: Array

    def uniform(self, count: int) -> Array:
        """Floats in [0, 1), of shape `(rows, count)`. Asking for more keeps the first ones."""
        return hashing.uniform(self.key, self.ordinals, count)


class RowScope:
    """Which row user code is working on. Its loop sets `ordinal`, and nothing else, per row."""

    __slots__ = ("_generator", "_generator_ordinal", "_outer", "key", "marks", "ordinal")

    def __init__(self, key: int) -> None:
        self.key = key
        self.ordinal = 0
        self._generator_ordinal = -1
        # The state of the generator when the row's code first set each seed.
        self.marks: dict[int, Any] = {}

    def seed(self) -> int:
        return hashing.combine(self.key, self.ordinal)

    def generator(self) -> np.random.Generator:
        if self._generator_ordinal != self.ordinal:
            self._generator = np.random.Generator(np.random.PCG64(self.seed()))
            self._generator_ordinal, self.marks = self.ordinal, {}
        return self._generator

    def __enter__(self) -> RowScope:
        self._outer, _thread.scope = _thread.scope, self
        return self

    def __exit__(self, *_: object) -> None:
        _thread.scope, self._outer = self._outer, None


class _ThreadState(threading.local):
    scope: RowScope | None = None


_thread = _ThreadState()


def rng() -> np.random.Generator:
    """The current row's random generator, for use inside a function that a pipeline calls.

    Its draws depend only on the seed, the epoch, the stage and the row, so they are the same at
    any worker count and after resuming. It costs nothing unless it is called.
    """
    if _thread.scope is None:
        raise RuntimeError(
            "rng() works only inside a function that a pipeline is calling, on the same thread."
        )
    return _thread.scope.generator()


def ambient_key() -> int:
    """A key for a random transform that is called directly.

    Inside a pipeline it comes from the row. Outside, it comes from NumPy's global generator, which
    `config.set_seed` seeds.
    """
    if (scope := _thread.scope) is None:
        return int(np.random.randint(2**63, dtype=np.int64))
    key = int(rng().integers(2**63))
    reseeding.notice_draw(scope.key, scope.ordinal, is_replayed=bool(scope.marks))
    return key


def replay_draws(seed: int) -> None:
    """When a row's code sets a seed for the second time, its draws since the first come again."""
    if _thread.scope is not None:
        bits = rng().bit_generator
        bits.state = _thread.scope.marks.setdefault(seed, bits.state)
