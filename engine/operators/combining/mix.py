"""`mix`: rows from several inputs, in shares of rows or of a column's items."""

from __future__ import annotations

import bisect
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ....schema.types import Array
from ...kernels import hashing
from ...runtime.context import DrawSite, PassContext
from ..base import ENDLESS, Piece, State, Stream, stateless
from ..cursors import Check, CursorForm, each, is_count, list_of, of_form, optional
from ..feed import Feed
from ..lengths import lengths_of
from ..order import Reorder
from .concat import Union
from .weaving import weave

_WEIGH_A_SEQUENCE = "weigh_by needs a column of sequences, such as tokens"


class Phase(NamedTuple):
    """The weights from `start` on, which counts rows or items over all lanes."""

    start: int
    weights: tuple[float, ...]


class Progress(NamedTuple):
    """How far a mix has come, apart from the cursors of its inputs."""

    # The rows, or the items if rows are weighed, that have gone out.
    total: int
    # The items that each input has given since the weights last changed.
    spent: Array
    # For each input, the rows that were in an open window when a state was adapted. They go first.
    owed: Array
    ended: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Mix(Union):
    """By rows, each row's draw picks an input by weight, among those that have not run out.

    With `weigh_by`, the input that is furthest behind its share of the items goes next.
    """

    schedule: tuple[Phase, ...]
    until_all_end: bool
    site: DrawSite
    weigh_by: str | None = None
    # Named inputs draw by their names, so that others can come and go.
    names: tuple[str, ...] | None = None

    @cached_property
    def indexed(self) -> bool:
        return False

    @cached_property
    def endless(self) -> bool:
        last = self.schedule[-1].weights
        used = [item.endless for item, weight in zip(self.inputs, last, strict=True) if weight]
        return any(used) if self.until_all_end else all(used)

    @cached_property
    def may_be_rechosen(self) -> bool:
        return bool(self.names or self.weigh_by) or super().may_be_rechosen

    def check(self) -> None:
        super().check()
        self.require([self.weigh_by] if self.weigh_by else ())

    def needs(self, wanted: frozenset[str]) -> frozenset[str]:
        return wanted.union([self.weigh_by] if self.weigh_by else ())

    def input_context(self, number: int, context: PassContext) -> PassContext:
        if self.names is None:
            return super().input_context(number, context)
        return context.branch(0, zlib.crc32(self.names[number].encode()) + 1)

    def reach(self, limit: int, context: PassContext) -> int:
        if not self.until_all_end or len(self.schedule) > 1:
            return super(Reorder, self).reach(limit, context)
        used = (number for number, weight in enumerate(self.schedule[0].weights) if weight)
        lengths = (self.inputs[n].reach(limit, self.input_context(n, context)) for n in used)
        return min(limit, sum(lengths))

    def cursor_form(self, state: State) -> CursorForm:
        counts = self._for_each([is_count] * len(self.inputs))
        return {
            "inputs": self._for_each([item.accepts for item in self.inputs]),
            "ended": list_of(lambda label: label in self.labels),
            "owed": optional(counts),
            "removed": optional(lambda value: isinstance(value, Mapping)),
            **({"total": is_count, "spent": counts} if self.weigh_by else {}),
        }

    def stream(self, context: PassContext, state: State) -> Stream:
        feeds = {
            number: Feed(self.inputs[number], self.input_context(number, context), cursor)
            for number, cursor in enumerate(self.unpacked(state.get("inputs"), {}))
        }
        progress, sizer = self.progress_at(state), context.runtime.sizer(self.name)
        agreement, removed = self.agreement(context), state.get("removed")
        if self._weights(progress, context)[0][0] and (first := feeds[0].peek(1)):
            (agreement.guess if state else agreement.learn)(first[0].block)
        while True:
            began, count = time.perf_counter(), min(sizer.rows, context.rows_wanted)
            if not len(picks := self._choose(progress, count, feeds, context)):
                return
            if woven := weave(feeds, picks, sizer, self.columns, began):
                block, picks = woven.block, picks[: len(woven.block)]
                sizes = np.ones(len(block), np.int64)
                if self.weigh_by:
                    piece = Piece(block, progress.total, stateless)
                    lengths, faults = lengths_of(piece, self.weigh_by, _WEIGH_A_SEQUENCE)
                    block, sizes = block.with_faults(faults), _sizes(lengths, piece, self.weigh_by)
                after = partial(self.advanced, progress, picks, sizes, context)
                yield (
                    agreement.checked(block, picks),
                    partial(self.state, woven.states, after, removed),
                )
                progress = after(len(block))
            elif (rest := self.without(progress, int(picks[0]))) is None:
                return
            else:
                progress = rest

    @property
    def labels(self) -> Sequence[str] | range:
        """What stands for each input in a cursor."""
        return self.names or range(len(self.inputs))

    def unpacked(self, values: Any, default: Any) -> list[Any]:
        """A cursor's value for each input."""
        return [default if values is None else values[label] for label in self.labels]

    def packed(self, values: Sequence[Any]) -> Any:
        return dict(zip(self.names, values, strict=True)) if self.names else list(values)

    def progress_at(self, state: State) -> Progress:
        spent, owed = (np.array(self.unpacked(state.get(key), 0)) for key in ("spent", "owed"))
        ended = tuple(map(list(self.labels).index, state.get("ended", ())))
        return Progress(state.get("total" if self.weigh_by else "at", 0), spent, owed, ended)

    def state(
        self,
        cursors: Callable[[int], Mapping[int, State]],
        progress: Callable[[int], Progress],
        removed: State | None,
        rows: int,
    ) -> State:
        total, spent, owed, ended = progress(rows)
        state = {
            "inputs": self.packed(list(cursors(rows).values())),
            "ended": [self.labels[number] for number in ended],
        }
        state |= {"total": total, "spent": self.packed(spent.tolist())} if self.weigh_by else {}
        state |= {"owed": self.packed(owed.tolist())} if owed.any() else {}
        return state | ({"removed": removed} if removed else {})

    def drawn(self, progress: Progress, count: int, context: PassContext) -> Array:
        """The inputs of up to `count` next rows, by rows. None are left once all have ended."""
        if progress.owed.any():
            return np.repeat(np.arange(len(self.inputs)), np.minimum(progress.owed, count))[:count]
        weights, room = self._weights(progress, context)
        if not len(alive := np.flatnonzero(weights)):
            return alive
        ordinals = np.arange(progress.total, progress.total + min(count, room))
        draws = hashing.uniform(context.key(self.site), ordinals, 1)[:, 0]
        bounds = np.cumsum(weights[alive])
        picks: Array = alive[np.searchsorted(bounds[:-1], draws * bounds[-1], side="right")]
        return picks

    def without(self, progress: Progress, number: int) -> Progress | None:
        """The progress once that input has run out, or None if that ends the mix."""
        if progress.owed[number]:
            return progress._replace(owed=progress.owed * (np.arange(len(self.inputs)) != number))
        return progress._replace(ended=(*progress.ended, number)) if self.until_all_end else None

    def _choose(
        self, progress: Progress, count: int, feeds: Mapping[int, Feed], context: PassContext
    ) -> Array:
        if self.weigh_by is None or progress.owed.any():
            return self.drawn(progress, count, context)
        weights, room = self._weights(progress, context)
        due = []
        for number in np.flatnonzero(weights).tolist():
            feed, share = feeds[number], weights[number] / weights.sum()
            pieces = feed.peek(max(1, int(count * share)), most=2 * count)
            sizes = np.concatenate([[0] * (not pieces), *map(self._measure, pieces)]).astype(
                np.int64
            )
            key = hashing.combine(self.input_context(number, context).key(self.site), 1)
            # A row is due at a random point within its items. Otherwise every lane would start with
            # the same input.
            within = hashing.uniform(key, np.arange(feed.at, feed.at + len(sizes)), 1)[:, 0]
            times = (progress.spent[number] + np.cumsum(sizes) - within * sizes) / share
            due.append((times, sizes, np.full(len(sizes), number)))
        if not due:
            return np.empty(0, np.int64)
        times, sizes, numbers = map(np.concatenate, zip(*due, strict=True))
        order = np.argsort(times, kind="stable")
        # The order is known only as far as every input has been read.
        order = order[times[order] <= min(known[-1] for known, _, _ in due)][:count]
        picks: Array = numbers[order[np.cumsum(sizes[order]) - sizes[order] < room]]
        return picks

    def _measure(self, piece: Piece) -> Array:
        assert self.weigh_by is not None
        return _sizes(lengths_of(piece, self.weigh_by, _WEIGH_A_SEQUENCE)[0], piece, self.weigh_by)

    def _weights(self, progress: Progress, context: PassContext) -> tuple[Array, int]:
        """The weights of the inputs that have not ended, and for how long they hold."""
        starts = self._starts(context)
        number = bisect.bisect_right(starts, progress.total) - 1
        weights = np.array(self.schedule[number].weights, np.float64)
        weights[list(progress.ended)] = 0
        return weights, [*starts, ENDLESS][number + 1] - progress.total

    def _starts(self, context: PassContext) -> list[int]:
        lanes = context.lane.count if context.lane else 1
        return [-(-phase.start // lanes) for phase in self.schedule]

    def advanced(
        self, progress: Progress, picks: Array, sizes: Array, context: PassContext, rows: int
    ) -> Progress:
        total, inputs = progress.total + int(sizes[:rows].sum()), len(self.inputs)
        if progress.owed.any():
            owed = progress.owed - np.bincount(picks[:rows], minlength=inputs)
            return progress._replace(total=total, owed=owed)
        spent = progress.spent + np.bincount(picks[:rows], sizes[:rows], inputs).astype(np.int64)
        has_changed = any(progress.total < start <= total for start in self._starts(context))
        return progress._replace(total=total, spent=spent * (not has_changed))

    def _for_each(self, checks: Sequence[Check]) -> Check:
        return of_form(dict(zip(self.names, checks, strict=True))) if self.names else each(checks)


def _sizes(lengths: Array, piece: Piece, name: str) -> Array:
    """What each row counts for. An empty or failed one counts 1, so that its input moves on."""
    sizes: Array = np.maximum(lengths, 1)
    sizes[[fault.row for fault in piece.block.faults if fault.column in (None, name)]] = 1
    return sizes
