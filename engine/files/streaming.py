"""Reads files that have no index: one part after another, or several parts in turn."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from ..blocks.block import Block
from ..kernels import hashing
from ..operators.base import ENDLESS, After, State, Stream
from ..runtime.context import PassContext
from ..runtime.lookahead import ahead
from ..runtime.task import Stage
from ..runtime.workers.future import Future
from ..runtime.workers.threads import ThreadExecutor
from .format import Format, Part, SpanFormat
from .operators import FILES_IN_GROUP, FileSource
from .records import Records
from .shard import FileShard, shuffled

_OPENED_EARLY = 4

_Pieces: TypeAlias = Iterator[Records | Block]


class _Stretch(NamedTuple):
    """Rows `start` to `stop` of a part."""

    file: int
    part: Part
    start: int
    stop: int


@dataclass(frozen=True, eq=False, repr=False)
class StreamedFiles(FileSource):
    """With more than one lane, parts come in random order, and each gives `turn` rows at a time.

    The state has each lane's part and row, so a resumed run rereads only the parts that were open.
    """

    lanes: int = 1
    turn: int = ENDLESS

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return super().stages if isinstance(self.format, SpanFormat) else ()

    def stream(self, context: PassContext, state: State) -> Stream:
        pieces = self._pieces(context, state)
        if not self.stages:
            return ((piece, after) for piece, after in pieces if isinstance(piece, Block))
        works = ((context.work(self.stages[0], args=(piece,)), after) for piece, after in pieces)
        return ahead(works, context, context.runtime.sizer(self.name))

    def _pieces(
        self, context: PassContext, state: State
    ) -> Iterator[tuple[Records | Block, After]]:
        schedule = _Schedule(self.shard, self.format, context, mixed=self.lanes > 1)
        lanes = deque(_Lane(schedule, *saved) for saved in state.get("lanes", ()))
        group, number = state.get("next", (0, 0))
        used, at = state.get("turn", self.turn), state.get("at", 0)
        while at < self.shard.limit:
            most = min(self.turn - used, self.shard.limit - at)
            if lanes and most and (piece := lanes[0].pull(most)):
                places = [lane.place for lane in lanes]
                used, at = used + len(piece), at + len(piece)
                yield piece, partial(_state, places, [group, number], used, len(piece))
                continue
            if lanes and most:
                lanes.popleft()
            else:
                lanes.rotate(-1)
            used = 0
            if len(lanes) < self.lanes and (found := schedule.first_from(group, number)):
                group, number = found[0], found[1] + 1
                lanes.appendleft(_Lane(schedule, *found, 0))
                schedule.open_early(group, number)
            if not lanes:
                return
        self.shard.notice_end(at, context)


class _Schedule:
    """The parts of a pass, by group of files. A group's files are looked at when it is reached."""

    def __init__(self, shard: FileShard, format: Format, context: PassContext, mixed: bool) -> None:
        self._catalog = shard.catalog
        self._segments = shard.limited_segments(context) if mixed else shard.segments(context)
        self._key = shard.key(context) if mixed else None
        self._size = FILES_IN_GROUP if mixed else 1
        self._latest: tuple[int, list[_Stretch]] = (-1, [])
        self._format, self._runtime = format, context.runtime
        self._opening: dict[tuple[int, int], Future[_Pieces]] = {}

    def first_from(self, group: int, number: int) -> tuple[int, int] | None:
        while group * self._size < len(self._segments):
            if number < len(self.stretches(group)):
                return group, number
            group, number = group + 1, 0
        return None

    def stretches(self, group: int) -> list[_Stretch]:
        if self._latest[0] != group:
            found = list(self._find(group))
            key = None if self._key is None else hashing.combine(self._key, group)
            self._latest = group, [found[at] for at in shuffled(range(len(found)), key)]
        return self._latest[1]

    def pieces(self, group: int, number: int) -> _Pieces:
        if opening := self._opening.pop((group, number), None):
            return chain.from_iterable(map(Future.result, [opening]))
        file, part, _, _ = self.stretches(group)[number]
        return self._catalog.runs(self._format, file, part)

    def open_early(self, group: int, start: int) -> None:
        """Fetch the first pieces of the next remote parts, which would each be a wait."""
        for number, stretch in enumerate(self.stretches(group)[start:][:_OPENED_EARLY], start):
            if self._catalog.files[stretch.file].is_remote and (group, number) not in self._opening:
                threads = self._runtime.own(_Schedule, lambda: ThreadExecutor(_OPENED_EARLY))
                job = partial(_started, self.pieces(group, number))
                self._opening[group, number] = threads.submit(job)

    def _find(self, group: int) -> Iterator[_Stretch]:
        segments = self._segments[group * self._size : (group + 1) * self._size]
        listed = self._catalog.map(self._catalog.parts, [segment.file for segment in segments])
        for (number, start, stop), parts in zip(segments, listed, strict=True):
            first = 0
            for part in parts:
                rows = ENDLESS if part.rows is None else part.rows
                if len(parts) > 1 and (start, stop) != (0, ENDLESS):
                    rows = self._catalog.count_part(number, part)
                skip, end = max(start - first, 0), stop - first
                if skip < min(end, rows):
                    # A part that is wanted whole is read to its very end, where a checksum may be.
                    yield _Stretch(number, part, skip, end if end < rows else ENDLESS)
                first += rows if rows < ENDLESS else 0


class _Lane:
    """A cursor on one stretch. Rows before `row` are passed over without being decoded."""

    def __init__(self, schedule: _Schedule, group: int, number: int, row: int) -> None:
        *_, start, self._stop = schedule.stretches(group)[number]
        self._name = group, number
        self._pieces = schedule.pieces(group, number)
        self._piece: Records | Block | None = None
        self._row, self._piece_end = max(row, start), 0

    @property
    def place(self) -> tuple[int, int, int]:
        return *self._name, self._row

    def pull(self, most: int) -> Records | Block | None:
        if self._row >= self._stop:
            return None
        while self._piece is None or self._piece_end <= self._row:
            self._piece = next(self._pieces, None)
            if self._piece is None:
                return None
            self._piece_end += len(self._piece)
        start = self._row - self._piece_end + len(self._piece)
        count = min(most, min(self._stop, self._piece_end) - self._row)
        self._row += count
        return self._piece.slice(start, start + count)


def _started(pieces: _Pieces) -> _Pieces:
    return chain(list(islice(pieces, 1)), pieces)


def _state(
    places: list[tuple[int, int, int]], upcoming: list[int], used: int, length: int, rows: int
) -> State:
    """The other arguments describe the end of a piece of this length."""
    lanes = [list(place) for place in places]
    lanes[0][2] -= length - rows
    return {"lanes": lanes, "next": list(upcoming), "turn": used - length + rows}
