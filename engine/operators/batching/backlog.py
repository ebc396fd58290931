"""Rows that have been read but not delivered, and the input's state before any of them."""

from __future__ import annotations

import bisect
from itertools import compress
from typing import NamedTuple

import numpy as np

from ....schema import offsets as offset_math
from ....schema.types import Array
from ...blocks.block import Block
from ..base import After, Piece, State


class Marks(NamedTuple):
    """Where some of the input's pieces start, and their states. It holds no rows."""

    starts: tuple[int, ...]
    afters: tuple[After, ...]

    def before(self, ordinal: int) -> State:
        """The input's state before a row of these pieces, or just after one of them."""
        number = bisect.bisect_right(self.starts, ordinal) - 1
        return self.afters[number](ordinal - self.starts[number])


class Held(NamedTuple):
    """The ordinals of a backlog's rows, in order, and what was measured of each."""

    ordinals: Array
    measures: Array
    marks: Marks


class Backlog:
    """Rows stay in the pieces that they came in, so those that wait long are not copied often."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []

    def __bool__(self) -> bool:
        return any(len(part.block) for part in self._parts)

    def add(self, piece: Piece, measures: Array, rows: Array | None = None) -> None:
        """Hold a piece that `Feed` gave, or only some of its rows."""
        if self._parts and not len(self._parts[-1].block):
            self._parts.pop()
        part = _Part(piece.block, piece.ordinals, measures, piece.start, piece.after)
        self._parts.append(part if rows is None else part.take(rows))

    def held(self) -> Held:
        _, ordinals, measures, starts, afters = zip(*self._parts, strict=True)
        return Held(np.concatenate(ordinals), np.concatenate(measures), Marks(starts, afters))

    def joined(self) -> Block:
        return Block.concat([part.block for part in self._parts if len(part.block)])

    def take(self, rows: Array) -> Block:
        """One or more of the held rows, in any order."""
        bounds = self._bounds()
        homes = np.searchsorted(bounds, rows, side="right") - 1
        is_used = np.bincount(homes, minlength=len(self._parts)) > 0
        blocks = [part.block for part in compress(self._parts, is_used)]
        rows_passed_over = np.cumsum(np.diff(bounds) * ~is_used)
        return Block.concat(blocks).take(rows - rows_passed_over[homes])

    def keep(self, wanted: Array) -> None:
        """Let go of the rows for which the mask is false."""
        bounds = self._bounds()
        counts = np.diff(offset_math.from_lengths(wanted)[bounds]).tolist()
        parts = []
        for part, start, count in zip(self._parts, bounds.tolist(), counts, strict=False):
            # The last piece knows the state at the end of the input, so it stays even if empty.
            if count or part is self._parts[-1]:
                own = wanted[start : start + len(part.block)]
                parts.append(part if count == len(own) else part.take(np.flatnonzero(own)))
        self._parts = parts

    def _bounds(self) -> Array:
        return offset_math.from_lengths([len(part.block) for part in self._parts])


class _Part(NamedTuple):
    """What is left of a piece."""

    block: Block
    ordinals: Array
    measures: Array
    start: int
    after: After

    def take(self, rows: Array) -> _Part:
        left = self.block.take(rows), self.ordinals[rows], self.measures[rows]
        return _Part(*left, self.start, self.after)
