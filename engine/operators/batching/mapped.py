"""`batch(per_batch_map=...)`: a user's function sees each batch's cells before they are stacked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError, SchemaError
from ....schema.types import Array
from ...blocks import cells
from ...blocks.batches import column_from
from ...blocks.block import Block
from ...blocks.columns import Column
from ...runtime.context import DrawSite, PassContext
from ...runtime.control import current_control
from ...runtime.draws import RowScope
from ...runtime.task import Stage, Workers
from ...runtime.work import Work
from ..freedom import after_function
from ..map import placed
from ..user_code import bad_value, user_error
from .batch import Batch, BatchInfo
from .stacking import Stack, Stacker, stack


@dataclass(frozen=True, eq=False, repr=False)
class MappedBatch(Batch):
    function: Callable[..., Any]
    input_columns: tuple[str, ...] | None
    output_columns: tuple[str, ...] | None
    workers: Workers
    site: DrawSite

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return self.input_columns or self.source.columns

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return self.output_columns or self.reads

    @cached_property
    def row_columns(self) -> tuple[str, ...]:
        return placed(self.source.columns, self.reads, self.writes)

    @cached_property
    def row_specs(self) -> Mapping[str, ColumnSpec]:
        changed = self.reads + self.writes
        return {name: spec for name, spec in self.source.declared.items() if name not in changed}

    @cached_property
    def intakes(self) -> Mapping[str, cells.Intake]:
        return after_function(self.source, self.reads, self.writes)

    @cached_property
    def varies(self) -> bool:
        return True

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        function = _Collate(
            self.function, self.reads, self.writes, self.stackers, self.intakes, self.nullable
        )
        return (Stage(self.name, function, self.workers),)

    def check(self) -> None:
        self.require(self.reads)
        self.refuse_clashes()
        super().check()

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        # While any column bypasses the function, the function must keep the number of rows.
        bypassing = [name for name in self.source.columns if name not in self.reads]
        return wanted.difference(self.writes).union(self.reads, bypassing[:1])

    def narrowed(self, wanted: frozenset[str]) -> Self:
        return replace(
            super().narrowed(wanted), input_columns=self.reads, output_columns=self.writes
        )

    def collate(
        self,
        rows: Work | Block,
        offsets: Array,
        ordinals: Array,
        numbers: Array,
        context: PassContext,
    ) -> Work:
        args = offsets, ordinals, numbers, context.epoch, context.key(self.site)
        return context.work(self.stages[0], rows, args=args, ordinals=ordinals)


@dataclass(frozen=True)
class _Collate:
    function: Callable[..., Any]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    stackers: Mapping[str, Stacker]
    intakes: Mapping[str, cells.Intake]
    nullable: frozenset[str]

    def __call__(
        self, block: Block, offsets: Array, ordinals: Array, numbers: Array, epoch: int, key: int
    ) -> Block:
        block, batches = block.using(self.reads), []
        bounds = pairwise(offsets.tolist())
        with RowScope(key) as scope:
            for scope.ordinal, (start, stop) in zip(numbers.tolist(), bounds, strict=False):
                current_control().check()
                info = BatchInfo(scope.ordinal, epoch)
                batches.append(self._batch(block.slice(start, stop), ordinals[start:stop], info))
        return Block.concat(batches)

    def _batch(self, rows: Block, ordinals: Array, info: BatchInfo) -> Block:
        if failure := next((fault for fault in rows.faults if fault.column is None), None):
            return Block.failed(self.stackers, failure.error)
        try:
            results = self._results(rows, info)
            if all(self._is_finished(name, result) for name, result in results.items()):
                finished = {name: _column([batch], name) for name, batch in results.items()}
                mapped = rows
            else:
                finished, mapped = {}, self._mapped(rows, results)
        except PipelineError as error:
            number = info.get_batch_num()
            error.args = (f"in batch {number}, which starts here: {error.args[0]}",)
            return Block.failed(self.stackers, rows.fault(0, error, ordinals[0]).error)
        whole = np.array([0, len(mapped)])
        others = {name: how for name, how in self.stackers.items() if name not in finished}
        stacked = stack(mapped, whole, np.resize(ordinals, len(mapped)), others, self.nullable)
        columns = {**stacked.columns, **finished}
        return Block({name: columns[name] for name in self.stackers}, 1, stacked.faults)

    def _results(self, rows: Block, info: BatchInfo) -> dict[str, Any]:
        inputs = [list(cells.export(rows.columns[name])) for name in self.reads]
        try:
            result = self.function(*inputs, info)
        except Exception as error:
            raise user_error(error) from error
        return dict(zip(self.writes, self._split(result, len(rows)), strict=True))

    def _is_finished(self, name: str, result: Any) -> bool:
        """Whether a result is a batch as it stands. If all are, they may have any shapes."""
        return isinstance(result, np.ndarray) and self.stackers[name] == Stack()

    def _mapped(self, rows: Block, results: Mapping[str, Any]) -> Block:
        columns = {name: kept for name, kept in rows.columns.items() if name not in self.reads}
        columns |= {
            name: _column(values, name, self.intakes.get(name)) for name, values in results.items()
        }
        lengths = {name: len(column) for name, column in columns.items()}
        length = max(lengths.values())
        if min(lengths.values()) < max(length, 1):
            raise SchemaError(f"the columns must be equally long and not empty, but are {lengths}")
        origin = rows.origin if length == len(rows) else None
        return Block({name: columns[name] for name in self.stackers}, length, rows.faults, origin)

    def _split(self, result: Any, size: int) -> tuple[Any, ...] | list[Any]:
        """The function's result as one value for each output column."""
        is_list = isinstance(result, list) and (len(self.writes) > 1 or _wraps(result, size))
        values: tuple[Any, ...] = result if is_list or isinstance(result, tuple) else (result,)
        if len(values) != len(self.writes):
            expected = f"a column for each of {list(self.writes)}"
            raise SchemaError(f"per_batch_map must return {expected}, but gave {len(values)}")
        return values


def _wraps(result: list[Any], size: int) -> bool:
    """Whether a list holds the one output column, rather than being that column."""
    if len(result) != 1:
        return False
    is_array = isinstance(result[0], np.ndarray) and result[0].shape[:1] == (size,)
    return isinstance(result[0], list) or (is_array and size > 1)


def _column(values: Any, name: str, intake: cells.Intake | None = None) -> Column:
    try:
        return column_from(values, name, intake)
    except Exception as error:
        failure = bad_value(error)
        failure.column = name
        raise failure from failure.__cause__
