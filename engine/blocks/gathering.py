"""Takes rows from several blocks as if they were one, copying each row once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from ...schema import offsets, ragged
from ...schema.arrays import stable_order
from ...schema.ragged import Ragged
from ...schema.types import Array
from ..kernels.gathering import Selection
from . import columns as column_math
from .block import Block, Fault, Origin
from .columns import Column


class _LazyBlock(Block):
    """Its origin is worked out only if someone looks at it, which usually takes an error."""

    def __init__(
        self, length: int, faults: list[Fault], origin: Callable[[], Origin | None], nbytes: int
    ) -> None:
        self.length, self.faults, self._origin, self._nbytes = length, faults, origin, nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.columns, self.length, self.faults, self.origin)

    @cached_property
    def origin(self) -> Origin | None:  # type: ignore[override]
        return self._origin()

    @property
    def nbytes(self) -> int:
        return self._nbytes


class Excerpt(_LazyBlock):
    """`whole.slice(start, stop)`, whose columns are cut only if someone looks at them.

    `gather` never does, so a wide block costs no more to hand out in pieces than a narrow one.
    """

    def __init__(self, whole: Block, start: int, stop: int, row_bytes: float) -> None:
        faults = [f._replace(row=f.row - start) for f in whole.faults if start <= f.row < stop]
        origin = partial(_origin_of_run, whole.origin, start, stop)
        super().__init__(stop - start, faults, origin, int(row_bytes * (stop - start)))
        self.whole, self.start = whole, start

    @cached_property
    def columns(self) -> dict[str, Column]:  # type: ignore[override]
        return self.whole.slice(self.start, self.start + self.length).columns


class BatchedColumns(Mapping[str, Column]):
    """Columns of which some lie in `batches`: runs of `size` rows that nothing else refers to.

    Stacking takes those as they are. Anything else that asks for such a column gets it joined.
    """

    def __init__(self, columns: dict[str, Any], batches: dict[str, list[Any]], size: int) -> None:
        self._columns, self.batches, self.size = columns, batches, size

    def __getitem__(self, name: str) -> Column:
        is_batched = name in self.batches
        return column_math.concat(self.batches[name]) if is_batched else self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class _Batched(_LazyBlock):
    def __init__(self, columns: BatchedColumns, *rest: Any) -> None:
        super().__init__(*rest)
        self.columns = cast(dict[str, Column], columns)


def gather(blocks: Sequence[Block], positions: Array, batch_rows: int = 0) -> Block:
    """The rows of `Block.concat(blocks).take(positions)`, ready for batches of `batch_rows`."""
    wholes = [block.whole if isinstance(block, Excerpt) else block for block in blocks]
    starts = np.array([block.start if isinstance(block, Excerpt) else 0 for block in blocks])
    lengths = [len(block) for block in blocks]
    selection, step = Selection(starts, starts + lengths, positions), batch_rows or len(positions)

    names = list(wholes[0].columns)
    parts = [[whole.columns[name] for whole in wholes] for name in names]
    columns: dict[str, Any] = {}
    batches: dict[str, list[Any]] = {}
    for name, part, plain in zip(names, parts, selection.take_rows(parts, step), strict=True):
        if found := plain or _sequences(part, selection, step):
            columns[name], batches[name] = found[0], found
        else:
            columns[name] = _any_column(part, selection)

    has_faults = any(block.faults for block in blocks)
    faults = _without_columns(blocks).take(positions).faults if has_faults else []
    origin = partial(_origin_at, [whole.origin for whole in wholes], starts, lengths, positions)
    if not batch_rows:
        return Block(columns, len(positions), faults, origin())
    nbytes = sum(block.nbytes for block in blocks) * len(positions) // sum(lengths)
    return _Batched(BatchedColumns(columns, batches, step), len(positions), faults, origin, nbytes)


def joined_batches(blocks: Sequence[Block]) -> Block:
    """`Block.concat` of blocks that will each be a batch, and whose arrays nothing else holds."""
    columns: dict[str, Any] = dict.fromkeys(blocks[0].columns)
    batches: dict[str, list[Any]] = {}
    for name in columns:
        parts = [block.columns[name] for block in blocks]
        if all(type(part) is np.ndarray and part.flags.carray for part in parts):
            batches[name] = parts
        else:
            columns[name] = column_math.concat(parts)
    whole, rest = BatchedColumns(columns, batches, len(blocks[0])), _without_columns(blocks)
    nbytes = blocks[0].nbytes * len(blocks)
    return _Batched(whole, len(rest), rest.faults, lambda: rest.origin, nbytes)


def _without_columns(blocks: Sequence[Block]) -> Block:
    return Block.concat([Block({}, len(block), block.faults, block.origin) for block in blocks])


def _origin_of_run(origin: Origin | None, start: int, stop: int) -> Origin | None:
    return origin and origin.of(slice(start, stop))


def _origin_at(
    origins: list[Origin | None], starts: Array, lengths: list[int], positions: Array
) -> Origin | None:
    runs = [
        Block({}, length, (), _origin_of_run(origin, start, start + length))
        for origin, start, length in zip(origins, starts.tolist(), lengths, strict=True)
    ]
    return Block.concat(runs).take(positions).origin


def _sequences(parts: list[Column], selection: Selection, step: int) -> list[Ragged] | None:
    """The selected rows in runs of `step`, if all are plain arrays that differ only in length."""
    sequences = [p for p in map(column_math.as_ragged, parts) if isinstance(p, Ragged)]
    if len(sequences) < len(parts):
        return None
    runs = selection.take_spans([p.values for p in sequences], [p.offsets for p in sequences], step)
    return None if runs is None else [ragged.trusted(*run) for run in runs]


def _any_column(parts: list[Column], selection: Selection) -> Column:
    which, rows = selection.which, selection.rows
    order = stable_order(which, len(parts))
    runs = enumerate(pairwise(offsets.from_lengths(np.bincount(which)).tolist()))
    taken = [column_math.take(parts[n], rows[order[a:b]]) for n, (a, b) in runs if a < b]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return column_math.take(column_math.concat(taken), places)
