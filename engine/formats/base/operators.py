"""The operators that read files by position: row by row, or in shuffled chunks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from ....schema import offsets
from ....schema.column import ColumnSpec
from ....schema.types import Array
from ...execution.lap import Lap
from ...execution.lookahead import ahead
from ...execution.task import Place, Stage
from ...execution.work import Work
from ...kernels import hashing
from ...operators.base import ENDLESS, After, Operator, State, Stream
from .format import Format
from .layout import Layout
from .requests import serve
from .share import Share, scan_threads, shuffled

# Frozen, like every size that decides an order: chunks are shuffled among this many files.
FILES_IN_GROUP = 64

# Passes of a `repeat` overlap a little, and each has its own order of files.
_KEPT_LAYOUTS = 4


@dataclass(frozen=True, eq=False, repr=False)
class FileSource(Operator):
    share: Share
    format: Format
    note: str

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.declared)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {spec.name: spec for spec in self.format.specs}

    @cached_property
    def varies(self) -> bool:
        return self.share.site is not None

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, partial(serve, self.format), Place.BUILT_IN),)

    @property
    def remark(self) -> str:
        return self.note

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        names = [name for name in self.columns if name in wanted] or self.columns[:1]
        return replace(self, format=self.format.project(names))

    def reach(self, limit: int, lap: Lap) -> int:
        return self.share.reach(limit, lap)


@dataclass(frozen=True, eq=False, repr=False)
class IndexedFiles(FileSource):
    @cached_property
    def indexed(self) -> bool:
        return True

    def reach(self, limit: int, lap: Lap) -> int:
        rows = self._layout(lap).reach(min(limit, self.share.limit), scan_threads(lap))
        self.share.notice_end(rows, lap)
        return rows

    def take(self, positions: Array, lap: Lap) -> Work:
        layout = self._layout(lap)
        # The `reach` that allowed these positions may have been made in another pass.
        layout.reach(int(positions.max()) + 1, 1)
        return lap.work(self.stages[0], args=(layout.request(positions),), ordinals=positions)

    @cached_property
    def _layouts(self) -> dict[int | None, Layout]:
        """They are kept here, since each `data[i]` has a runtime of its own."""
        return {}

    def _layout(self, lap: Lap) -> Layout:
        layouts, key = self._layouts, self.share.key(lap)
        if (layout := layouts.get(key)) is None:
            layout = layouts[key] = Layout(self.share.catalog, self.share.segments(lap))
            for old in list(layouts)[:-_KEPT_LAYOUTS]:
                layouts.pop(old, None)
        return layout


@dataclass(frozen=True, eq=False, repr=False)
class ShuffledChunks(FileSource):
    """Indexed files as a stream of chunks in random order, so that each is read once, and whole.

    Chunks are the format's own or, with `chunk_rows`, runs of that many rows. A task reads a load
    of `chunks_in_load` of them, in the order in which they lie.
    """

    chunk_rows: int | None
    chunks_in_load: int

    def stream(self, lap: Lap, state: State) -> Stream:
        return ahead(self._requests(lap, state), lap, lap.runtime.pace(self.name))

    def _requests(self, lap: Lap, state: State) -> Iterator[tuple[Work, After]]:
        segments, key = self.share.limited_segments(lap), self.share.key(lap) or 0
        first_group, skip = state.get("group", 0), state.get("row", 0)
        for group in range(first_group, -(-len(segments) // FILES_IN_GROUP)):
            members = segments[group * FILES_IN_GROUP :][:FILES_IN_GROUP]
            layout = Layout(self.share.catalog, members)
            total = layout.reach(ENDLESS, scan_threads(lap))
            bounds = layout.bounds()
            if self.chunk_rows:
                bounds = np.append(np.arange(0, total, self.chunk_rows), total)
            order = shuffled(range(len(bounds) - 1), hashing.combine(key, group))
            row = 0
            for first, stop in pairwise([*range(0, len(order), self.chunks_in_load), len(order)]):
                chunks = np.sort(order[first:stop])
                lengths = bounds[chunks + 1] - bounds[chunks]
                start, row = max(row, skip), row + int(lengths.sum())
                if start < row:
                    positions = offsets.spans(bounds[chunks], lengths)[start - row :]
                    work = lap.work(self.stages[0], args=(layout.request(positions),))
                    yield work, partial(_state_in_group, group, start)
            skip = 0


def _state_in_group(group: int, start: int, rows: int) -> State:
    return {"group": group, "row": start + rows}
