"""Answers about a plan that need no iterator: its length, its first rows, any one row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...schema.errors import PipelineError, as_pipeline_error
from ..blocks.block import Block
from ..operators.base import ENDLESS, Operator, UnknownLength
from ..operators.feed import Feed
from ..runtime.context import Purpose, scratch_context
from ..runtime.lookahead import finish
from ..runtime.settings import Settings
from .plan import Plan


def known_length(plan: Plan, settings: Settings) -> int:
    """The length, or `ENDLESS`. Raises `UnknownLength` sooner than run user code."""
    return _reach(plan, settings, Purpose.LENGTH)


def counted_length(plan: Plan, settings: Settings) -> int:
    """The length, or `ENDLESS`. It runs only the stages that decide it."""
    try:
        return known_length(plan, settings)
    except UnknownLength:
        pass
    try:
        return _reach(plan, settings, Purpose.ROWS)
    except PipelineError:
        # Counting tolerates wrong columns, but they are the likely cause if it fails.
        plan.check()
        raise


def first_rows(plan: Plan, count: int, settings: Settings) -> Block | None:
    """Up to `count` rows, without using up a source that has only one pass."""
    settings = replace(settings, executor="inline", block_rows=1)
    with scratch_context(Purpose.PEEK, settings) as context:
        piece = Feed(plan.prepared(settings)[0], context, {}).gather(count)
    return piece and _without_faults(piece.block)


def row_at(root: Operator, index: int, settings: Settings) -> Block:
    """One row of the first epoch of a prepared, indexed plan. A negative index counts back."""
    with scratch_context(Purpose.ROWS, replace(settings, executor="inline")) as context:
        length = root.reach(ENDLESS if index < 0 else min(index + 1, ENDLESS), context)
        position = index + length if index < 0 else index
        if index < 0 and length >= ENDLESS:
            raise IndexError("an endless dataset has no last row")
        if not 0 <= position < length:
            raise IndexError(f"index {index} is out of range for a dataset of {length} rows")
        return _without_faults(finish(root.take(np.array([position]), context), context))


def _reach(plan: Plan, settings: Settings, purpose: Purpose) -> int:
    root = plan.root
    with scratch_context(purpose, settings) as context:
        try:
            return root.reach(ENDLESS, context)
        except (UnknownLength, ImportError):
            raise
        except Exception as error:
            failure = as_pipeline_error(error, root.name)
            raise failure from failure.__cause__


def _without_faults(block: Block) -> Block:
    if block.faults:
        raise block.faults[0].error
    return block
