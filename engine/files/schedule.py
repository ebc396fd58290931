"""The parts that a streamed pass reads, and the tasks that read them ahead of their turn."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from threading import Event
from weakref import WeakSet

from ...schema.errors import PipelineError
from ..blocks.block import Block
from ..blocks.gathering import Excerpt
from ..kernels import hashing
from ..operators.base import ENDLESS
from ..runtime.context import PassContext
from ..runtime.read_ahead import ReadAhead
from ..runtime.workers.threads import ThreadExecutor
from ..storage.parallel import REQUESTS_AT_ONCE
from .format import RUN_BYTES, Format, Rows
from .operators import FILES_IN_GROUP, FileSource
from .requests import serve
from .segments import Stretch, stretches
from .shard import scan_threads, shuffled

# An open part holds its current run, those read ahead, and the format's own buffers.
_RUNS_IN_SLOT = 5
# A lane counts as this many slots, since it also holds a window and blocks for each of its sources.
_SLOTS_A_LANE = 12
_LEAST_RUN_BYTES = 1 << 16
_MOST_RUN_BYTES = 1 << 24
_LEAST_REMOTE_EARLY = 4
_SLOTS_A_WORKER = 4
# Parts that are opened early may take this share of the budget, by these guesses at their size.
_EARLY_SHARE = 0.25
_USUAL_SLOT_BYTES = 1 << 22
_LARGEST_SLOT_BYTES = 1 << 26
# A shuffle is poor if there are fewer parts than this, and one is longer than so many windows.
_FEW = 8


class Slot:
    """A cursor on one open stretch. `place` is its group, its number there, and its next row."""

    def __init__(self, runs: Iterator[Rows], place: tuple[int, int, int]) -> None:
        self.place = place
        self._runs = runs
        self._run: Rows | None = None
        self._used = 0
        self._row_bytes = 0.0

    def pull(self, most: int) -> Rows | None:
        if (run := self._run or next(self._runs, None)) is None:
            return None
        if not self._used:
            self._row_bytes = run.nbytes / len(run)
        start, stop = self._used, min(self._used + most, len(run))
        self._run, self._used = (run, stop) if stop < len(run) else (None, 0)
        group, number, row = self.place
        self.place = group, number, row + stop - start
        if isinstance(run, Block) and stop - start < len(run):
            return Excerpt(run, start, stop, self._row_bytes)
        return run.slice(start, stop)


class Schedule:
    """Stretches are numbered within groups of files. A group is listed when it is reached."""

    def __init__(self, source: FileSource, context: PassContext, width: int, turn: int) -> None:
        shard, is_mixed = source.shard, turn < ENDLESS
        self._source, self._context, self._catalog = source, context, shard.catalog
        self._width, self._turn = width, turn
        self._segments = shard.limited_segments(context) if is_mixed else shard.segments(context)
        self._key = shard.key(context) if is_mixed else None
        self._group_size = FILES_IN_GROUP if is_mixed else 1
        self._groups: dict[int, list[Stretch]] = {}
        self._early: dict[tuple[int, int], Slot] = {}
        # The place that was last looked from, and the pass's rows at the first look and the next.
        self._looked_from: tuple[int, int] | None = None
        self._first_look = self._next_look = 0
        # The event is set once a slot has made way for another.
        self._opened, self._under_way = 0, Event()
        self._is_remote, threads = self._catalog.files[0].is_remote, scan_threads(context)
        self._most_early = max(width, threads, _LEAST_REMOTE_EARLY * self._is_remote)
        self._at_once = self._most_early if self._is_remote else threads + 1
        self._enough_slots = _SLOTS_A_WORKER * threads
        # The slots of all sources in the iterator, since they share its budget.
        self._open: WeakSet[Slot] = context.runtime.note(Slot, WeakSet)
        # With enough parts to keep the workers busy, each is decoded while still in the cache.
        parts = len(self._open) + min(width, len(self._segments))
        is_local = context.runtime.settings.executor != "ray" and not self._is_remote
        self._decodes = is_local and parts >= self._enough_slots
        if is_mixed and context.lane is None and len(self._segments) < _FEW:
            context.runtime.note(Schedule, self._warn_if_hardly_mixed, self._catalog)

    def first_from(self, group: int, number: int) -> tuple[int, int] | None:
        """The place of this stretch or, if its group has ended, of the next one."""
        while group * self._group_size < len(self._segments):
            if number < len(self._stretches(group)):
                return group, number
            group, number = group + 1, 0
        return None

    def open(self, group: int, number: int, row: int) -> Slot:
        for old in [old for old in self._groups if old < group]:
            del self._groups[old]
        self._opened += 1
        if self._opened > self._width:
            self._under_way.set()
        slot = self._early.pop((group, number), None) or self._start(group, number, row)
        self._open.add(slot)
        return slot

    def open_early(self, group: int, number: int, at: int) -> None:
        """Start on the stretches from this one on. A failure waits until its file is needed.

        A few start at once, and the others in step with `at`, the rows that the pass has given.
        Otherwise the later stages would wait behind them all, and then have no reading to overlap.
        """
        if self._looked_from != (group, number):
            self._looked_from, self._first_look = (group, number), at
        elif at < self._next_look:
            return
        self._next_look, due = ENDLESS, self._first_look
        runtime, expected, most = self._context.runtime, 0, self._most_early
        if runtime.settings.executor == "inline":
            return
        if len(self._open) - self._width >= self._enough_slots:
            # Other lanes or sources keep the workers busy, and only a wait is worth hiding.
            most = int(self._is_remote)
        with suppress(PipelineError):
            for count in range(most):
                if (place := self.first_from(group, number)) is None:
                    return
                part = self._stretches(place[0])[place[1]].part
                due += (part.rows or 0) * (count >= self._at_once)
                if at < due:
                    self._next_look = due
                    return
                expected += min(part.nbytes or _USUAL_SLOT_BYTES, _LARGEST_SLOT_BYTES)
                if expected > runtime.settings.memory_budget * _EARLY_SHARE:
                    return
                if place not in self._early and runtime.has_room(0, _EARLY_SHARE):
                    self._early[place] = self._start(*place, 0)
                group, number = place[0], place[1] + 1

    def _start(self, group: int, number: int, row: int) -> Slot:
        context, stretch = self._context, self._stretches(group)[number]
        stretch = stretch._replace(start=max(row, stretch.start))
        threads = None
        if self._catalog.files[stretch.file].is_remote:
            # These mostly wait, so they must not take the place of a task that would compute.
            threads = context.runtime.own(Schedule, lambda: ThreadExecutor(REQUESTS_AT_ONCE))
        runs = _sized_runs(self._source, stretch, context, self._open, self._width, self._under_way)
        if self._decodes:
            runs = map(partial(_decoded, self._source.format), runs)
        # Among many lanes a slot's turn comes seldom, so a whole turn ahead would only lie idle.
        rows = self._turn % ENDLESS // context.open_lanes
        name = f"{self._source.name} (reading)"
        ahead = ReadAhead(runs, context, name, rows=rows, threads=threads)
        return Slot(ahead, (group, number, stretch.start))

    def _stretches(self, group: int) -> list[Stretch]:
        if group not in self._groups:
            segments = self._segments[group * self._group_size : (group + 1) * self._group_size]
            self._catalog.map(self._catalog.parts, [segment.file for segment in segments])
            found = [item for segment in segments for item in stretches(self._catalog, segment)]
            key = None if self._key is None else hashing.combine(self._key, group)
            self._groups[group] = [found[at] for at in shuffled(range(len(found)), key)]
        return self._groups[group]

    def _warn_if_hardly_mixed(self) -> None:
        found, window = self._stretches(0), self._width * self._turn
        rows = [min(item.part.rows or 0, item.stop) - item.start for item in found]
        if 0 < len(found) < _FEW and max(rows) > _FEW * window:
            warnings.warn(
                f"{self._source.name} can hardly shuffle: a row group has {max(rows)} rows, there "
                f"are only {len(found)} to mix, and rows move only within windows of {window}. If "
                "the rows are sorted, write the files again with a row_group_size of at most "
                f"{sum(rows) // 64}, or pass shuffle=False and call .shuffle({sum(rows)}), which "
                "holds them all in memory.",
                stacklevel=2,
            )


def _decoded(format: Format, run: Rows) -> Block:
    return run if isinstance(run, Block) else serve(format, run)


def _sized_runs(
    source: FileSource,
    stretch: Stretch,
    context: PassContext,
    slots: WeakSet[Slot],
    width: int,
    under_way: Event,
) -> Iterator[Rows]:
    """The stretch's runs, each sized so that all the open slots fit in the budget."""
    runs = stretch.runs(source.shard.catalog, source.format)
    budget = context.runtime.settings.memory_budget
    # Short first runs bring a pass's first rows soon, and are made before it is known how many
    # slots there will be. In later files they would leave the workers idle. A part of known size
    # is left to its format, which may be best read whole.
    most = _MOST_RUN_BYTES if stretch.part.nbytes else _LEAST_RUN_BYTES
    fewest = max(width, _SLOTS_A_LANE * context.open_lanes if context.lane else 0)
    while True:
        context.ensure_open()
        most = _MOST_RUN_BYTES if under_way.is_set() else most
        share = budget // (_RUNS_IN_SLOT * max(len(slots), fewest))
        token = RUN_BYTES.set(min(max(share, _LEAST_RUN_BYTES), most))
        most = min(2 * most, _MOST_RUN_BYTES)
        try:
            run = next(runs)
        except StopIteration:
            return
        finally:
            RUN_BYTES.reset(token)
        if run is not None:
            yield run
