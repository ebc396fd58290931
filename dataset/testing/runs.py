"""Runs a pipeline under chosen engine settings, one step at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ...engine import iterators
from .. import arguments, config
from ..nodes.planning import plan_of
from ..tree.dataset import Dataset
from .differences import Row, row_difference

# Comparing all later steps after every resume would take quadratic time.
STEPS_AFTER_RESUME = 32

Pipeline: TypeAlias = "Dataset | Callable[[], Dataset]"
Rows: TypeAlias = "iterators.Iterator[Any]"


class Step(NamedTuple):
    """One call of `next`. `row` is None if it ended the epoch."""

    epoch: int
    number: int
    row: Row | None

    def __str__(self) -> str:
        return f"epoch {self.epoch}, step {self.number}"


def built(data: Pipeline, max_steps: int | None) -> Dataset:
    dataset = data() if callable(data) and not isinstance(data, Dataset) else data
    if not isinstance(dataset, Dataset):
        raise TypeError(
            "Argument data must be a dataset or a function that returns one, "
            f"but gives a {type(dataset).__name__}."
        )
    if max_steps is None and plan_of(dataset).root.endless:
        raise ValueError("The dataset is endless; pass max_steps, or bound it with take().")
    return dataset


def start(data: Pipeline, epochs: int, max_steps: int | None, **settings: Any) -> Rows:
    """An iterator over a newly built pipeline. Runs can be compared, since all have one seed."""
    with config._changed(seed=config.get_seed(), **settings):
        return built(data, max_steps).create_dict_iterator(num_epochs=epochs, output_numpy=True)


def steps(rows: Rows, epochs: int, max_steps: int | None) -> Iterator[Step]:
    epoch = number = taken = 0
    while epoch < epochs and taken != max_steps:
        row = next(rows, None)
        yield Step(epoch, number, row)
        epoch, number = (epoch + 1, 0) if row is None else (epoch, number + 1)
        taken += 1


def resume(rows: Rows, state: str, circumstance: str) -> None:
    __tracebackhide__ = True
    try:
        rows.load_state_dict(json.loads(state))
    except ValueError as error:
        raise AssertionError(f"{circumstance}, the state is refused: {error}") from error


def expect(expected: Iterable[Step], rows: Rows, circumstance: str) -> None:
    """Fail unless `rows` takes these very steps."""
    __tracebackhide__ = True
    for step in expected:
        try:
            found = next(rows, None)
        except Exception as error:
            raise AssertionError(f"{circumstance}, {step} fails: {error}") from error
        if difference := row_difference(step.row, found):
            raise AssertionError(f"{circumstance}, {step} differs: {difference}")


def check_extent(epochs: int, max_steps: int | None) -> None:
    arguments.integer("epochs", epochs, 1)
    if max_steps is not None:
        arguments.integer("max_steps", max_steps, 1)
