"""Sources that are not files: arrays, objects with `__getitem__`, and iterables."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice, repeat
from types import FunctionType, GeneratorType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...schema import arrays, ragged
from ...schema.column import ColumnSpec, describe
from ...schema.errors import PipelineError, SchemaError
from ...schema.types import Array, DType, type_name
from ..blocks import cells
from ..blocks import columns as column_math
from ..blocks.block import Block, placeholders, spread
from ..blocks.columns import Column
from ..draws import Draws, RowScope
from ..execution.lap import DrawSite, Lap, Purpose
from ..execution.pace import INLINE_SECONDS
from ..execution.task import Place, Stage, Workers
from ..execution.work import Work
from ..kernels.rows import RowCollector
from .base import Operator, State, Stream, stateless
from .rowwise import cell_faults, shared_among_workers
from .user_code import Failures, bad_value, call_rows, survivors, user_error, values_by_key

# Takes the positions of a block, and gives the function that fetches the row at each.
Getter: TypeAlias = Callable[[list[int]], Callable[[int], Any]]


@dataclass(frozen=True, eq=False, repr=False)
class ArraySource(Operator):
    """Rows of columns in memory. The arrays may be the user's own, so every take copies."""

    data: Mapping[str, Column]
    length: int
    specs: Mapping[str, ColumnSpec] = field(default_factory=dict)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.specs

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.data)

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def varies(self) -> bool:
        return False

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, partial(_slices, self.data), Place.LOCAL),)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, data={name: self.data[name] for name in self.data if name in wanted})

    def reach(self, limit: int, lap: Lap) -> int:
        return min(limit, self.length)

    def take(self, positions: Array, lap: Lap) -> Work:
        return lap.work(self.stages[0], args=(positions,))


def _slices(data: Mapping[str, Column], positions: Array) -> Block:
    columns = {name: column_math.take(column, positions) for name, column in data.items()}
    for name, column in columns.items():
        if not isinstance(column, list):
            columns[name] = ragged.map_values(column, _in_column_form)
    return Block(columns, len(positions))


def _in_column_form(values: Array) -> Array:
    return np.require(arrays.as_array(values), requirements="C")


class RowFormat(NamedTuple):
    """How what a user's source gives becomes a row."""

    names: tuple[str, ...]
    types: Mapping[str, DType]
    as_dict: bool = False
    # Names that came from the first row's keys were not chosen, so no other key may be dropped.
    inferred: bool = False

    def collector(self) -> RowCollector:
        return cells.collector(self.names, self.types, self._split)

    def block(self, rows: RowCollector, failures: Failures, ordinals: Array) -> Block:
        length = len(ordinals)
        sound = survivors(length, failures)
        values = cells.collected(rows) if rows.count else [placeholders(0)] * len(self.names)
        columns = {n: spread(v, sound, length) for n, v in zip(self.names, values, strict=True)}
        block = Block(columns, length)
        faults = [block.fault(row, error, ordinals[row]) for row, error in failures.items()]
        for name, kind in self.types.items():
            faults += cell_faults(block, name, partial(_wrong_type, name, kind), ordinals)
        return block.with_faults(faults) if faults else block

    def _split(self, row: Any) -> tuple[Any, ...]:
        if self.as_dict or (len(self.names) > 1 and isinstance(row, Mapping)):
            advice = "pass column_names to choose the keys" if self.inferred else None
            return values_by_key(self.names, advice, row)
        return tuple(row) if isinstance(row, list | tuple) else (row,)


def _wrong_type(name: str, kind: DType, cell: Any) -> SchemaError | None:
    if not isinstance(cell, dict) and ragged.value_type(cell) == kind:
        return None
    return SchemaError(f"expected {type_name(kind)}, found {describe(cell)}", column=name)


@dataclass(frozen=True, eq=False, repr=False)
class UserSource(Operator):
    # A function, since dict rows may have to be looked at to learn the columns.
    row_format: Callable[[], RowFormat]
    specs: Mapping[str, ColumnSpec]
    site: DrawSite

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.row_format().names

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        return self.specs


@dataclass(frozen=True, eq=False, repr=False)
class ItemSource(UserSource):
    items: Sized
    getter: Getter
    workers: Workers

    @cached_property
    def indexed(self) -> bool:
        return True

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        fetch = partial(_fetch, self.getter, self.row_format(), self.workers.seeds_global_rng)
        return (Stage(self.name, fetch, self.workers),)

    def reach(self, limit: int, lap: Lap) -> int:
        return min(limit, self._length)

    def take(self, positions: Array, lap: Lap) -> Work:
        def whole(part: Array) -> Work:
            return lap.work(self.stages[0], args=(Draws(lap.key(self.site), part),), ordinals=part)

        return shared_among_workers(whole, positions, self, lap)

    @cached_property
    def _length(self) -> int:
        return len(self.items)


def _fetch(getter: Getter, row_format: RowFormat, seed_global_rng: bool, draws: Draws) -> Block:
    rows = row_format.collector()
    positions = draws.ordinals.tolist()
    failures = call_rows(getter(positions), zip(positions), draws, rows, seed_global_rng)
    return row_format.block(rows, failures, draws.ordinals)


class Passes:
    """Starts each pass over a user's iterable or function, and refuses one that cannot restart."""

    def __init__(self, source: Iterable[Any] | Callable[[], Iterable[Any]]) -> None:
        self.source = source
        self._used: Iterator[Any] | None = None
        self._peeked: list[Any] = []
        # A class with its own `__iter__` may well rewind itself there.
        self._one_pass = isinstance(source, Iterator) and not isinstance(
            type(source).__iter__, FunctionType
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The last pass of a function is of no use to another process, and cannot be pickled.
        return (Passes, (self.source,), vars(self)) if self._one_pass else (Passes, (self.source,))

    def start(self, peek: bool = False) -> Iterator[Any]:
        source = self.source
        rows = iter(source if isinstance(source, Iterable) else source())
        if self._one_pass and self._used is None:
            if peek:
                return chain(copy.deepcopy(self._peeked), map(self._remember, rows))
            self._used, peeked, self._peeked = rows, self._peeked, []
            return chain(peeked, rows)
        is_used, self._used = rows is self._used, rows
        if not isinstance(rows, GeneratorType):
            # itertools calls `iter` on what it is given, and that may rewind it.
            rows = map(next, repeat(rows))
        if is_used:
            first = [] if self._one_pass or isinstance(rows, GeneratorType) else [*islice(rows, 1)]
            if not first:
                raise PipelineError(
                    "the source is an iterator, which gives only one pass; pass a function that "
                    "makes a new one, or call cache() on the dataset"
                )
            return chain(first, rows)
        return rows

    def _remember(self, row: Any) -> Any:
        self._peeked.append(copy.deepcopy(row))
        return row


@dataclass(frozen=True, eq=False, repr=False)
class IterableSource(UserSource):
    """Resumes by running the user's code again and passing over the delivered rows."""

    passes: Passes

    @property
    def remark(self) -> str:
        return "user code, on the thread that reads it"

    def reach(self, limit: int, lap: Lap) -> int:
        if isinstance(self.passes.source, Sized):
            return min(limit, len(self.passes.source))
        return super().reach(limit, lap)

    def stream(self, lap: Lap, state: State) -> Stream:
        row_format, pace = self.row_format(), lap.runtime.pace(self.name)
        scope, source = RowScope(lap.key(self.site)), None
        try:
            with scope.entered():
                source = self.passes.start(peek=lap.purpose is Purpose.PEEK)
                _pass_over(source, state.get("at", 0), scope)
            ended, limit = False, lap.runtime.settings.block_rows or 1
            while not ended:
                first, rows = scope.ordinal, row_format.collector()
                with scope.entered():
                    failures, ended, death = _read(source, limit, pace.most_bytes, scope, rows)
                yield row_format.block(rows, failures, np.arange(first, scope.ordinal)), stateless
                if death:
                    raise death
                limit = lap.runtime.settings.block_rows or min(limit * 8, 2**16)
        finally:
            if isinstance(source, GeneratorType):
                source.close()


def _pass_over(source: Iterator[Any], count: int, scope: RowScope) -> None:
    for _ in islice(source, count):
        scope.ordinal += 1
    if scope.ordinal < count:
        raise PipelineError(f"the state is at row {count}, but the source ends at {scope.ordinal}")


def _read(
    source: Iterator[Any], limit: int, most_bytes: int, scope: RowScope, rows: RowCollector
) -> tuple[Failures, bool, PipelineError | None]:
    """Read one block. Gives its bad rows, whether the source has ended, and what killed it."""
    failures: Failures = {}
    add, clock, first = rows.add, time.perf_counter, scope.ordinal
    deadline = clock() + INLINE_SECONDS
    try:
        for row in islice(source, limit):
            try:
                add(row)
            except Exception as error:
                failures[scope.ordinal - first] = bad_value(error)
            scope.ordinal += 1
            if rows.nbytes > most_bytes or clock() > deadline:
                return failures, False, None
    except Exception as error:
        death = user_error(error)
        death.record = scope.ordinal
        return failures, True, death
    return failures, scope.ordinal - first < limit, None
