"""One call for all the checks that apply to a pipeline."""

from __future__ import annotations

import os
import pickle
from collections.abc import Sequence
from functools import partial
from typing import cast

from ...schema.schema import Schema
from .. import arguments
from ..nodes.planning import plan_of
from ..tree.dataset import Dataset
from .checks import check_resume, check_same_output, check_schema
from .fresh import sendable
from .leaks import check_no_leaks
from .ranks import MakeRank, check_equal_steps, check_shards, check_world_sizes, require_maker
from .runs import Pipeline, built, check_extent


def check_all(
    data: Pipeline | MakeRank,
    *,
    schema: Schema | str | os.PathLike[str] | None = None,
    world_size: int | None = None,
    columns: str | Sequence[str] | None = None,
    fresh_process: bool = True,
    epochs: int = 2,
    max_steps: int | None = None,
) -> None:
    """Run every check that applies, until one fails.

    `data` is a dataset or, better, a function that builds one. With a `world_size`, it is a
    function of `(world_size, rank)`. Ranks are then compared by `columns`: with
    `check_world_sizes` if the pipeline has a `distribute`, and else with `check_shards`, which
    requires equal steps. The other checks get the last rank. An endless dataset needs `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(epochs, max_steps)
    fresh_process = arguments.flag("fresh_process", fresh_process)
    one: Pipeline
    if world_size is None and fresh_process and isinstance(data, Dataset):
        # What an earlier check left in its objects could hide a mistake from a later one.
        one = partial(pickle.loads, sendable(data))
    elif world_size is None:
        one = cast("Pipeline", data)
    else:
        require_maker("data", data)
        make, size = cast("MakeRank", data), arguments.integer("world_size", world_size, 1)
        one = partial(make, size, size - 1)
        _compare_ranks(make, size, columns, epochs, max_steps)
    if schema is not None:
        check_schema(one, schema, epochs=epochs, max_steps=max_steps)
    for check in (check_same_output, check_resume):
        check(one, epochs=epochs, max_steps=max_steps, fresh_process=fresh_process)
    check_no_leaks(one, max_steps=max_steps)


def _compare_ranks(
    make: MakeRank,
    size: int,
    columns: str | Sequence[str] | None,
    epochs: int,
    max_steps: int | None,
) -> None:
    __tracebackhide__ = True

    def single_rows(count: int, shard_id: int) -> Dataset:
        data = make(count, shard_id)
        return data.unbatch() if is_batched else data

    whole = built(partial(make, 1, 0), max_steps)
    if any(tree._node.is_distributed for tree in whole._walk()):
        check_world_sizes(make, (1, size), columns=columns, epochs=epochs, max_steps=max_steps)
        return
    check_equal_steps(make, size, epochs, max_steps)
    if not plan_of(whole).root.endless:
        batching = (n for n in whole._lineage() if n.batch_sizes is not None)
        is_batched = any(node.kind != "unbatch" for node in list(batching)[:1])
        check_shards(single_rows, size, columns=columns, epochs=epochs)
