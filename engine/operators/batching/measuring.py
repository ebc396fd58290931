"""Gives each row a number: the length of one of its cells, or what a function says."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from ....schema.column import describe
from ....schema.errors import SchemaError
from ....schema.types import Array
from ...blocks import cells
from ...blocks import columns as column_math
from ...blocks.block import Block, Fault
from ...blocks.columns import Column
from ...runtime.context import DrawSite, PassContext
from ...runtime.draws import Draws
from ...runtime.lookahead import ahead
from ...runtime.task import Stage, Workers
from ...runtime.work import Work
from ..base import Piece, State
from ..feed import Feed
from ..lengths import lengths_of
from ..user_code import call_rows, survivors
from .base import Batching

# The measure of a row that has failed.
FAILED = -1


@dataclass(frozen=True, eq=False, repr=False)
class Measuring(Batching):
    """Batches rows by a measure. A row that cannot be measured is a failed batch of its own."""

    # By default, all columns for a function, and otherwise the first.
    input_columns: tuple[str, ...] | None
    function: Callable[..., Any] | None
    site: DrawSite | None

    takes_fractions: ClassVar[bool] = False

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return self.input_columns or self.source.columns[: 1 if self.function is None else None]

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        if self.function is None:
            return ()
        call = partial(_call, self.function, float if self.takes_fractions else int)
        return (Stage(f"{self.name} (measuring)", call, Workers()),)

    def check(self) -> None:
        super().check()
        self.require(self.reads)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted.union(self.reads)

    def narrowed(self, wanted: frozenset[str]) -> Self:
        return replace(super().narrowed(wanted), input_columns=self.reads)

    def measured(self, context: PassContext, state: State) -> Iterator[tuple[Piece, Array]]:
        """The input's pieces after `state`, each with its rows' measures."""
        feed = Feed(self.source, context, state)
        for piece, lengths, faults in (self._called if self.stages else self._lengths)(
            feed, context
        ):
            block = piece.block.using(self.reads).with_faults(faults)
            lengths[[fault.row for fault in block.faults if fault.column is None]] = FAILED
            yield piece._replace(block=block), lengths

    def _lengths(
        self, feed: Feed, context: PassContext
    ) -> Iterator[tuple[Piece, Array, list[Fault]]]:
        advice = "name another column, or pass a function that measures a row"
        return ((piece, *lengths_of(piece, self.reads[0], advice)) for piece in feed)

    def _called(
        self, feed: Feed, context: PassContext
    ) -> Iterator[tuple[Piece, Array, list[Fault]]]:
        stage, site = self.stages[0], self.site
        sizer = context.runtime.sizer(stage.name)
        assert site is not None

        def requests() -> Iterator[tuple[Work, Piece]]:
            while piece := feed.pull(sizer.rows):
                block = piece.block.using(self.reads).select(self.reads)
                draws = Draws(context.key(site), piece.ordinals)
                yield context.work(stage, block, args=(draws,), ordinals=draws.ordinals), piece

        for results, piece in ahead(requests(), context, sizer):
            yield piece, np.array(results.columns["measure"]), results.faults


def non_scalars(column: Column) -> list[tuple[int, str]]:
    """The rows whose cells have a dimension, each with a description."""
    if not any(
        _has_length(column_math.cell_at(column, row)) for row in column_math.samples(column)
    ):
        return []
    views = enumerate(column_math.views(column))
    return [(row, describe(cell)) for row, cell in views if _has_length(cell)]


def _has_length(cell: Any) -> bool:
    return bool(getattr(cell, "shape", ()))


def _call(function: Callable[..., Any], kind: type, block: Block, draws: Draws) -> Block:
    rows = block.sound_rows()
    sound = block if len(rows) == len(block) else block.take(rows)
    inputs = zip(*map(cells.export, sound.columns.values()), strict=True)
    results = cells.collector(["the function's result"], split=partial(_number, kind))
    # A tuple would be taken for a row of cells, so each result is wrapped.
    failures = call_rows(
        lambda *row: [function(*row)], inputs, Draws(draws.key, draws.ordinals[rows]), results
    )
    measures: Array = np.zeros(len(block), kind)
    if results.count:
        measures[rows[survivors(len(rows), failures)]] = np.asarray(cells.collected(results)[0])
    faults = [block.fault(rows[i], error, draws.ordinals[rows[i]]) for i, error in failures.items()]
    return Block({"measure": measures}, len(block), faults)


def _number(kind: type, results: list[Any]) -> tuple[Any]:
    number = results[0]
    if isinstance(number, np.ndarray | np.generic) and number.size == 1:
        number = number.item()
    is_sound = isinstance(number, int | float) and 0 <= number < 2**63
    if not is_sound or (kind is int and number % 1):
        wanted = "a whole number" if kind is int else "a number"
        raise SchemaError(f"the function must return {wanted} of at least 0, not {number!r}")
    return (kind(number),)
