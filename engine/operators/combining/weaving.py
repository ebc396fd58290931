"""Takes rows from several inputs in a given order, a block at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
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
    names: Sequence[str],
    began: float | None = None,
) -> Woven | None:
    """Those columns of one row from each picked feed in turn, up to the first that has none.

    Gives None if the very first pick has ended, and raises its error if it has failed. `began` is
    when the wait for these rows started, if that was before the call.
    """
    began = began or time.perf_counter()
    for number, turns in grouped(picks, np.arange(len(picks)))[0]:
        turns = turns[turns < len(picks)]
        ready = feeds[number].fill(len(turns))
        if ready < len(turns):
            if turns[ready] == 0:
                feeds[number].pull()
                return None
            picks = picks[: turns[ready]]
    # The timing ends here. The rest has a cost for each input, whatever the block's size.
    waited = time.perf_counter() - began

    marks = {number: feed.mark for number, feed in feeds.items()}
    afters: dict[int, After] = {}
    blocks = []
    parts, order = grouped(picks, picks)
    for number, turns in parts:
        piece = feeds[number].gather(len(turns))
        assert piece is not None
        afters[number] = piece.after
        blocks.append(piece.block.select(names))
    block = merged(blocks, order)
    sizer.observe(len(block), waited / len(parts), block.nbytes)

    def states(rows: int) -> dict[int, State]:
        counts = np.bincount(picks[:rows], minlength=max(marks) + 1).tolist()
        return {n: afters[n](counts[n]) if n in afters else mark() for n, mark in marks.items()}

    return Woven(block, states)
