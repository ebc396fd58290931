"""The checks that look at what a pipeline delivers."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from ...schema.column import mismatch
from ...schema.schema import Schema
from .. import arguments
from ..tree.dataset import Dataset
from .differences import Row, brief, identity
from .runs import Pipeline, Step, built, check_extent, expect, start, steps

# Comparing the whole rest after every resume would take time that grows with the square.
_STEPS_AFTER_RESUME = 32
_MANY_ROWS = 64


def check_same_output(
    data: Pipeline,
    *,
    workers: Sequence[int] = (1, 2, 4),
    epochs: int = 2,
    max_steps: int | None = None,
) -> None:
    """Check that output does not depend on the workers, the block size or the optimizer.

    `data` is a dataset, or a function that builds one. Every stage of user code runs with each
    number of `workers`, and a `batched` function with one row and with many. An endless
    dataset needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    counts = [
        arguments.integer("workers", count, 1, arguments.MOST_WORKERS)
        for count in arguments.sequence("workers", workers)
    ]
    variants: dict[str, dict[str, int]] = {
        "On a second run": {},
        "Without the optimizer": {"optimize": False},
        "In blocks of 1 row": {"block_rows": 1},
        # A batched function whose result for one row depends on the others shows it in these two.
        f"In blocks of {_MANY_ROWS} rows": {"block_rows": _MANY_ROWS},
    }
    for count in counts:
        # Small blocks, or one worker would get all of a small dataset.
        settings = {"workers": count, "forced_workers": count, "block_rows": 3}
        variants[f"With {count} worker{'s' * (count > 1)}"] = settings
    with start(data, epochs, max_steps) as rows:
        expected = list(steps(rows, epochs, max_steps))
    for circumstance, variant in variants.items():
        with start(data, epochs, max_steps, **variant) as rows:
            expect(expected, rows, circumstance)


def check_resume(data: Pipeline, *, epochs: int = 2, max_steps: int | None = None) -> None:
    """Check that a state saved at any step, passed through JSON, continues the unbroken run.

    Pass a function that builds the dataset to have each resume start from new objects, as a
    restarted job does. An endless dataset needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    expected: list[Step] = []
    with start(data, epochs, max_steps) as rows:
        states = [json.dumps(rows.state_dict())]
        for step in steps(rows, epochs, max_steps):
            expected.append(step)
            states.append(json.dumps(rows.state_dict()))
    for at in range(len(expected)):
        with start(data, epochs, max_steps) as rows:
            rows.load_state_dict(json.loads(states[at]))
            circumstance = f"Resumed after {at} step{'s' * (at != 1)}"
            expect(expected[at : at + _STEPS_AFTER_RESUME], rows, circumstance)


def check_shards(
    make_shard: Callable[[int, int], Dataset],
    num_shards: int,
    *,
    columns: str | Sequence[str] | None = None,
    mask_column: str | None = None,
    epochs: int = 2,
) -> None:
    """Check that in each epoch the shards together hold each row exactly once.

    `make_shard(num_shards, shard_id)` builds one shard, and `make_shard(1, 0)` the whole. Both
    must give single rows, so end a batched pipeline with `unbatch()`. Rows are told apart by
    `columns` (by default, all). Those whose `mask_column` is false are filler, and do not count.
    """
    __tracebackhide__ = True
    check_extent(epochs, None)
    arguments.integer("num_shards", num_shards, 1)
    if isinstance(make_shard, Dataset) or not callable(make_shard):
        raise TypeError("Argument make_shard must be a function of (num_shards, shard_id).")
    names = arguments.optional_columns("columns", columns)

    def rows_of(count: int, shard_id: int) -> Iterator[tuple[Step, Row]]:
        # No seed is imposed here, since ranks that disagree about it are a fault to find.
        data = built(partial(make_shard, count, shard_id), None)
        data = data.project([*names, *filter(None, [mask_column])]) if names else data
        with data.create_dict_iterator(num_epochs=epochs, output_numpy=True) as rows:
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


def check_schema(
    data: Pipeline,
    schema: Schema | str | os.PathLike[str],
    *,
    epochs: int = 1,
    max_steps: int | None = None,
) -> None:
    """Check that every row has exactly the schema's columns, with their types and shapes.

    The schema describes what is delivered: after `batch`, its shapes start with the batch's size.
    An endless dataset needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    schema = arguments.schema("schema", schema)
    with start(data, epochs, max_steps) as rows:
        if set(rows.get_col_names()) != set(schema.names):
            raise AssertionError(
                f"Expected the columns {schema.names}, found {rows.get_col_names()}"
            )
        for step in steps(rows, epochs, max_steps):
            for name, cell in (step.row or {}).items():
                if problem := mismatch(cell, schema[name]):
                    raise AssertionError(f"The row at {step} does not fit the schema: {problem}")
