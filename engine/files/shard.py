"""Which rows of which files a source gives in one pass: file order, shards and `num_samples`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...schema.errors import PipelineError
from ..kernels import hashing
from ..operators.base import ENDLESS
from ..runtime.context import DrawSite, PassContext
from ..runtime.settings import available_cpus
from .catalog import Catalog


class Segment(NamedTuple):
    """A run of one file's rows. `stop` may lie past the file's end."""

    file: int
    start: int = 0
    stop: int = ENDLESS


@dataclass(frozen=True, eq=False)
class FileShard:
    """`site` shuffles the files. With `equal_rows`, their rows are cut into `num_shards` equal
    stretches; otherwise the files are dealt out before they are shuffled."""

    catalog: Catalog
    site: DrawSite | None = None
    num_shards: int = 1
    shard_id: int = 0
    equal_rows: bool = False
    limit: int = ENDLESS
    limit_is_from_schema: bool = False

    @property
    def numbers(self) -> range:
        everything = range(len(self.catalog.files))
        return everything if self.equal_rows else everything[self.shard_id :: self.num_shards]

    def key(self, context: PassContext) -> int | None:
        """All that the order of a pass depends on."""
        return None if self.site is None else hashing.combine(context.key(self.site), 1)

    def reach(self, limit: int, context: PassContext) -> int:
        limit = min(limit, self.limit)
        shards = self.num_shards if self.equal_rows else 1
        rows = -(-self._total(min(limit * shards, ENDLESS), context) // shards)
        self.notice_end(rows, context)
        return rows

    def segments(self, context: PassContext) -> list[Segment]:
        """The shard's rows in the order of this pass, before `limit` is applied."""
        numbers = shuffled(self.numbers, self.key(context))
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

    def limited_segments(self, context: PassContext) -> list[Segment]:
        """`segments`, cut off at `limit`, for which the first files must be counted."""
        segments, wanted = self.segments(context), self.limit
        if wanted == ENDLESS:
            return segments
        kept = []
        for number, start, stop in segments:
            if wanted:
                kept.append(
                    Segment(number, start, self.catalog.count(number, min(stop, start + wanted)))
                )
                wanted -= kept[-1].stop - start
        self.notice_end(self.limit - wanted, context)
        return kept

    def notice_end(self, rows: int, context: PassContext) -> None:
        """Warn, once an iterator, if `rows` has come to a schema's limit and more rows exist."""
        if rows == self.limit and self.limit_is_from_schema:
            context.runtime.note(
                (FileShard, self.limit), lambda: self._warn_if_cut(context), self.catalog
            )

    def _warn_if_cut(self, context: PassContext) -> None:
        with suppress(PipelineError):
            if replace(self, limit=ENDLESS).reach(self.limit + 1, context) > self.limit:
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


def shuffled(numbers: Sequence[int], key: int | None) -> list[int]:
    count = len(numbers)
    if key is None or count < 2:
        return list(numbers)
    return [numbers[at] for at in hashing.permute(key, np.arange(count), count, count).tolist()]


def scan_threads(context: PassContext) -> int:
    return context.runtime.settings.workers or available_cpus()
