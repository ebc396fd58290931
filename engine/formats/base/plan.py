"""Chooses how to read a source's files. The sizes here decide orders, so they are frozen."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from ....schema.errors import PipelineError
from ...blocks.block import Block
from ...execution.lap import DrawSite
from ...operators.base import ENDLESS, Operator
from ...operators.order import Shuffle
from .catalog import Catalog
from .format import ChunkFormat
from .operators import IndexedFiles, ShuffledChunks
from .share import Share
from .streaming import StreamedFiles

_WINDOW_ROWS = 1 << 14
_WINDOW_BYTES = 1 << 28
_LANES = 16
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


def plan(share: Share, mixing: Mixing) -> Operator:
    """The operators that read `share`, whose `site` is set unless there is no mixing."""
    catalog, site = share.catalog, share.site
    name, format, indexed = catalog.stage, catalog.format, catalog.index is not None
    if len(catalog.files) < share.num_shards and not share.equal_rows:
        raise PipelineError(
            f"{len(catalog.files)} files are too few for num_shards={share.num_shards}; "
            "pass shard_equal_rows=True to share out rows instead of files",
            stage=name,
        )
    note = f"{len(share.numbers)} file{'s' * (len(share.numbers) != 1)}"
    if site is None or mixing is Mixing.FILES:
        return (IndexedFiles if indexed else StreamedFiles)(name, (), share, format, note)
    if mixing is Mixing.GLOBAL and indexed:
        if not share.equal_rows and share.limit == ENDLESS:
            # The order of the files cannot change which rows there are.
            share = replace(share, site=None)
        return Shuffle(name, (IndexedFiles(name, (), share, format, note),), ENDLESS, site)
    if mixing is Mixing.GLOBAL:
        note += "; they have no index, so Shuffle.GLOBAL means Shuffle.CHUNKS"
    return _mixed_in_windows(share, site, note)


def _mixed_in_windows(share: Share, site: DrawSite, note: str) -> Operator:
    catalog = share.catalog
    name, format = catalog.stage, catalog.format
    row_bytes, chunk_rows = _first_row(share)
    most_rows = max(_WINDOW_BYTES >> (max(row_bytes, 1) - 1).bit_length(), _RUNS_IN_WINDOW)
    window = min(_WINDOW_ROWS, most_rows)
    source: Operator
    if isinstance(format, ChunkFormat):
        window = min(max(window, _CHUNKS_IN_WINDOW * chunk_rows), most_rows)
        load = _chunks_in_load(row_bytes, chunk_rows)
        source = ShuffledChunks(name, (), share, format, note, None, load)
    elif catalog.index is not None and len(share.numbers) < _LANES:
        # Too few files to mix by reading them in turn, so their index cuts them up.
        run = window // _RUNS_IN_WINDOW
        source = ShuffledChunks(name, (), share, format, note, run, _chunks_in_load(row_bytes, run))
    else:
        source = StreamedFiles(name, (), share, format, note, _LANES, window // _LANES)
    return Shuffle(name, (source,), window, site)


def _chunks_in_load(row_bytes: int, chunk_rows: int) -> int:
    return min(max(_LOAD_BYTES // max(row_bytes * chunk_rows, 1), 1), _CHUNKS_IN_WINDOW)


def _first_row(share: Share) -> _FirstRow:
    """The row that stands for all when windows are sized, and the length of its chunk."""
    catalog: Catalog = share.catalog
    for number in share.numbers:
        if catalog.index is not None:
            if extent := catalog.index.extent(number, 0):
                return _FirstRow(catalog.index.row_bytes(extent), extent.rows)
            continue
        for part in catalog.parts(number):
            if part.rows and part.nbytes is not None:
                return _FirstRow(part.nbytes // part.rows)
            for piece in catalog.pieces(catalog.format, number, part, 0):
                row = piece.slice(0, 1)
                return _FirstRow(row.nbytes if isinstance(row, Block) else len(row.data))
    return _FirstRow()
