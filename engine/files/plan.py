"""Chooses how to read a source's files. The sizes here decide orders, so they are frozen."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from ...schema.errors import PipelineError
from ..blocks.block import Block
from ..operators.base import ENDLESS, Operator
from ..operators.shuffle import Shuffle
from ..runtime.context import DrawSite
from .format import Format
from .index import ChunkIndex
from .operators import FileWindows, IndexedFiles, ShuffledChunks
from .shard import FileShard
from .streaming import StreamedFiles

_WINDOW_ROWS = 1 << 14
_WINDOW_BYTES = 1 << 28
_SLOTS = 16
_CHUNKS_IN_WINDOW = 16
_RUNS_IN_WINDOW = 64
_LOAD_BYTES = 1 << 23


class Mixing(Enum):
    NONE = 0
    FILES = 1
    CHUNKS = 2
    GLOBAL = 3


class _FirstRow(NamedTuple):
    nbytes: int = 1
    chunk_rows: int = 1


def replannable(name: str, shard: FileShard, mixing: Mixing, later_kinds: Set[str]) -> Operator:
    """`plan`, whose last operator can also give those of a source with only some of the files."""

    def replan(numbers: Sequence[int], columns: Sequence[str]) -> Operator:
        rows = plan(
            name, replace(shard, catalog=shard.catalog.subset(numbers)), mixing, later_kinds
        )
        if not rows.inputs:
            return rows.narrowed(frozenset(columns))
        return replace(rows, inputs=(rows.source.narrowed(frozenset(columns)),))

    return replace(plan(name, shard, mixing, later_kinds), replan=replan)


def plan(
    name: str, shard: FileShard, mixing: Mixing, later_kinds: Set[str] = frozenset()
) -> Operator:
    """The operators that read `shard`, whose `site` is set unless there is no mixing."""
    catalog, site = shard.catalog, shard.site
    format = catalog.format.followed_by(later_kinds)
    if len(catalog.files) < shard.num_shards and not shard.equal_rows:
        raise PipelineError(
            f"{len(catalog.files)} files are too few for num_shards={shard.num_shards}; "
            "pass shard_equal_rows=True to share out rows instead of files",
            stage=name,
        )
    note = f"{len(shard.numbers)} file{'s' * (len(shard.numbers) != 1)}"
    if site is None or mixing is Mixing.FILES:
        if catalog.index:
            return IndexedFiles(name, (), shard, format, note)
        return StreamedFiles(name, (), replace(shard, is_streamed=True), format, note)
    if mixing is Mixing.GLOBAL and catalog.index:
        if catalog.files[0].is_remote:
            note += "; a global shuffle fetches them piecemeal, so Shuffle.CHUNKS is far faster"
        if not shard.equal_rows and shard.limit == ENDLESS:
            # The order of the files cannot change which rows there are.
            shard = replace(shard, site=None)
        rows = IndexedFiles(name, (), shard, format, note)
        return Shuffle(f"{name} shuffle", (rows,), ENDLESS, site)
    if mixing is Mixing.GLOBAL:
        note += "; they have no index, so Shuffle.GLOBAL means Shuffle.CHUNKS"
    return _mixed_in_windows(name, shard, format, site, note)


def _mixed_in_windows(
    name: str, shard: FileShard, format: Format, site: DrawSite, note: str
) -> Operator:
    catalog = shard.catalog
    row_bytes, chunk_rows = _first_row(shard)
    most_rows = max(_WINDOW_BYTES >> (max(row_bytes, 1) - 1).bit_length(), _RUNS_IN_WINDOW)
    window = min(_WINDOW_ROWS, most_rows)
    source: Operator
    if isinstance(catalog.index, ChunkIndex):
        window = min(max(window, _CHUNKS_IN_WINDOW * chunk_rows), most_rows)
        load = _chunks_in_load(row_bytes, chunk_rows)
        source = ShuffledChunks(name, (), shard, format, note, None, load)
    elif len(shard.numbers) < _SLOTS and catalog.index:
        # Too few files to mix by reading them in turn, so their index cuts them up.
        run = window // _RUNS_IN_WINDOW
        source = ShuffledChunks(name, (), shard, format, note, run, _chunks_in_load(row_bytes, run))
    else:
        source = StreamedFiles(
            name, (), replace(shard, is_streamed=True), format, note, _SLOTS, window
        )
    return FileWindows(f"{name} shuffle", (source,), window, site)


def _chunks_in_load(row_bytes: int, chunk_rows: int) -> int:
    return min(max(_LOAD_BYTES // max(row_bytes * chunk_rows, 1), 1), _CHUNKS_IN_WINDOW)


def _first_row(shard: FileShard) -> _FirstRow:
    """The row that stands for all when windows are sized, and the length of its chunk."""
    catalog = shard.catalog
    for number in shard.numbers:
        if isinstance(catalog.index, ChunkIndex):
            if extent := catalog.index.extent(number, 0):
                return _FirstRow(catalog.index.row_bytes(extent), extent.rows)
            continue
        for part in catalog.parts(number):
            if part.rows and part.nbytes is not None:
                return _FirstRow(part.nbytes // part.rows)
            for piece in catalog.runs(catalog.format, number, part):
                row = piece.slice(0, 1)
                return _FirstRow(row.nbytes if isinstance(row, Block) else len(row.data))
    return _FirstRow()
