"""The checks that look at what a pipeline delivers."""

from __future__ import annotations

import json
import os
import pickle
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from ...schema.column import mismatch
from ...schema.schema import Schema
from .. import arguments, config
from .fresh import hash_seeds, run_fresh, sendable
from .runs import (
    STEPS_AFTER_RESUME,
    Pipeline,
    Step,
    check_extent,
    expect,
    resume,
    start,
    steps,
)

_MANY_ROWS = 64


def check_same_output(
    data: Pipeline,
    *,
    workers: Sequence[int] = (1, 2, 4),
    epochs: int = 2,
    max_steps: int | None = None,
    fresh_process: bool = False,
) -> None:
    """Check that output does not depend on the workers, the block size or the optimizer.

    `data` is a dataset, or a function that builds one. Every stage of user code runs with each
    number of `workers`, and a `batched` function with one row and with many. An endless
    dataset needs `max_steps`.

    `fresh_process` adds runs in new interpreters, where `hash()` of text and the order of sets
    differ as they do between ranks, and a run with all user code on worker processes.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    unused = sendable(data) if arguments.flag("fresh_process", fresh_process) else None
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
    if unused is not None:
        for hash_seed in hash_seeds():
            _replay_afresh(
                unused,
                [_Replay(None, expected, "In a fresh process")],
                epochs,
                max_steps,
                hash_seed,
            )
        processes = {"executor": "processes", "start_method": "spawn", "forced_workers": 2}
        with start(data, epochs, max_steps, block_rows=3, **processes) as rows:
            expect(expected, rows, "On worker processes")


def check_resume(
    data: Pipeline, *, epochs: int = 2, max_steps: int | None = None, fresh_process: bool = False
) -> None:
    """Check that a state saved at any step, passed through JSON, continues the unbroken run.

    Pass a function that builds the dataset to have each resume start from new objects, as a
    restarted job does. With `fresh_process`, the states are also resumed in a new interpreter. An
    endless dataset needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    unused = sendable(data) if arguments.flag("fresh_process", fresh_process) else None
    expected: list[Step] = []
    with start(data, epochs, max_steps) as rows:
        states = [json.dumps(rows.state_dict())]
        for step in steps(rows, epochs, max_steps):
            expected.append(step)
            states.append(json.dumps(rows.state_dict()))

    def resumes(words: str) -> list[_Replay]:
        return [
            _Replay(
                state, expected[at : at + STEPS_AFTER_RESUME], f"{words} {at} step{'s' * (at != 1)}"
            )
            for at, state in enumerate(states[:-1])
        ]

    for replay in resumes("Resumed after"):
        replay.run(data, epochs, max_steps)
    if unused is not None:
        replays = resumes("Resumed in a fresh process after")
        _replay_afresh(unused, replays, epochs, max_steps, hash_seeds()[0])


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


class _Replay(NamedTuple):
    """Steps that a pipeline must take from a state in JSON, or else from its start."""

    state: str | None
    expected: list[Step]
    circumstance: str

    def run(self, data: Pipeline, epochs: int, max_steps: int | None) -> None:
        __tracebackhide__ = True
        with start(data, epochs, max_steps) as rows:
            if self.state is not None:
                resume(rows, self.state, self.circumstance)
            expect(self.expected, rows, self.circumstance)


def _replay_afresh(
    unused: bytes, replays: list[_Replay], epochs: int, max_steps: int | None, hash_seed: str
) -> None:
    """`unused` is the pipeline, pickled before any run could change its objects."""
    __tracebackhide__ = True
    settings = asdict(config._current())

    def check() -> None:
        with config._changed(**settings):
            for replay in replays:
                replay.run(pickle.loads(unused), epochs, max_steps)

    run_fresh(check, hash_seed)
