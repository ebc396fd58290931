"""`unbatch`: every item along the first dimension becomes a row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ....schema import offsets as offset_math
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import Array
from ...blocks import columns as column_math
from ...blocks.batches import batch_length, items_of
from ...blocks.block import Block
from ...runtime.context import PassContext
from ..base import ENDLESS, After, Operator, Piece, State, Stream
from ..cursors import CursorForm, is_count
from ..feed import Feed


@dataclass(frozen=True, eq=False, repr=False)
class Unbatch(Operator):
    """Its state is the input's before the batch at hand, and how many of its rows are out."""

    reads_on_demand = True

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return {name: _item_spec(spec) for name, spec in self.source.declared.items()}

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts, "offset": is_count}

    def stream(self, context: PassContext, state: State) -> Stream:
        done = state.get("offset", 0)
        feed = Feed(self.source, context, state.get("input", {}))
        # One batch may hold all the rows that are in demand.
        while piece := feed.pull(ENDLESS if context.demand is None else 1):
            rows, offsets = _all_at_once(piece.block) or _one_by_one(piece)
            yield rows.slice(done, len(rows)), partial(_state, piece.after, offsets, done)
            done = 0


def _all_at_once(block: Block) -> tuple[Block, Array] | None:
    columns = {name: column_math.as_ragged(column) for name, column in block.columns.items()}
    nested = [column for column in columns.values() if column is not None]
    if block.faults or not nested or len(nested) < len(columns):
        return None
    offsets = nested[0].offsets
    if not all(np.array_equal(column.offsets, offsets) for column in nested[1:]):
        return None
    values = {name: column.values for name, column in zip(columns, nested, strict=True)}
    origin = block.origin and block.origin.of(np.arange(len(block)).repeat(np.diff(offsets)))
    return Block(values, int(offsets[-1]), origin=origin), offsets


def _one_by_one(piece: Piece) -> tuple[Block, Array]:
    """A batch that failed, or is no batch, becomes one failed row."""
    block, parts = piece.block, []
    errors = {fault.row: fault.error for fault in reversed(block.faults)}
    for row in range(len(block)):
        batch = {name: column_math.cell_at(column, row) for name, column in block.columns.items()}
        try:
            if row not in errors:
                length = batch_length(batch)
                origin = block.origin and block.origin.of(np.full(length, row))
                parts.append(
                    Block({n: items_of(c) for n, c in batch.items()}, length, origin=origin)
                )
        except SchemaError as error:
            errors[row] = block.fault(row, error, piece.start + row).error
        if row in errors:
            parts.append(Block.failed(block.columns, errors[row]))
    return Block.concat(parts), offset_math.from_lengths([len(part) for part in parts])


def _state(after: After, offsets: Array, skipped: int, rows: int) -> State:
    done = skipped + rows
    batches = int(np.searchsorted(offsets, done))
    if offsets[batches] == done:
        return {"input": after(batches), "offset": 0}
    return {"input": after(batches - 1), "offset": done - int(offsets[batches - 1])}


def _item_spec(spec: ColumnSpec) -> ColumnSpec:
    if spec.ragged_rank:
        return replace(spec, default=None, ragged_rank=spec.ragged_rank - 1)
    return replace(spec, default=None, shape=spec.shape and spec.shape[1:])
