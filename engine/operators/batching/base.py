"""What all batching operators share: how their groups of rows become batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

from ....schema.column import ColumnSpec
from ....schema.errors import no_such_column
from ....schema.types import Array
from ...blocks.block import Block
from ...runtime.context import PassContext
from ...runtime.lookahead import ahead, skipping
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ..base import After, Operator, Stream
from .padding import Pad
from .stacking import AsList, Stack, Stacker, stack
from .unbatch import Unbatch


class Groups(NamedTuple):
    """Batches that are yet to be stacked: the runs of `block` between neighbouring `offsets`."""

    block: Block
    ordinals: Array
    offsets: Array
    after: After
    # For each batch, the size that a None in a padded shape stands for, if not the largest.
    free_sizes: Array | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Batching(Operator):
    ragged: tuple[str, ...] = field(default=(), kw_only=True)
    as_list: tuple[str, ...] = field(default=(), kw_only=True)
    # The padded columns. An empty mapping stands for all that the two above do not name.
    pads: Mapping[str, Pad] | None = field(default=None, kw_only=True)

    @cached_property
    def row_columns(self) -> tuple[str, ...]:
        """The columns of the rows that are stacked."""
        return self.source.columns

    @cached_property
    def row_specs(self) -> Mapping[str, ColumnSpec]:
        return self.source.declared

    @cached_property
    def sequences(self) -> frozenset[str]:
        """The columns whose batches are `Ragged`, unless they are padded."""
        declared = (name for name, spec in self.row_specs.items() if spec.ragged_rank)
        return frozenset(self.ragged).union(declared, _per_segment_columns(self.source))

    @cached_property
    def nullable(self) -> frozenset[str]:
        """The columns in which a list may hold None, though they are no object columns."""
        specs = self.row_specs.items()
        return frozenset(name for name, spec in specs if spec.nullable and spec.dtype.kind != "O")

    @cached_property
    def stackers(self) -> Mapping[str, Stacker]:
        pads = self.pads or {}
        if self.pads == {}:
            pads = {name: Pad() for name in self.row_columns if name not in self.ragged}
        named: dict[str, Stacker] = {**pads, **dict.fromkeys(self.as_list, AsList())}
        return {name: named.get(name, Stack(name in self.sequences)) for name in self.row_columns}

    @cached_property
    def declared(self) -> Mapping[str, ColumnSpec]:
        specs = {
            name: self.stackers[name].spec(replace(spec, default=None, rank=None, nullable=False))
            for name, spec in self.row_specs.items()
            if name in self.stackers
        }
        return {name: spec for name, spec in specs.items() if spec is not None}

    def check(self) -> None:
        for name in (*self.ragged, *self.as_list, *(self.pads or ())):
            if self.source.columns and name not in self.row_columns:
                raise no_such_column(name, self.row_columns, stage=self.name)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted

    def narrowed(self, wanted: frozenset[str]) -> Self:
        # What is declared may go once the input is narrowed.
        ragged = (name for name, how in self.stackers.items() if how == Stack(is_ragged=True))
        return replace(self, ragged=tuple(ragged))

    def stacked(
        self,
        rows: Work | Block,
        offsets: Array,
        ordinals: Array,
        context: PassContext,
        free_sizes: Array | None = None,
    ) -> Work:
        stackers = {
            name: how._replace(free_sizes=free_sizes) if isinstance(how, Pad) else how
            for name, how in self.stackers.items()
        }
        return context.work(self._stack, rows, args=(offsets, ordinals, stackers, self.nullable))

    def deliver(self, groups: Iterable[Groups], context: PassContext) -> Stream:
        """Stack the batches a few at a time, since padding can make them far larger."""
        sizer = context.runtime.sizer(self.name)

        def requests() -> Iterator[tuple[Work, After]]:
            for block, ordinals, offsets, after, free_sizes in groups:
                first = 0
                while first < len(offsets) - 1:
                    bounds = offsets[first : first + sizer.rows + 1]
                    start, stop = int(bounds[0]), int(bounds[-1])
                    free = None if free_sizes is None else free_sizes[first:][: len(bounds) - 1]
                    rows = block.slice(start, stop)
                    work = self.stacked(rows, bounds - start, ordinals[start:stop], context, free)
                    yield work, partial(skipping, after, first)
                    first += len(bounds) - 1

        return ahead(requests(), context, sizer)

    @cached_property
    def _stack(self) -> Stage:
        # Stacking is a reshape, but padding copies.
        return Stage(self.name, stack, Place.GLUE if self.pads is None else Place.BUILT_IN)


def _per_segment_columns(operator: Operator) -> set[str]:
    """Those that come unchanged from a `pack`. They vary in length, whether declared or not."""
    names = {name: name for name in operator.columns}
    while operator.inputs and not isinstance(operator, Batching | Unbatch):
        if carried := getattr(operator, "per_segment", ()):
            return {name for name, earlier in names.items() if earlier in carried}
        written = getattr(operator, "writes", ())
        old_names = {new: old for old, new in getattr(operator, "new_names", {}).items()}
        names = {name: old_names.get(own, own) for name, own in names.items() if own not in written}
        operator = operator.source
    return set()
