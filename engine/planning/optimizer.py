"""Rewrites of a plan. No rule changes output or state, or crosses `validate` or `skip_errors`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from ..operators.base import Operator, walk
from ..operators.batching.batch import Batch
from ..operators.batching.distribute import Distribute, RankSlice
from ..operators.combining.mix import Mix
from ..operators.combining.mixing_late import reading_late
from ..operators.combining.zip import Zip
from ..operators.filters import SkipErrors
from ..operators.map import Map, Step
from ..operators.order import Reorder, Stride
from ..operators.rowwise import Project, Rename

# A rule says what it did by adding a sentence to the list.
Rule: TypeAlias = Callable[[Operator, list[str]], Operator]


def optimize(plan: Operator) -> tuple[Operator, list[str]]:
    """A checked plan, rewritten, and what was done to it."""
    notes: list[str] = []
    # `distribute` needs every column until it is merged into a batch, so that goes first. Deferring
    # counts operators, so it waits until maps are fused.
    if not _skips_after_distributing(plan):
        plan = _everywhere(slice_before_reading, plan, notes)
    plan = push_projection(plan, notes)
    for rule in (fuse_maps, fuse_transforms, write_into_batches, drop_rows_before_mapping):
        plan = _everywhere(rule, plan, notes)
    return plan, list(dict.fromkeys(notes))


def push_projection(plan: Operator, notes: list[str]) -> Operator:
    @cache
    def narrow(operator: Operator, wanted: frozenset[str]) -> Operator:
        narrowed = operator.narrowed(wanted)
        if not operator.inputs and narrowed.columns != operator.columns:
            notes.append(f"{operator.name} reads only {list(narrowed.columns)}")
        needed = frozenset(narrowed.needs(wanted))
        inputs = tuple(narrow(item, needed.intersection(item.columns)) for item in operator.inputs)
        return _with_inputs(narrowed, inputs)

    return narrow(plan, frozenset(plan.columns))


def fuse_maps(operator: Operator, notes: list[str]) -> Operator:
    """Join maps of built-in transforms. Those with user code keep their own names in a profile."""
    if not (isinstance(operator, Map) and isinstance(first := operator.source, Map)):
        return operator
    steps = first.steps + operator.steps
    in_place = first.reads == first.writes == operator.reads == operator.writes
    if not in_place or not all(step.transform for step in steps):
        return operator
    notes.append(f"{first.name} and {operator.name} run as one map")
    return replace(first, name=f"{first.name} then {operator.name}", steps=steps)


def fuse_transforms(operator: Operator, notes: list[str]) -> Operator:
    if not isinstance(operator, Map):
        return operator
    steps, labels = [operator.steps[0]], [[operator.steps[0].label]]
    for step in operator.steps[1:]:
        first, second = steps[-1].transform, step.transform
        if first and second and (fused := first._fuse(second)):
            steps[-1] = Step(fused, steps[-1].sites + step.sites)
            labels[-1].append(step.label)
        else:
            steps.append(step)
            labels.append([step.label])
    notes += [f"{', '.join(run)} are fused into one kernel" for run in labels if len(run) > 1]
    return replace(operator, steps=tuple(steps))


def write_into_batches(operator: Operator, notes: list[str]) -> Operator:
    """A kernel that makes each batch as an array of its own saves the copy on delivery."""
    if type(operator) is not Batch or not isinstance(source := operator.source, Map):
        return operator
    if not isinstance(operator.size, int) or not source.indexed:
        return operator
    *steps, last = source.steps
    ranks = operator.rank_slice.world_size if operator.rank_slice else 1
    if not last.transform or not (placing := last.transform._for_batches(operator.size // ranks)):
        return operator
    notes.append(f"{source.name} writes straight into the arrays of {operator.name}")
    return replace(operator, inputs=(replace(source, steps=(*steps, Step(placing, last.sites))),))


def slice_before_reading(operator: Operator, notes: list[str]) -> Operator:
    """Have the batch below a `distribute` fetch only this rank's rows."""
    if isinstance(operator, Distribute) and (
        sliced := _sliced(operator.source, operator.rank_slice)
    ):
        notes.append(f"{operator.name} chooses this rank's rows before they are batched")
        return sliced
    return operator


def drop_rows_before_mapping(operator: Operator, notes: list[str]) -> Operator:
    """On a stream, choose rows first and map only those. Indexed input does so by itself."""
    if not isinstance(operator, Stride | Batch) or operator.source.indexed:
        return operator
    if isinstance(operator, Batch) and operator.rank_slice is None:
        return operator
    passed: list[Operator] = []
    source = operator.source
    while isinstance(source, Map | Project | Rename):
        passed.append(source)
        source = source.source
    maps = [item.name for item in passed if isinstance(item, Map)]
    notes += [f"{name} runs only on the rows that {operator.name} keeps" for name in maps]
    if isinstance(source, Mix) and all(item.indexed for item in source.inputs):
        notes.append(f"{source.name} reads only the rows that {operator.name} keeps")
        source = reading_late(source)
        for item in reversed(passed):
            source = replace(item, inputs=(source,))
        return replace(operator, inputs=(source,), defers=len(passed) + 1)
    return replace(operator, defers=len(passed)) if maps else operator


def _skips_after_distributing(plan: Operator) -> bool:
    """Ranks that read only their own rows would see different failures, and fall out of step."""
    skips = (operator for operator in walk(plan) if isinstance(operator, SkipErrors))
    return any(isinstance(below, Distribute) for skip in skips for below in walk(skip))


def _sliced(operator: Operator, rank_slice: RankSlice) -> Operator | None:
    # Padding and per-batch functions, which are subclasses, need to see the whole batch.
    if type(operator) is Batch and operator.rank_slice is None:
        clashes = set(rank_slice.columns) & set(operator.columns)
        return None if clashes else replace(operator, rank_slice=rank_slice)
    if isinstance(operator, Project):
        operator = replace(operator, names=operator.names + rank_slice.columns)
    elif isinstance(operator, Zip) or not isinstance(operator, Reorder | Rename):
        return None
    inputs = [sliced for item in operator.inputs if (sliced := _sliced(item, rank_slice))]
    return _with_inputs(operator, tuple(inputs)) if len(inputs) == len(operator.inputs) else None


def _everywhere(rule: Rule, plan: Operator, notes: list[str]) -> Operator:
    @cache
    def rewrite(operator: Operator) -> Operator:
        return rule(_with_inputs(operator, tuple(map(rewrite, operator.inputs))), notes)

    return rewrite(plan)


def _with_inputs(operator: Operator, inputs: tuple[Operator, ...]) -> Operator:
    return operator if inputs == operator.inputs else replace(operator, inputs=inputs)
