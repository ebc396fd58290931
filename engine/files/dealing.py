"""Deals files out to lanes by size. The numbers here decide orders, so they are frozen."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from ...schema import offsets
from ...schema.types import Array
from ..kernels import hashing
from ..runtime.context import PassContext

# Files stay whole if every lane is then this near to an equal share.
_IMBALANCE = 0.25
# A lane with a full share of a file that is read in turns gets this many turns in each cycle.
_TURNS = 16
_MOST_SHARING = 64


class Portion(NamedTuple):
    """The stretch of an item between `edges[place]` and the next edge. Edges rise from 0 to 1."""

    item: int
    edges: tuple[float, ...] = (0, 1)
    place: int = 0

    @property
    def is_whole(self) -> bool:
        return len(self.edges) == 2

    def span(self, length: int, bounds: Array | None = None) -> tuple[int, int]:
        """Its stretch of so many rows. The ends move to any of `bounds` that lie near."""
        cuts = np.rint(np.array(self.edges) * length).astype(np.int64)
        if bounds is not None:
            cuts = _snapped(cuts, bounds, np.diff(cuts).max() * _IMBALANCE / 2)
        return int(cuts[self.place]), int(cuts[self.place + 1])

    def turns(self) -> Array:
        """Its share of rows whose number is unknown: a mask that repeats along the file."""
        shares = np.diff(self.edges)
        counts = np.maximum(np.rint(_TURNS * shares / shares.max()), 1)
        mask: Array = np.nonzero(counts > np.arange(_TURNS)[:, None])[1] == self.place
        return mask


class Deal:
    """Items lie end to end in random order, and each lane gets an equal stretch of them."""

    def __init__(self, sizes: Array, lanes: int, key: int) -> None:
        sizes = np.maximum(sizes, 1)
        self._seats = _permutation(lanes, hashing.combine(key, 0))
        self._order = _permutation(len(sizes), hashing.combine(key, 1))
        self._bounds = offsets.from_lengths(sizes[self._order])
        share = self._bounds[-1] / lanes
        even = np.linspace(0, self._bounds[-1], lanes + 1)
        self._cuts = _snapped(even, self._bounds, share * _IMBALANCE / 2)
        if len(sizes) >= lanes and not np.isin(self._cuts, self._bounds).all():
            owners = _largest_first(sizes, lanes, hashing.combine(key, 2))
            loads = np.bincount(owners, sizes, lanes)
            if np.abs(loads - share).max() <= share * _IMBALANCE:
                self._order = np.argsort(owners, kind="stable")
                self._bounds = offsets.from_lengths(sizes[self._order])
                self._cuts = self._bounds[offsets.from_lengths(np.bincount(owners))]

    def portions(self, lane: int) -> list[Portion]:
        """In the order of the items."""
        seat, bounds, cuts = int(self._seats[lane]), self._bounds, self._cuts
        first = int(bounds.searchsorted(cuts[seat], "right")) - 1
        portions = []
        for at in range(first, int(bounds.searchsorted(cuts[seat + 1]))):
            item, low, high = int(self._order[at]), bounds[at], bounds[at + 1]
            if cuts[seat] <= low and high <= cuts[seat + 1]:
                portions.append(Portion(item))
                continue
            inner = int(cuts.searchsorted(low, "right"))
            edges = (cuts[inner : cuts.searchsorted(high)] - low) / (high - low)
            portions.append(Portion(item, (0, *edges.tolist(), 1), seat + 1 - inner))
        return sorted(portions)


def lane_share(size: int, context: PassContext, least: int) -> int:
    """One lane's part of a window or the like. A batch mixes the lanes, so each may mix less."""
    lanes = min(context.lane.count, _MOST_SHARING) if context.lane else 1
    return min(size, max(size // lanes, least))


def _largest_first(sizes: Array, lanes: int, key: int) -> Array:
    """Each item's lane: the emptiest at its turn. Noise in the order makes new groups each pass."""
    noise = hashing.uniform(key, np.arange(len(sizes)), 1)[:, 0]
    owners = np.empty(len(sizes), np.int64)
    loads = [(0, lane) for lane in range(lanes)]
    for item in np.argsort(-sizes * (1 + _IMBALANCE * noise), kind="stable").tolist():
        load, lane = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[item]), lane))
        owners[item] = lane
    return owners


def _snapped(cuts: Array, bounds: Array, reach: float) -> Array:
    """Each cut, or the nearest of the rising `bounds` if that is within reach."""
    above = bounds.searchsorted(cuts).clip(0, len(bounds) - 1)
    low, high = bounds[np.maximum(above - 1, 0)], bounds[above]
    nearest = np.where(cuts - low <= high - cuts, low, high)
    return np.where(np.abs(nearest - cuts) <= reach, nearest, cuts)


def _permutation(count: int, key: int) -> Array:
    return hashing.permute(key, np.arange(count), count, count)
