"""Rewrites of a plan. No rule changes output or state, or crosses `validate` or `skip_errors`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from ..blocks.block import ORDINALS
from ..files.operators import IndexedFiles
from ..operators.base import Operator, walk
from ..operators.batching.batch import Batch
from ..operators.batching.distribute import Distribute
from ..operators.batching.slicing import RankRows, sliced
from ..operators.combining.addresses import MixedRows, by_address
from ..operators.combining.mix import Mix
from ..operators.filters import SkipErrors
from ..operators.map import Map, Step
from ..operators.rowwise import Project, Rename
from ..operators.select import Stride
from ..operators.shuffle import Shuffle

# A rule says what it did by adding a sentence to the list.
Rule: TypeAlias = Callable[[Operator, list[str]], Operator]

# Smaller batches cost less to copy out of one array than to keep apart.
_LEAST_GATHERED = 256


def optimize(plan: Operator) -> tuple[Operator, list[str]]:
    """A checked plan, rewritten, and what was done to it."""
    notes: list[str] = []
    # `distribute` needs every column until it is merged into a batch, so that goes first.
    # Projection then fixes the columns that maps read, before selections add columns of their own.
    if not _skips_after_distributing(plan):
        plan = _everywhere(slice_before_reading, plan, notes)
    plan = push_projection(plan, notes)
    fusions = fuse_maps, fuse_transforms, write_into_batches
    for rule in (*fusions, mix_by_address, select_before_mapping):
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
    if type(operator) is not Batch or not isinstance(operator.size, int):
        return operator
    ranks = operator.source if isinstance(operator.source, RankRows) else None
    source = (ranks or operator).source
    if ranks and not source.indexed:
        return operator
    if isinstance(source, Shuffle) and not source.indexed and operator.size >= _LEAST_GATHERED:
        return replace(operator, inputs=(replace(source, batch_rows=operator.size),))
    if maps := _mapping_batches(source, operator.size, frozenset(), notes, operator.name):
        source = maps
    else:
        source = _decoding_batches(source, operator.size)
    return _with_inputs(operator, (_with_inputs(ranks, (source,)) if ranks else source,))


def _mapping_batches(
    rows: Operator, size: int, used: frozenset[str], notes: list[str], batch: str
) -> Operator | None:
    """The last map that can make batches does so, if only cheap steps on other columns follow.

    `used` are the columns that those steps read.
    """
    if isinstance(rows, Map):
        *steps, last = rows.steps
        placing = last.transform and last.transform._for_batches(size)
        if placing and used.isdisjoint(rows.writes):
            notes.append(f"{rows.name} writes straight into the arrays of {batch}")
            return replace(rows, steps=(*steps, Step(placing, last.sites)), group_rows=size)
        if not all(step.transform for step in rows.steps):
            return None
        used = used.union(rows.reads)
    elif isinstance(rows, Rename):
        used = frozenset(rows.needs(used))
    elif not isinstance(rows, Project):
        return None
    below = _mapping_batches(rows.source, size, used, notes, batch)
    return below and replace(rows, inputs=(below,), group_rows=size * isinstance(rows, Map))


def _decoding_batches(rows: Operator, size: int) -> Operator:
    if isinstance(rows, Shuffle) and rows.indexed:
        return _with_inputs(rows, (_decoding_batches(rows.source, size),))
    if isinstance(rows, IndexedFiles) and rows.format.can_decode_batches():
        return replace(rows, batch_rows=size)
    return rows


def slice_before_reading(operator: Operator, notes: list[str]) -> Operator:
    """Have the batch below a `distribute` fetch only this rank's rows."""
    if isinstance(operator, Distribute) and (found := sliced(operator.source, operator.rank_slice)):
        notes.append(f"{operator.name} chooses this rank's rows before they are batched")
        return found
    return operator


def mix_by_address(operator: Operator, notes: list[str]) -> Operator:
    is_by_rows = isinstance(operator, Mix) and operator.weigh_by is None
    if not (is_by_rows and all(item.indexed for item in operator.inputs)):
        return operator
    assert isinstance(operator, Mix)
    return by_address(operator)


def select_before_mapping(operator: Operator, notes: list[str]) -> Operator:
    """On a stream, choose rows first and map only those. Indexed input does so by itself."""
    if not isinstance(operator, Stride | RankRows) or operator.indexed:
        return operator
    added = tuple(name for name in operator.columns if name not in operator.source.columns)
    passed: list[Operator] = []
    source = operator.source
    while isinstance(source, Map | Project | Rename | MixedRows):
        # Below an earlier selection, rows carry the ordinals of that one.
        if {ORDINALS, *added} & {*source.columns, *source.source.columns}:
            break
        passed.append(source)
        source = source.source
    costly = [item for item in passed if isinstance(item, Map | MixedRows)]
    if not costly:
        return operator
    for step in costly:
        does = "runs only on" if isinstance(step, Map) else "reads only"
        notes.append(
            f"{step.name} {does} the rows that {operator.name.removesuffix(' rows')} keeps"
        )
    rows: Operator = replace(operator, inputs=(source,), adds_ordinals=True)
    for item in reversed(passed):
        if isinstance(item, Project):
            item = replace(item, names=tuple(dict.fromkeys((*item.names, *added, ORDINALS))))
        rows = replace(item, inputs=(rows, *item.inputs[1:]))
    return (
        rows if ORDINALS in added else Project(f"{operator.name} (done)", (rows,), operator.columns)
    )


def _skips_after_distributing(plan: Operator) -> bool:
    """Ranks that read only their own rows would see different failures, and fall out of step."""
    skips = (operator for operator in walk(plan) if isinstance(operator, SkipErrors))
    return any(isinstance(below, Distribute) for skip in skips for below in walk(skip))


def _everywhere(rule: Rule, plan: Operator, notes: list[str]) -> Operator:
    @cache
    def rewrite(operator: Operator) -> Operator:
        return rule(_with_inputs(operator, tuple(map(rewrite, operator.inputs))), notes)

    return rewrite(plan)


def _with_inputs(operator: Operator, inputs: tuple[Operator, ...]) -> Operator:
    return operator if inputs == operator.inputs else replace(operator, inputs=inputs)
