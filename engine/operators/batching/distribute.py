"""`distribute`: each rank's slice of every global batch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ....schema import offsets as offset_math
from ....schema import ragged
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.batches import batch_length, items_of
from ...blocks.block import Block
from ...blocks.exporting import CellList
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..rowwise import RowWise


class RankSlice(NamedTuple):
    world_size: int
    rank: int
    mask_column: str | None

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.mask_column is None else (self.mask_column,)

    def rows(self, sizes: Array) -> tuple[Array, Array, Array]:
        """For batches of these sizes: this rank's rows in each, their offsets, and which are real.

        A batch that does not divide is first filled up with its own rows, from the start.
        """
        shares = -(-sizes // self.world_size)
        within = offset_math.spans(np.zeros_like(shares), shares)
        rows, mask = self.place(within, np.repeat(sizes, shares))
        return rows, offset_math.from_lengths(shares), mask

    def place(self, within: Array, sizes: Array) -> tuple[Array, Array]:
        """Where rows of this rank's slices lie in batches of these sizes, and which are real."""
        slots = -(-sizes // self.world_size) * self.rank + within
        return slots % sizes, slots < sizes

    def with_mask(self, batches: Block, mask: Array, offsets: Array) -> Block:
        added = {name: ragged.trusted(mask, offsets) for name in self.columns}
        return Block({**batches.columns, **added}, len(batches), batches.faults)

    def __str__(self) -> str:
        return f"the slice of rank {self.rank} of {self.world_size}"


@dataclass(frozen=True, eq=False, repr=False)
class Distribute(RowWise):
    """Slices finished batches. Where it can, the optimizer has `Batch` read only the slice."""

    rank_slice: RankSlice
    passes_ids = False

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns + self.rank_slice.columns

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {
            name: replace(spec, shape=(-1, *spec.shape[1:]))
            if spec.shape and not spec.ragged_rank
            else spec
            for name, spec in self.source.declared.items()
        }

    def check(self) -> None:
        self.refuse_clashes()

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        return context.work(self._stage, rows, args=(ordinals,))

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self.name, partial(_slice_batches, self.rank_slice), Place.GLUE)


def _slice_batches(rank_slice: RankSlice, block: Block, ordinals: Array) -> Block:
    columns = {name: list(column_math.views(column)) for name, column in block.columns.items()}
    failed = {(fault.row, fault.column) for fault in block.faults}
    sizes, faults = np.ones(len(block), np.int64), []
    for row in block.sound_rows().tolist():
        sound = {name: cells[row] for name, cells in columns.items() if (row, name) not in failed}
        try:
            sizes[row] = batch_length(sound) if sound else 1
        except SchemaError as error:
            faults.append(block.fault(row, error, ordinals[row]))
            continue
        own = rank_slice.rows(sizes[row : row + 1])[0]
        for name, cell in sound.items():
            columns[name][row] = _rows_of(cell, own)
    _, offsets, mask = rank_slice.rows(sizes)
    sliced = Block(dict(columns), len(block), [*block.faults, *faults])
    return rank_slice.with_mask(sliced, mask, offsets)


def _rows_of(batch: Any, rows: Array) -> Any:
    if isinstance(batch, dict):
        return {key: _rows_of(value, rows) for key, value in batch.items()}
    taken = column_math.take(items_of(batch), rows)
    return CellList(taken) if isinstance(batch, CellList) else taken
