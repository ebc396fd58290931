"""Rows that have been read but not delivered, and the input's state before any of them."""

from __future__ import annotations

import bisect
from typing import NamedTuple

import numpy as np

from ....schema.types import Array
from ...blocks.block import Block
from ..base import After, Piece, State


class Marks(NamedTuple):
    """Where some of the input's pieces start, and their states. It holds no rows."""

    starts: list[int]
    afters: list[After]

    def before(self, ordinal: int) -> State:
        """The input's state before a row of these pieces, or just after one of them."""
        number = bisect.bisect_right(self.starts, ordinal) - 1
        return self.afters[number](ordinal - self.starts[number])


class Held(NamedTuple):
    """Rows in the input's order, each with its ordinal and what was measured of it."""

    block: Block
    ordinals: Array
    measures: Array

    def take(self, rows: Array) -> Held:
        return Held(self.block.take(rows), self.ordinals[rows], self.measures[rows])


class Backlog:
    """Rows are joined only on `gather`, so an input of many small pieces costs no more."""

    def __init__(self) -> None:
        self._parts: list[Held] = []
        self._marks = Marks([], [])

    def __bool__(self) -> bool:
        return any(len(part.block) for part in self._parts)

    def add(self, piece: Piece, measures: Array, rows: Array | None = None) -> None:
        """Hold a piece that `Feed` gave, or only some of its rows."""
        held = Held(piece.block, piece.ordinals, measures)
        self._parts.append(held if rows is None else held.take(rows))
        self._marks.starts.append(piece.start)
        self._marks.afters.append(piece.after)

    def gather(self) -> tuple[Held, Marks]:
        """All the rows. Call `keep` before adding more."""
        parts = [part for part in self._parts if len(part.block)] or self._parts[:1]
        blocks, ordinals, measures = zip(*parts, strict=True)
        self._parts = [Held(Block.concat(blocks), *map(np.concatenate, (ordinals, measures)))]
        return self._parts[0], self._marks

    def keep(self, rows: Array) -> None:
        """Let go of all that `gather` gave but these rows."""
        kept, (starts, afters) = self._parts[0].take(rows), self._marks
        homes = np.searchsorted(starts, kept.ordinals, side="right") - 1
        # The last piece knows the state at the end of the input.
        needed = np.union1d(homes, [len(starts) - 1]).tolist()
        self._parts = [kept]
        self._marks = Marks([starts[n] for n in needed], [afters[n] for n in needed])
