"""Noticing scripts that seed NumPy before each of two random transforms, to have them draw alike.

Inside a pipeline a transform draws from its row, and does not see that seed. `mindspore.set_seed`
seeds NumPy too, and so is noticed as well.
"""

from __future__ import annotations

import threading
import warnings
from typing import Any

import numpy as np

# How the Mersenne Twister spreads an integer seed over its state.
_MULTIPLIER = 1812433253


class _LastDraw(threading.local):
    key: int | None = None
    ordinal = 0
    seed: int | None = None
    # How many successive rows each had a new seed. One alone may be the seed of the whole program.
    reseeded = 0


_last = _LastDraw()


def notice_draw(key: int, ordinal: int, is_replayed: bool) -> None:
    """Called for each draw of a transform that a user's function calls."""
    seed = _fresh_seed()
    if key != _last.key:
        _last.reseeded = 0
    elif ordinal != _last.ordinal:
        _last.reseeded = 0 if seed in (None, _last.seed) else _last.reseeded + 1
    elif _last.reseeded > 1 and seed == _last.seed and not is_replayed:
        warnings.warn(
            "A seed that is set for NumPy or MindSpore does not make two random transforms draw "
            "alike. Give one transform both images, as in a, b = flip(a, b), or call Feedline's "
            "config.set_seed before each.",
            stacklevel=1,
        )
    _last.key, _last.ordinal, _last.seed = key, ordinal, seed


def _fresh_seed() -> int | None:
    """The integer that NumPy's global generator was seeded with, if it has not drawn since."""
    state: Any = np.random.get_state(legacy=False)
    if state["bit_generator"] != "MT19937":
        return None
    first, second = state["state"]["key"][:2].tolist()
    return first if second == (_MULTIPLIER * (first ^ first >> 30) + 1) % 2**32 else None
