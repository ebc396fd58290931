"""`map`: a chain of built-in transforms and user functions over some columns."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from ...schema.column import ColumnSpec
from ...schema.errors import SchemaError, as_pipeline_error
from ...schema.types import Array
from ..blocks import cells
from ..blocks import columns as column_math
from ..blocks.block import Block, placeholders, spread
from ..blocks.columns import Column
from ..runtime.context import DrawSite, PassContext
from ..runtime.draws import Draws
from ..runtime.task import Place, Stage, Workers
from ..runtime.work import Work
from .base import Operator
from .batched import BatchedCall, Form, by_halves, forms_of
from .freedom import after_function
from .rowwise import RowWise
from .transform import Transform
from .user_code import Failures, call_rows, label_of, survivors, values_by_key

# Between stages, the values of a chain travel under names that no column can have.
_OPERAND = "\0"
_NULL_ADVICE = "fill the nulls with defaults= on the source, or filter them out"


class Step(NamedTuple):
    operation: Callable[..., Any]
    sites: tuple[DrawSite, ...]

    @property
    def transform(self) -> Transform | None:
        return as_transform(self.operation)

    @property
    def label(self) -> str:
        return self.transform._label if self.transform else label_of(self.operation)


def as_transform(operation: object) -> Transform | None:
    """The operation if it is built in. A subclass with its own `__call__` is user code."""
    if isinstance(operation, Transform) and type(operation).__call__ is Transform.__call__:
        return operation
    return None


def placed(
    columns: Sequence[str], inputs: Sequence[str], outputs: Sequence[str]
) -> tuple[str, ...]:
    """The columns once `outputs` replace `inputs`: in their places if as many, otherwise first."""
    if len(inputs) == len(outputs):
        replacement = dict(zip(inputs, outputs, strict=True))
        return tuple(replacement.get(name, name) for name in columns)
    return (*outputs, *(name for name in columns if name not in inputs))


@dataclass(frozen=True, eq=False, repr=False)
class Map(RowWise):
    steps: tuple[Step, ...]
    input_columns: tuple[str, ...] | None
    output_columns: tuple[str, ...] | None
    workers: Workers
    as_dict: bool = False
    batched: bool = False

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return self.input_columns or self.source.columns[: None if self.as_dict else 1]

    @cached_property
    def writes(self) -> tuple[str, ...]:
        return self.output_columns or self.reads

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return placed(self.source.columns, self.reads, self.writes)

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        changed = self.reads + self.writes
        return {name: spec for name, spec in self.source.declared.items() if name not in changed}

    @cached_property
    def intakes(self) -> Mapping[str, cells.Intake]:
        return after_function(self.source, self.reads, self.writes)

    @cached_property
    def varies(self) -> bool:
        return self.source.varies or any(step.sites for step in self.steps)

    @property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage, _ in self._chain)

    @cached_property
    def is_mapped(self) -> bool:
        return True

    def check(self) -> None:
        self.require(self.reads)
        self.refuse_clashes()

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted.difference(self.writes).union(self.reads)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        # The defaults go by position, which would shift once the input is narrowed.
        return replace(self, input_columns=self.reads, output_columns=self.writes)

    def apply(self, rows: Work | Block, ordinals: Array, context: PassContext) -> Work:
        for stage, steps in self._chain:
            keys = [[context.key(site) for site in step.sites] for step in steps]
            rows = context.work(stage, rows, args=(ordinals, keys), ordinals=ordinals)
        assert isinstance(rows, Work)
        return rows

    @cached_property
    def _chain(self) -> list[tuple[Stage, tuple[Step, ...]]]:
        """Built-in steps and user code run in different places, so each run of them is a stage."""
        runs = [tuple(run) for _, run in itertools.groupby(self.steps, lambda s: not s.transform)]
        chain = []
        for number, steps in enumerate(runs, 1):
            name = self.name if len(runs) == 1 else f"{self.name} part {number}"
            function = _Steps(
                self.name,
                [step.operation for step in steps],
                self.reads if number == 1 else None,
                self.writes if number == len(runs) else None,
                self.columns,
                self.workers.seeds_global_rng,
                self.as_dict,
                self.intakes,
                forms_of(self.source, self.reads) if self.batched else None,
            )
            place = Place.BUILT_IN if steps[0].transform else self.workers
            chain.append((Stage(name, function, place), steps))
        return chain


@dataclass(frozen=True, eq=False, repr=False)
class _Steps:
    """One stage of a map. `reads` and `writes` are None where another stage precedes or follows."""

    map_name: str
    operations: list[Callable[..., Any]]
    reads: tuple[str, ...] | None
    writes: tuple[str, ...] | None
    order: tuple[str, ...]
    seed_global_rng: bool
    as_dict: bool
    intakes: Mapping[str, cells.Intake]
    # How functions get the map's input columns, if they are batched.
    forms: Sequence[Form] | None

    def __call__(self, block: Block, ordinals: Array, keys: list[list[int]]) -> Block:
        reads = self.reads or [name for name in block.columns if name.startswith(_OPERAND)]
        block = block.using(reads)
        rows, faults = block.sound_rows(), list(block.faults)
        values = [block.columns[name] for name in reads]
        if len(rows) < len(block):
            values = [column_math.take(column, rows) for column in values]

        for number, (operation, step_keys) in enumerate(zip(self.operations, keys, strict=True), 1):
            if not len(rows):
                break
            names = self.writes if number == len(self.operations) else None
            values, failures = self._run(operation, values, ordinals[rows], step_keys, names)
            for index, error in failures.items():
                error.column = error.column or (reads[0] if self.reads == (reads[0],) else None)
                as_pipeline_error(error, self.map_name)
                faults.append(block.fault(rows[index], error, ordinals[rows[index]]))
            rows = rows[survivors(len(rows), failures)] if failures else rows

        writes = self.writes or [f"{_OPERAND}{index}" for index in range(len(values))]
        columns = {name: column for name, column in block.columns.items() if name not in reads}
        for index, name in enumerate(writes):
            column = values[index] if len(rows) else placeholders(0)
            columns[name] = spread(column, rows, len(block))
        if self.writes:
            columns = {name: columns[name] for name in self.order}
        return Block(columns, len(block), faults, block.origin)

    def _run(
        self,
        operation: Callable[..., Any],
        values: list[Column],
        ordinals: Array,
        keys: list[int],
        names: tuple[str, ...] | None,
    ) -> tuple[list[Column], Failures]:
        if transform := as_transform(operation):
            return _transform(transform, values, ordinals, keys, names, self.map_name)
        if self.forms is not None:
            forms = self.forms if self.reads else [Form.of(None)] * len(values)
            by_key = self.reads if self.as_dict else None
            return BatchedCall(operation, forms, names, self.intakes, by_key)(values)
        rows: Iterable[tuple[Any, ...]] = zip(*map(cells.export, values), strict=True)
        split, columns = None, self.reads or ()
        if self.as_dict:
            assert self.reads and names
            rows = ((dict(zip(self.reads, row, strict=True)),) for row in rows)
            split = partial(values_by_key, names, "list every key in output_columns")
            columns = ()
        results = cells.collector(names, self.intakes, split, "output_columns")
        failures = call_rows(
            operation, rows, Draws(keys[0], ordinals), results, self.seed_global_rng, columns
        )
        return cells.collected(results), failures


def _transform(
    transform: Transform,
    values: list[Column],
    ordinals: Array,
    keys: list[int],
    names: tuple[str, ...] | None,
    stage: str,
) -> tuple[list[Column], Failures]:
    def apply(inputs: list[Column], rows: slice) -> list[Column]:
        if any(cell is None for column in inputs if isinstance(column, list) for cell in column):
            raise SchemaError(f"{transform._label} cannot take None; {_NULL_ADVICE}")
        return transform._apply(inputs, [Draws(key, ordinals[rows]) for key in keys])

    outputs, failures = by_halves(apply, values)
    if names is not None and len(failures) < len(ordinals) and len(outputs) != len(names):
        raise SchemaError(f"expected a value for each of {list(names)}, but found {len(outputs)}")
    return outputs, {row: as_pipeline_error(error, stage) for row, error in failures.items()}
