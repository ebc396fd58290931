"""The checks that compare the ranks of a job."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...engine.delivery.merging import merge_states
from .. import arguments
from ..tree.dataset import Dataset
from .differences import Row, brief, identity, row_difference
from .runs import STEPS_AFTER_RESUME, Rows, Step, built, check_extent, resume, steps

MakeRank: TypeAlias = Callable[[int, int], Dataset]

# Each resume starts every rank anew, so only so many steps are tried.
_RESUMES = 6


def check_shards(
    make_shard: MakeRank,
    num_shards: int,
    *,
    columns: str | Sequence[str] | None = None,
    mask_column: str | None = None,
    epochs: int = 2,
    equal_steps: bool = False,
) -> None:
    """Check that in each epoch the shards together hold each row exactly once.

    `make_shard(num_shards, shard_id)` builds one shard, and `make_shard(1, 0)` the whole. Both
    must give single rows, so end a batched pipeline with `unbatch()`. Rows are told apart by
    `columns` (by default, all). Those whose `mask_column` is false are filler, and do not count.

    With `equal_steps`, the shards must also take as many steps as each other, counted before that
    `unbatch()`.
    """
    __tracebackhide__ = True
    check_extent(epochs, None)
    arguments.integer("num_shards", num_shards, 1)
    require_maker("make_shard", make_shard)
    names = arguments.optional_columns("columns", columns)
    names = names and (*names, *filter(None, [mask_column]))
    if arguments.flag("equal_steps", equal_steps):
        check_equal_steps(make_shard, num_shards, epochs)

    def rows_of(count: int, shard_id: int) -> Iterator[tuple[Step, Row]]:
        with _iterator(make_shard, count, shard_id, names, epochs, None) as rows:
            for step in steps(rows, epochs, None):
                if step.row is not None and (mask_column is None or step.row[mask_column]):
                    yield step, {key: cell for key, cell in step.row.items() if key != mask_column}

    unclaimed: dict[Hashable, list[tuple[Step, Row]]] = defaultdict(list)
    for step, row in rows_of(1, 0):
        unclaimed[step.epoch, identity(row)].append((step, row))
    claimed: dict[Hashable, str] = {}
    for shard_id in range(num_shards):
        for step, row in rows_of(num_shards, shard_id):
            key, place = (step.epoch, identity(row)), f"{shard_id} of {num_shards}, {step}"
            if not unclaimed[key]:
                reason = (
                    f"repeats shard {claimed[key]}" if key in claimed else "is not in the whole"
                )
                raise AssertionError(f"In shard {place}, the row {brief(row)} {reason}")
            unclaimed[key].pop()
            claimed[key] = place
    if missing := [pair for pairs in unclaimed.values() for pair in pairs]:
        step, row = min(missing, key=lambda pair: (pair[0].epoch, pair[0].number))
        raise AssertionError(
            f"None of the {num_shards} shards has the row {brief(row)}, at {step} of the whole"
        )


def check_world_sizes(
    make_rank: MakeRank,
    world_sizes: Sequence[int] = (1, 2, 4),
    *,
    columns: str | Sequence[str] | None = None,
    epochs: int = 2,
    max_steps: int | None = None,
) -> None:
    """Check that every world size gives the same global batches, and resumes the others' states.

    `make_rank(world_size, rank)` builds one rank's pipeline, which has a `distribute` with or
    without lanes. The ranks' batches, side by side, must equal those of `make_rank(1, 0)` in
    `columns` (by default, all). States pass through `merge_states` and JSON. An endless dataset
    needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    require_maker("make_rank", make_rank)
    given = arguments.sequence("world_sizes", world_sizes)
    sizes = [arguments.integer("world_sizes", size, 1) for size in given]
    names = arguments.optional_columns("columns", columns)

    @contextmanager
    def job(size: int) -> Iterator[list[Rows]]:
        with ExitStack() as stack:
            yield [
                stack.enter_context(_iterator(make_rank, size, rank, names, epochs, max_steps))
                for rank in range(size)
            ]

    with job(1) as (whole,):
        expected = list(steps(whole, epochs, max_steps))
    resumes = range(1, len(expected), -(-len(expected) // _RESUMES))
    saved: dict[tuple[int, int], str] = {}
    for size in sizes:
        with job(size) as ranks:
            for at, step in enumerate(expected):
                if at in resumes:
                    saved[size, at] = _merged_state(ranks, step)
                _expect_global(step, ranks, f"On {_ranks(size)}")
    for (old_size, at), state in saved.items():
        size = sizes[(sizes.index(old_size) + 1) % len(sizes)]
        circumstance = f"Saved on {_ranks(old_size)} after {at} steps and resumed on {size}"
        with job(size) as ranks:
            for rank in ranks:
                resume(rank, state, circumstance)
            for step in expected[at : at + STEPS_AFTER_RESUME]:
                _expect_global(step, ranks, circumstance)


def require_maker(name: str, value: object) -> None:
    if isinstance(value, Dataset) or not callable(value):
        raise TypeError(f"Argument {name} must be a function of (world_size, rank).")


def check_equal_steps(
    make_shard: MakeRank, num_shards: int, epochs: int, max_steps: int | None = None
) -> None:
    __tracebackhide__ = True

    def before_unbatch(count: int, shard_id: int) -> Dataset:
        data = built(partial(make_shard, count, shard_id), max_steps)
        return data.children[0] if data._node.kind == "unbatch" else data

    counts = []
    for shard_id in range(num_shards):
        with _iterator(before_unbatch, num_shards, shard_id, None, epochs, max_steps) as rows:
            taken = (step.epoch for step in steps(rows, epochs, max_steps) if step.row is not None)
            counts.append(Counter(taken))
    for epoch in range(epochs):
        if len(set(found := [count[epoch] for count in counts])) > 1:
            raise AssertionError(
                f"In epoch {epoch}, the shards take {found} steps, so ranks that wait for each "
                "other would hang. With batch(...).distribute(), all take the same number."
            )


def _iterator(
    make: MakeRank,
    count: int,
    number: int,
    names: Sequence[str] | None,
    epochs: int,
    max_steps: int | None,
) -> Rows:
    # No seed is imposed here, since ranks that disagree about it are a fault to find.
    data = built(partial(make, count, number), max_steps)
    data = data.project(list(names)) if names else data
    return data.create_dict_iterator(num_epochs=epochs, output_numpy=True)


def _merged_state(ranks: list[Rows], step: Step) -> str:
    __tracebackhide__ = True
    try:
        return json.dumps(merge_states([rank.state_dict() for rank in ranks]))
    except ValueError as error:
        raise AssertionError(f"Before {step}, the ranks' states do not merge: {error}") from error


def _expect_global(step: Step, ranks: list[Rows], circumstance: str) -> None:
    """Fail unless the ranks' next batches are the slices of the step's, apart from filler."""
    __tracebackhide__ = True
    wanted = None if step.row is None else _rows_in(step.row)
    for number, rank in enumerate(ranks):
        place, batch = f"{circumstance}, {step} of rank {number}", next(rank, None)
        if wanted is None or batch is None:
            if difference := row_difference(step.row, batch):
                raise AssertionError(f"{place} differs: {difference}")
            continue
        found, share = _rows_in(batch), -(-len(wanted) // len(ranks))
        if len(found) != share:
            raise AssertionError(f"{place} has {len(found)} rows of {len(wanted)}, not {share}")
        for at, (ours, theirs) in enumerate(zip(wanted[number * share :], found, strict=False)):
            if difference := row_difference(ours, theirs):
                raise AssertionError(f"{place} differs in row {at}: {difference}")


def _rows_in(cell: Any) -> list[Any]:
    """What a batch, or one of its cells, holds for each row."""
    if isinstance(cell, Mapping):
        parts = zip(*map(_rows_in, cell.values()), strict=True)
        return [dict(zip(cell, row, strict=True)) for row in parts]
    rows = [cell[at, ...] if isinstance(cell, np.ndarray) else cell[at] for at in range(len(cell))]
    # NumPy's text is as wide as the longest in its batch.
    return [
        r.astype(object) if isinstance(r, np.ndarray) and r.dtype.kind == "U" else r for r in rows
    ]


def _ranks(size: int) -> str:
    return f"{size} rank{'s' * (size != 1)}"
