"""The operators that read files by position: row by row, or in shuffled chunks."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from ...schema import offsets
from ...schema.column import ColumnSpec
from ...schema.types import Array
from ..kernels import hashing
from ..operators.base import ENDLESS, After, Operator, State, Stream
from ..operators.cursors import CursorForm, is_count
from ..operators.shuffle import Shuffle
from ..runtime.context import Lane, PassContext
from ..runtime.lookahead import ahead
from ..runtime.task import Place, Stage
from ..runtime.work import Work
from .dealing import lane_share
from .format import Format
from .layout import PassLayout
from .requests import serve
from .shard import FileShard, of_recent_pass, scan_threads, shuffled

# Frozen, like every size that decides an order: chunks are shuffled among this many files.
FILES_IN_GROUP = 64
LEAST_WINDOW = 16


@dataclass(frozen=True, eq=False, repr=False)
class FileSource(Operator):
    shard: FileShard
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
        return self.shard.site is not None

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, partial(serve, self.format), Place.BUILT_IN),)

    @property
    def remark(self) -> str:
        return self.note

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        names = [name for name in self.columns if name in wanted] or self.columns[:1]
        return replace(self, format=self.format.project(names))

    def reach(self, limit: int, context: PassContext) -> int:
        return self.shard.reach(limit, context)


@dataclass(frozen=True, eq=False, repr=False)
class IndexedFiles(FileSource):
    # Set by the optimizer, when the rows of each take go straight into batches of this size.
    batch_rows: int = 0

    @cached_property
    def indexed(self) -> bool:
        return True

    def reach(self, limit: int, context: PassContext) -> int:
        rows = self._layout(context).reach(min(limit, self.shard.limit), scan_threads(context))
        self.shard.notice_end(rows, context)
        return rows

    def take(self, positions: Array, context: PassContext) -> Work:
        layout = self._layout(context)
        # The `reach` that allowed these positions may have been made in another pass.
        layout.reach(int(positions.max()) + 1, 1)
        # What comes back from another machine may be read-only, and has been copied anyway.
        size = self.batch_rows * (context.runtime.settings.executor != "ray")
        return context.work(
            self.stages[0], args=(layout.request(positions), size), ordinals=positions
        )

    @cached_property
    def _layouts(self) -> dict[Lane | None, dict[Hashable, PassLayout]]:
        """They are kept here, since each `data[i]` has a runtime of its own."""
        return {}

    def _layout(self, context: PassContext) -> PassLayout:
        return of_recent_pass(
            self._layouts.setdefault(context.lane, {}),
            (self.shard.key(context), context.lane and context.dealing_key()),
            lambda: PassLayout(self.shard.catalog, self.shard.segments(context)),
        )


@dataclass(frozen=True, eq=False, repr=False)
class FileWindows(Shuffle):
    """A source's own windows, which its lanes share out so that together they fit in memory."""

    def window_in(self, context: PassContext) -> int:
        return lane_share(self.window, context, LEAST_WINDOW)


@dataclass(frozen=True, eq=False, repr=False)
class ShuffledChunks(FileSource):
    """Indexed files as a stream of chunks in random order, so that each is read once, and whole.

    Chunks are the format's own or, with `chunk_rows`, runs of that many rows. A task reads a load
    of `chunks_in_load` of them, in the order in which they lie.
    """

    chunk_rows: int | None
    chunks_in_load: int

    def cursor_form(self, state: State) -> CursorForm:
        return {"group": is_count, "row": is_count}

    def stream(self, context: PassContext, state: State) -> Stream:
        return ahead(self._requests(context, state), context, context.runtime.sizer(self.name))

    def _requests(self, context: PassContext, state: State) -> Iterator[tuple[Work, After]]:
        segments, key = self.shard.limited_segments(context), self.shard.key(context) or 0
        first_group, skip = state.get("group", 0), state.get("row", 0)
        # Under lanes, either the runs get shorter, or the loads have fewer chunks.
        load = self.chunks_in_load
        load = load if self.chunk_rows else lane_share(load, context, 1)
        for group in range(first_group, -(-len(segments) // FILES_IN_GROUP)):
            members = segments[group * FILES_IN_GROUP :][:FILES_IN_GROUP]
            layout = PassLayout(self.shard.catalog, members)
            total = layout.reach(ENDLESS, scan_threads(context))
            bounds = layout.bounds()
            if self.chunk_rows:
                rows = lane_share(self.chunk_rows, context, LEAST_WINDOW)
                bounds = np.append(np.arange(0, total, rows), total)
            order = shuffled(range(len(bounds) - 1), hashing.combine(key, group))
            row = 0
            for first, stop in pairwise([*range(0, len(order), load), len(order)]):
                chunks = np.sort(order[first:stop])
                lengths = bounds[chunks + 1] - bounds[chunks]
                start, row = max(row, skip), row + int(lengths.sum())
                if start < row:
                    positions = offsets.spans(bounds[chunks], lengths)[start - row :]
                    work = context.work(self.stages[0], args=(layout.request(positions),))
                    yield work, partial(_state_in_group, group, start)
            skip = 0


def _state_in_group(group: int, start: int, rows: int) -> State:
    return {"group": group, "row": start + rows}
