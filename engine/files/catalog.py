"""What has been learned about a dataset's files. It outlives iterators, and holds no rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...schema import dtype
from ...schema.column import ColumnSpec
from ...schema.errors import PipelineError, no_such_column
from ..blocks.block import Block
from ..operators.base import ENDLESS
from ..storage import UNKNOWN_DIGEST, File, current, summary
from ..storage.parallel import REQUESTS_AT_ONCE, Result, for_each
from .errors import reading, with_origin
from .format import Format, Part, Rows, SpanFormat
from .index import ChunkIndex, Index, SpanIndex
from .records import origin_of


class Catalog:
    """One version of the files, which it knows by number. Everything is found on first use."""

    def __init__(
        self,
        stage: str,
        files: Sequence[File],
        format: Format,
        names: Sequence[str] | None,
        index_dir: str | None = None,
    ) -> None:
        self.stage, self.files = stage, files
        self._given, self._names, self._index_dir = format, names, index_dir
        self._parts: dict[int, Sequence[Part]] = {}
        self._counts: dict[int, int] = {}
        self._summary = UNKNOWN_DIGEST

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (self.stage, self.files, self._given, self._names, self._index_dir)

    def refreshed(self) -> Catalog:
        """This catalog or, if a file has changed since it was made, a blank one."""
        try:
            files = current(self.files)
        except PipelineError as error:
            error.stage = self.stage
            raise
        if files == list(self.files):
            return self
        return Catalog(self.stage, files, self._given, self._names, self._index_dir)

    def subset(self, numbers: Sequence[int]) -> Catalog:
        """The catalog of only these files. It has the columns of the whole."""
        subset = Catalog(
            self.stage, [self.files[n] for n in numbers], self._given, self._names, self._index_dir
        )
        subset.format = self.format
        return subset

    def summary(self) -> str:
        if self._summary.endswith(UNKNOWN_DIGEST):
            self._summary = summary(self.files)
        return self._summary

    @cached_property
    def format(self) -> Format:
        """The format, resolved and with only the columns that the user named."""
        for file in self.files:
            with reading(self.stage, file):
                if (format := self._given.resolve(file)) is not None:
                    format = replace(format, columns=format.options.applied(format.specs))
                    break
        else:
            guessed = tuple(ColumnSpec(name, dtype.bytes) for name in self._names or ())
            format = replace(self._given, columns=self._given.columns or guessed)
        if self._names is None:
            return format
        known = [spec.name for spec in format.specs]
        for name in self._names:
            if name not in known:
                raise no_such_column(name, known, stage=self.stage, path=file.name)
        return format.project(self._names)

    @property
    def narrowest(self) -> Format:
        """The format that is cheapest to count rows with."""
        return self.format.project([spec.name for spec in self.format.specs[:1]])

    @cached_property
    def index(self) -> Index | None:
        """None if any file can only be read in order."""
        format = self.format

        def is_seekable(number: int) -> bool:
            with reading(self.stage, self.files[number]):
                return format.seekable(self.files[number])

        if not (is_seekable(0) and all(self.map(is_seekable, range(1, len(self.files))))):
            return None
        if isinstance(format, SpanFormat):
            return SpanIndex(self.stage, self.files, format, self._index_dir)
        return ChunkIndex(self.stage, self.files, format)

    def parts(self, number: int) -> Sequence[Part]:
        """A file's parts, each with its `first`."""
        if number not in self._parts:
            with reading(self.stage, self.files[number]):
                listed = self.format.parts(self.files[number])
            parts, first = [], 0
            for part in listed:
                first = first if part.first is None else part.first
                parts.append(part._replace(first=first))
                first += part.rows or 0
            self._parts[number] = parts
        return self._parts[number]

    def runs(self, format: Format, number: int, part: Part) -> Iterator[Rows]:
        """A part's rows in order, each with its origin, and undecoded where the format allows."""
        file, first = self.files[number], part.first or 0
        source: Iterator[Rows] | None = None
        while True:
            with reading(self.stage, file, first):
                source = source or format.read(file, part)
                run = next(source, None)
            if run is None:
                return
            if isinstance(run, Block):
                numbers = np.arange(first, first + len(run))
                run = with_origin(run, run.origin or origin_of(file, numbers))
            if len(run):
                yield run
            first += len(run)

    def count(self, number: int, limit: int = ENDLESS) -> int:
        """A file's rows, or `limit` if it has more. No value is checked."""
        if self.index is not None:
            return self.index.count(number, limit)
        if number not in self._counts:
            rows = 0
            for part in self.parts(number):
                rows += self.count_part(number, part, limit - rows)
                if rows >= limit:
                    return limit
            self._counts[number] = rows
        return min(self._counts[number], limit)

    def count_part(self, number: int, part: Part, limit: int = ENDLESS) -> int:
        """A part's rows or, if it has to be read for that, at least `limit` of them."""
        if part.rows is not None:
            return part.rows
        rows = 0
        for run in self.runs(self.narrowest, number, part):
            if (rows := rows + len(run)) >= limit:
                break
        return rows

    def prepare(self, numbers: Sequence[int], threads: int) -> None:
        """Count these files side by side. A failure waits until its file is really needed."""
        index = self.index
        is_known = self._counts.__contains__ if index is None else index.is_scanned

        def count(number: int) -> None:
            with suppress(PipelineError):
                self.count(number)

        self.map(count, [number for number in numbers if not is_known(number)], threads)

    def map(
        self, function: Callable[[int], Result], numbers: Sequence[int], threads: int = 1
    ) -> list[Result]:
        """`map` over files on `threads` threads or, to hide the wait for remote ones, on more."""
        if any(self.files[number].is_remote for number in numbers):
            threads = max(threads, REQUESTS_AT_ONCE)
        return for_each(function, numbers, threads)
