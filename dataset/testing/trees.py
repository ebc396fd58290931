"""Strategies for sources and pipelines. Each notes what it drew, for a failing test to print."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from hypothesis import currently_in_test_context, note
from hypothesis import strategies as st

from ...engine.operators.freedom import intakes_of
from ...engine.runtime.draws import rng
from ...schema.schema import Schema
from ..nodes.planning import plan_of
from ..sources.generator import GeneratorDataset
from ..tree.dataset import Dataset, mix
from . import values
from .differences import brief


class Operation(NamedTuple):
    """`code` is what `apply(data, *numbers)` does, for one number from each of `ranges`."""

    code: str
    apply: Callable[..., Dataset]
    ranges: tuple[tuple[int, int], ...] = ()


def _same(*cells: Any) -> tuple[Any, ...]:
    return cells


def _at_random(*cells: Any) -> bool:
    return rng().random() < 0.7


_BATCH = Operation("data.batch(1).unbatch()", lambda data: data.batch(1).unbatch())
_OPERATIONS = [
    Operation("data.take({})", Dataset.take, ((1, 12),)),
    Operation("data.skip({})", Dataset.skip, ((0, 4),)),
    Operation("data.repeat({})", Dataset.repeat, ((1, 3),)),
    Operation("data.shuffle({})", Dataset.shuffle, ((2, 8),)),
    Operation("data.shard(2, {})", lambda data, n: data.shard(2, n), ((0, 1),)),
    Operation("data + data", lambda data: data + data),
    Operation("ds.mix([data, data], [1, {}])", lambda d, n: mix([d, d], [1, n]), ((1, 3),)),
    Operation("data.prefetch({})", Dataset.prefetch, ((1, 4),)),
    Operation(
        "data.map(lambda *cells: cells, data.get_col_names(), num_parallel_workers={})",
        lambda data, n: data.map(_same, data.get_col_names(), num_parallel_workers=n),
        ((1, 3),),
    ),
    Operation(
        "data.filter(lambda *cells: ds.rng().random() < 0.7)", lambda data: data.filter(_at_random)
    ),
    _BATCH,
]
_GLOBAL_SHUFFLE = Operation("data.shuffle()", Dataset.shuffle)


@st.composite
def sources(
    draw: st.DrawFn, schema: Schema | None, fewest: int, most: int, indexed: bool | None
) -> Dataset:
    schema = schema or draw(values.schemas(4))
    rows = draw(st.lists(values.rows(schema), min_size=fewest, max_size=most))
    is_stream = draw(st.booleans()) if indexed is None else not indexed
    count = f"{len(rows)} row{'s' * (len(rows) != 1)}"
    _note(f"data is {'a stream' if is_stream else 'indexed'}, with {schema} and {count}")
    for row in rows:
        _note(f"  {brief(row)}")
    source = rows.__iter__ if is_stream else rows
    data = GeneratorDataset(
        source, schema=schema, shuffle=False, python_multiprocessing=False, as_dict=True
    )
    return data.validate(schema)


@st.composite
def pipelines(draw: st.DrawFn, source: st.SearchStrategy[Dataset], most: int) -> Dataset:
    data = draw(source)
    for operation, numbers in draw(st.lists(_calls(), max_size=most)):
        root = plan_of(data).root
        if operation is _BATCH and any(how.nullable for how in intakes_of(root).values()):
            continue
        if operation is not _GLOBAL_SHUFFLE or (root.indexed and not root.endless):
            _note(f"data = {operation.code.format(*numbers)}")
            data = operation.apply(data, *numbers)
    return data


@st.composite
def _calls(draw: st.DrawFn) -> tuple[Operation, list[int]]:
    operation = draw(st.sampled_from([*_OPERATIONS, _GLOBAL_SHUFFLE]))
    return operation, [draw(st.integers(*limits)) for limits in operation.ranges]


def _note(line: str) -> None:
    if currently_in_test_context():
        note(line)
