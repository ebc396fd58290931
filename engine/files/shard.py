"""Which rows of which files a source gives in one pass: file order, shards, lanes and limits."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ...schema.errors import PipelineError
from ..kernels import hashing
from ..operators.base import ENDLESS
from ..runtime.context import DrawSite, PassContext
from ..runtime.settings import available_cpus
from .catalog import Catalog
from .dealing import Deal
from .segments import Segment, rows_in, shared

Value = TypeVar("Value")

# Passes of a `repeat` overlap a little, and each has its own order of files.
_KEPT_PASSES = 4


@dataclass(frozen=True, eq=False)
class FileShard:
    """`site` shuffles the files. With `equal_rows`, their rows are cut into `num_shards` equal
    stretches; otherwise the files are dealt out before they are shuffled. `is_streamed` says that
    they will be read from their starts, and not through an index."""

    catalog: Catalog
    site: DrawSite | None = None
    num_shards: int = 1
    shard_id: int = 0
    equal_rows: bool = False
    limit: int = ENDLESS
    limit_is_from_schema: bool = False
    is_streamed: bool = False

    @property
    def numbers(self) -> range:
        everything = range(len(self.catalog.files))
        return everything if self.equal_rows else everything[self.shard_id :: self.num_shards]

    def key(self, context: PassContext) -> int | None:
        """All that the order of a pass depends on, once its files have been dealt to the lanes."""
        return None if self.site is None else hashing.combine(context.key(self.site), 1)

    def reach(self, limit: int, context: PassContext) -> int:
        if context.lane:
            rows = 0
            for segment in self.segments(context):
                if rows < limit:
                    rows += rows_in(self.catalog, segment, limit - rows)
            return min(rows, limit)
        limit = min(limit, self.limit)
        shards = self.num_shards if self.equal_rows else 1
        rows = -(-self._total(min(limit * shards, ENDLESS), context) // shards)
        self.notice_end(rows, context)
        return rows

    def segments(self, context: PassContext) -> list[Segment]:
        """The rows of this pass and lane, in order. They may run past `limit`."""
        if context.lane is None:
            return self._segments(self.key(context), context)
        key = (context.dealing_key(), context.lane.count)
        whole, deal = of_recent_pass(self._deals, key, lambda: self._deal(*key, context))
        portions = deal.portions(context.lane.index)
        return [
            shared(self.catalog, whole[portions[at].item], portions[at], self.is_streamed)
            for at in shuffled(range(len(portions)), self.key(context))
        ]

    def limited_segments(self, context: PassContext) -> list[Segment]:
        """`segments`, cut off at `limit`, for which the first files must be counted."""
        segments = self.segments(context)
        return segments if context.lane else self._limited(segments, context)

    def notice_end(self, rows: int, context: PassContext) -> None:
        """Warn, once an iterator, if `rows` has come to a schema's limit and more rows exist."""
        if rows == self.limit and self.limit_is_from_schema:
            context.runtime.note(
                (FileShard, self.limit), lambda: self._warn_if_cut(context), self.catalog
            )

    @cached_property
    def _deals(self) -> dict[Hashable, tuple[list[Segment], Deal]]:
        return {}

    def _deal(self, key: int, lanes: int, context: PassContext) -> tuple[list[Segment], Deal]:
        order = None if self.site is None else key
        segments = self._limited(self._segments(order, context), context)
        sizes = [
            self.catalog.files[segment.file].size
            if segment.stop == ENDLESS
            else segment.stop - segment.start
            for segment in segments
        ]
        return segments, Deal(np.array(sizes, np.int64), lanes, key)

    def _segments(self, key: int | None, context: PassContext) -> list[Segment]:
        numbers = shuffled(self.numbers, key)
        if not self.equal_rows:
            return list(map(Segment, numbers))
        total = self._total(ENDLESS, context)
        wanted = -(-total // self.num_shards)
        skip, segments = self.shard_id * wanted % max(total, 1), []
        for number in numbers * 2:
            rows = self.catalog.count(number)
            if skip < rows and wanted:
                segments.append(Segment(number, skip, min(rows, skip + wanted)))
                wanted -= segments[-1].stop - skip
            skip = max(skip - rows, 0)
        return segments

    def _limited(self, segments: list[Segment], context: PassContext) -> list[Segment]:
        if (wanted := self.limit) == ENDLESS:
            return segments
        kept = []
        for number, start, stop, *_ in segments:
            if wanted:
                kept.append(
                    Segment(number, start, self.catalog.count(number, min(stop, start + wanted)))
                )
                wanted -= kept[-1].stop - start
        self.notice_end(self.limit - wanted, context)
        return kept

    def _warn_if_cut(self, context: PassContext) -> None:
        everything, context = replace(self, limit=ENDLESS), context._replace(lane=None)
        with suppress(PipelineError):
            if everything.reach(self.limit + 1, context) > self.limit:
                warnings.warn(
                    f"{self.catalog.stage} stops after {self.limit} rows, the schema's numRows, "
                    "but the files hold more. Remove numRows to read them all.",
                    stacklevel=2,
                )

    def _total(self, limit: int, context: PassContext) -> int:
        if limit == ENDLESS:
            self.catalog.prepare(self.numbers, scan_threads(context))
        rows = 0
        for number in self.numbers:
            if rows < limit:
                rows += self.catalog.count(number, limit - rows)
        return rows


def of_recent_pass(kept: dict[Hashable, Value], key: Hashable, make: Callable[[], Value]) -> Value:
    """What belongs to the pass with this key. Only the last few are kept."""
    if (value := kept.get(key)) is None:
        value = kept[key] = make()
        for old in list(kept)[:-_KEPT_PASSES]:
            kept.pop(old, None)
    return value


def shuffled(numbers: Sequence[int], key: int | None) -> list[int]:
    count = len(numbers)
    if key is None or count < 2:
        return list(numbers)
    return [numbers[at] for at in hashing.permute(key, np.arange(count), count, count).tolist()]


def scan_threads(context: PassContext) -> int:
    return context.runtime.settings.workers or available_cpus()
