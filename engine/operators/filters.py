"""Operators that drop rows: by a user's predicate, or because they failed."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...schema.column import describe
from ...schema.errors import PipelineError, SchemaError
from ..blocks import cells
from ..blocks.block import Block
from ..runtime.context import DrawSite, PassContext
from ..runtime.draws import Draws
from ..runtime.lookahead import ahead
from ..runtime.runtime import Skipped
from ..runtime.task import Stage, Workers
from ..runtime.work import Work
from .base import Operator, Piece, State, Stream, keeping
from .batched import BatchedCall, Form, WrongResult, forms_of
from .cursors import CursorForm
from .feed import Feed
from .user_code import Failures, call_rows, survivors

_RESULT = "the predicate's result"
_MOST_WARNINGS = 10
# An endless input in which every row fails would otherwise hang the loop.
_MOST_IN_A_ROW = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Filter(Operator):
    predicate: Callable[..., Any]
    input_columns: tuple[str, ...] | None
    workers: Workers
    site: DrawSite
    batched: bool = False
    reads_on_demand = passes_ids = True

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return self.input_columns or self.source.columns

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        forms = forms_of(self.source, self.reads) if self.batched else None
        return (Stage(self.name, partial(_verdicts, self.predicate, forms), self.workers),)

    def check(self) -> None:
        self.require(self.reads)

    def needs(self, wanted: frozenset[str]) -> Iterable[str]:
        return wanted.union(self.reads)

    def narrowed(self, wanted: frozenset[str]) -> Operator:
        return replace(self, input_columns=self.reads)

    @cached_property
    def may_be_rechosen(self) -> bool:
        return True

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        self.check()
        feed, sizer = (
            Feed(self.source, context, state.get("input", {})),
            context.runtime.sizer(self.name),
        )

        def requests() -> Iterator[tuple[Work, Piece]]:
            while piece := feed.pull_about(sizer.most_uncut):
                block = piece.block.using(self.reads)
                args = (Draws(context.key(self.site), piece.ordinals),)
                work = context.work(
                    self.stages[0], block.select(self.reads), args=args, ordinals=piece.ordinals
                )
                yield work, piece._replace(block=block)

        for verdicts, piece in ahead(requests(), context, sizer):
            rows = np.flatnonzero(np.asarray(verdicts.columns["keep"]))
            yield piece.block.with_faults(verdicts.faults).take(rows), keeping(piece.after, rows)


def _verdicts(
    predicate: Callable[..., Any], forms: Sequence[Form] | None, block: Block, draws: Draws
) -> Block:
    """Which rows to keep. A failed row is kept, so that its error is raised."""
    rows = block.sound_rows()
    sound = block if len(rows) == len(block) else block.take(rows)
    keep, failures = np.ones(len(block), np.bool_), Failures()
    if forms is None:
        inputs = zip(*map(cells.export, sound.columns.values()), strict=True)
        results = cells.collector([_RESULT], split=_truth)
        own_draws = Draws(draws.key, draws.ordinals[rows])
        failures = call_rows(predicate, inputs, own_draws, results, columns=list(sound.columns))
        masks = cells.collected(results)
    elif len(rows):
        call = BatchedCall(partial(_mask, predicate), forms, (_RESULT,), {})
        masks, failures = call(list(sound.columns.values()))
    if len(failures) < len(rows):
        keep[rows[survivors(len(rows), failures)]] = masks[0]
    faults = [block.fault(rows[i], error, draws.ordinals[rows[i]]) for i, error in failures.items()]
    return Block({"keep": keep}, len(block), faults)


def _mask(predicate: Callable[..., Any], *columns: Any) -> Any:
    result = predicate(*columns)
    mask = np.asarray(result)
    # Numbers are refused, since they may be the indices of the rows to keep.
    if mask.dtype != np.bool_ or mask.ndim != 1:
        found = describe(mask if hasattr(result, "__len__") and mask.ndim else result)
        raise WrongResult(f"with batched=True, expected a bool for each row, but found {found}")
    return mask


def _truth(result: Any) -> tuple[bool]:
    if type(result) is not np.bool_ and getattr(result, "size", 1) != 1:
        raise SchemaError(f"the predicate must return one truth value, not {describe(result)}")
    return (bool(result),)


@dataclass(frozen=True, eq=False, repr=False)
class SkipErrors(Operator):
    """Its count needs no state of its own: it is the rows in, less the rows out."""

    limit: int | None
    reads_on_demand = passes_ids = True

    @cached_property
    def may_be_rechosen(self) -> bool:
        return True

    def cursor_form(self, state: State) -> CursorForm:
        return {"input": self.source.accepts}

    def stream(self, context: PassContext, state: State) -> Stream:
        feed = Feed(self.source, context, state.get("input", {}))
        count, in_a_row = feed.at - state.get("at", 0), 0
        for block, _, after in feed:
            errors = {fault.row: fault.error for fault in reversed(block.faults)}
            start = 0
            for row in sorted(errors):
                # Rows go out before the next drop is counted, so nothing is reported early.
                yield block.slice(start, row), keeping(after, np.arange(start, row))
                in_a_row = in_a_row + 1 if row == start else 1
                start, count = row + 1, count + 1
                self._permit(errors[row], count, in_a_row)
                self._report(errors[row], count, context)
            in_a_row *= start == len(block)
            yield block.slice(start, len(block)), keeping(after, np.arange(start, len(block)))

    def _permit(self, error: PipelineError, count: int, in_a_row: int) -> None:
        if _is_the_machines(error.__cause__):
            raise error
        if self.limit is not None and count > self.limit:
            problem = f"more rows failed than the limit of {self.limit}"
        elif self.limit is None and self.endless and in_a_row > _MOST_IN_A_ROW:
            problem = f"over {_MOST_IN_A_ROW} rows failed in a row; a limit can allow more"
        else:
            return
        raise type(error)(
            f"{problem}; the last: {error}",
            stage=self.name,
            path=error.path,
            record=error.record,
            column=error.column,
        ) from error

    def _report(self, error: PipelineError, count: int, context: PassContext) -> None:
        if error.__cause__ is not None:
            # The report outlives the block, and must not keep it in memory.
            _clear_frames(error.__cause__)
        context.runtime.skipped.append(Skipped(error, context.epoch, count))
        if count <= _MOST_WARNINGS:
            more = " (see the iterator's skipped() for further ones)" * (count == _MOST_WARNINGS)
            message = f"{self.name} dropped failed row {count} of this pass{more}: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


def _clear_frames(error: BaseException) -> None:
    """Drop the variables of its traceback, and of the finished calls that led there."""
    traceback.clear_frames(error.__traceback__)
    frame = error.__traceback__ and error.__traceback__.tb_frame
    # Clearing a generator's frame would close it, and a frame that is still running refuses.
    with suppress(RuntimeError):
        while frame and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            caller = frame.f_back
            frame.clear()
            frame = caller


def _is_the_machines(cause: BaseException | None) -> bool:
    """Whether a failure says nothing about its row. A bad image's OSError has no errno."""
    has_errno = isinstance(cause, OSError) and cause.errno is not None
    return has_errno or isinstance(
        cause, ConnectionError | TimeoutError | MemoryError | ImportError
    )
