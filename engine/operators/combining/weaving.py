"""Takes rows from several inputs in a given order, a block at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.block_sizer import BlockSizer
from ..base import After, State
from ..feed import Feed
from ..order import grouped, merged


class Woven(NamedTuple):
    block: Block
    # Every input's state, once so many rows of the block are consumed.
    states: Callable[[int], dict[int, State]]


def weave(
    feeds: Mapping[int, Feed],
    picks: Array,
    sizer: BlockSizer,
    admit: Callable[[int, Block], Block] = lambda number, block: block,
) -> Woven | None:
    """One row from each picked feed in turn, up to the first that has none.

    Gives None if the very first pick has ended, and raises its error if it has failed.
    """
    start = time.perf_counter()
    for number, turns in grouped(picks, np.arange(len(picks)))[0]:
        turns = turns[turns < len(picks)]
        ready = feeds[number].fill(len(turns))
        if ready < len(turns):
            if turns[ready] == 0:
                feeds[number].pull()
                return None
            picks = picks[: turns[ready]]

    marks = {number: feed.mark for number, feed in feeds.items()}
    afters: dict[int, After] = {}
    blocks = []
    parts, order = grouped(picks, picks)
    for number, turns in parts:
        piece = feeds[number].gather(len(turns))
        assert piece is not None
        afters[number] = piece.after
        blocks.append(admit(number, piece.block))
    block = merged(blocks, order)
    sizer.observe(len(block), time.perf_counter() - start, block.nbytes)

    def states(rows: int) -> dict[int, State]:
        return {
            number: afters[number](int((picks[:rows] == number).sum()))
            if number in afters
            else mark()
            for number, mark in marks.items()
        }

    return Woven(block, states)
