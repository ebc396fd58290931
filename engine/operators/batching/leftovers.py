"""Which rows, and which parts of rows, a `pack` has delivered since the place in its state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks import row_ids
from ...blocks.block import Block
from ..base import Piece, State


class Spans(NamedTuple):
    """Runs of items, each with its pack and with the id and the length of its row."""

    packs: Array
    ids: Array
    starts: Array
    sizes: Array
    lengths: Array

    @staticmethod
    def joined(parts: Sequence[Spans]) -> Spans:
        return Spans(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, mask: Array) -> Spans:
        return Spans(*(part[mask] for part in self))

    def record(self, is_out: Array) -> State:
        """The rows that are "delivered" and "waiting", and the runs that are "partly" out."""
        ids, firsts, which = np.unique(self.ids, return_index=True, return_inverse=True, axis=0)
        which = which.ravel()
        items, runs = (np.bincount(which, n, len(ids)) for n in (self.sizes * is_out, is_out))
        is_whole = (runs > 0) & (items >= self.lengths[firsts])
        out = self.where(is_out & ~is_whole[which])
        # The last run of a row comes first, so that removing one moves none of the others.
        partly = np.column_stack([out.ids, out.starts, out.starts + out.sizes])
        found = {
            "delivered": is_whole.any() and row_ids.encode(ids[is_whole]),
            "waiting": not is_whole.all() and row_ids.encode(ids[~is_whole]),
            "partly": partly[np.argsort(-out.starts, kind="stable")].tolist(),
        }
        return {key: value for key, value in found.items() if value}


class Cuts:
    """Runs of items that were delivered before `adapt=True`, as (pass, ordinal, start, stop).

    They are removed in turn when their rows arrive.
    """

    def __init__(self, cuts: Sequence[Sequence[int]]) -> None:
        self._cuts = cuts
        self._by_row: dict[tuple[int, ...], list[slice]] = {}
        for *row, start, stop in cuts:
            self._by_row.setdefault(tuple(row), []).append(slice(start, stop))
        self._ordinals = np.array([ordinal for _, ordinal in self._by_row], np.int64)
        self._arrivals: dict[tuple[int, ...], int] = {}

    def applied(self, piece: Piece, names: Sequence[str]) -> Piece:
        block, ids = piece.block, piece.block.ids
        if len(self._arrivals) == len(self._by_row) or ids is None:
            return piece
        parts, done = [], 0
        for row in np.flatnonzero(np.isin(ids[:, 1], self._ordinals)).tolist():
            if runs := self._by_row.get(key := tuple(ids[row].tolist())):
                self._arrivals[key] = piece.start + row
                parts += [block.slice(done, row), _without(block.slice(row, row + 1), names, runs)]
                done = row + 1
        parts.append(block.slice(done, len(block)))
        return piece._replace(block=Block.concat([part for part in parts if len(part)]))

    def state(self, ordinal: int) -> State:
        """Those that a stream needs if it starts again before the row with that ordinal."""
        left = [cut for cut in self._cuts if self._arrivals.get(tuple(cut[:2]), ordinal) >= ordinal]
        return {"cuts": left} if left else {}


def _without(row: Block, names: Sequence[str], runs: Sequence[slice]) -> Block:
    shortened = {}
    for name in () if row.faults else names:
        if (length := column_math.lengths(row.columns[name])[0]) >= 0:
            kept = np.arange(length)
            for run in runs:
                kept = np.delete(kept, run)
            cell = column_math.take(column_math.cell_at(row.columns[name], 0), kept)
            shortened[name] = column_math.from_cells([cell])
    return row.with_columns(shortened)
