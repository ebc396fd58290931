"""Takes rows from several blocks as if they were one, copying each row once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...schema import offsets, ragged
from ...schema.ragged import Ragged
from ...schema.types import Array
from ..kernels.gathering import gather_rows, gather_spans
from . import columns as column_math
from .block import Block, Origin
from .columns import Column


def gather(blocks: Sequence[Block], positions: Array) -> Block:
    """The rows of `Block.concat(blocks).take(positions)`."""
    lengths = np.array([len(block) for block in blocks], np.int64)
    bounds = offsets.from_lengths(lengths)
    if 2 * len(positions) >= bounds[-1]:
        which = np.arange(len(blocks)).repeat(lengths).take(positions)
    else:
        which = bounds.searchsorted(positions, "right") - 1
    rows = positions - bounds.take(which)

    names = list(blocks[0].columns)
    parts = [[block.columns[name] for block in blocks] for name in names]
    origins = [block.origin for block in blocks if block.origin is not None]
    *plain, records = gather_rows([*parts, [o.records for o in origins]], lengths, which, rows)
    columns = {
        name: _column(part, positions, which, rows) if column is None else column
        for name, part, column in zip(names, parts, plain, strict=True)
    }
    is_of_single_files = records is not None and not any(o.paths.strides[0] for o in origins)
    if any(block.faults for block in blocks) or (origins and not is_of_single_files):
        bare = [Block({}, len(block), block.faults, block.origin) for block in blocks]
        rest = Block.concat(bare).take(positions)
        return Block(columns, len(positions), rest.faults, rest.origin)
    if records is None:
        return Block(columns, len(positions))
    paths = np.array([origin.paths[0] for origin in origins], object).take(which)
    return Block(columns, len(positions), (), Origin(paths, records))


def _column(parts: list[Column], positions: Array, which: Array, rows: Array) -> Column:
    if all(isinstance(part, np.ndarray) and part.dtype.hasobject for part in parts):
        return column_math.take(column_math.concat(parts), positions)
    sequences = [p for p in map(column_math.as_ragged, parts) if isinstance(p, Ragged)]
    if len(sequences) == len(parts):
        values, bounds = [p.values for p in sequences], [p.offsets for p in sequences]
        if found := gather_spans(values, bounds, which, rows):
            return ragged.trusted(*found)
    order = np.argsort(which, kind="stable")
    runs = enumerate(pairwise(offsets.from_lengths(np.bincount(which)).tolist()))
    taken = [column_math.take(parts[n], rows[order[a:b]]) for n, (a, b) in runs if a < b]
    return column_math.take(column_math.concat(taken), np.argsort(order))
