"""Nodes that call transforms and users' functions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from ...engine.operators.base import Operator
from ...engine.operators.combining.interleave import Found, Interleave
from ...engine.operators.filters import Filter
from ...engine.operators.map import Map, Step, as_transform
from ...engine.operators.transform import Transform, flattened, in_turn, with_pil_images
from ...engine.operators.user_code import label_of
from ...engine.runtime.context import PassContext
from ...engine.runtime.task import Workers
from .. import arguments
from . import mistakes
from .node import Node, Tree
from .planning import Site, plan_of

_MOST_CYCLE_LENGTH = 2**16


def map_(
    operations: object,
    input_columns: object,
    output_columns: object,
    workers: Workers,
    as_dict: object,
    batched: object = False,
) -> Node:
    # Only exact types are lists here, since a user's callable may well extend list.
    listed = operations if type(operations) in (list, tuple) else [operations]
    written = tuple(map(_operation, arguments.sequence("operations", listed)))
    reads = arguments.optional_columns("input_columns", input_columns)
    writes = arguments.optional_columns("output_columns", output_columns)
    takes_dict = arguments.flag("as_dict", as_dict)
    takes_columns = arguments.flag("batched", batched)
    if takes_columns and workers.seeds_global_rng:
        raise ValueError("Argument seed_global_rng seeds each row, so it cannot go with batched.")
    chain = list(map(_operation, flattened(written)))
    detail = ", ".join(Step(operation, ()).label for operation in chain)
    if takes_dict and any(map(as_transform, chain)):
        raise ValueError("Argument as_dict is for functions; built-in transforms take columns.")
    chain = list(_functions_joined(list(with_pil_images(chain))))
    mistakes.notice_transforms(list(map(as_transform, chain)))

    def lower(site: Site) -> Operator:
        steps = tuple(
            Step(operation, tuple(site.values() for _ in range(_draw_count(operation))))
            for operation in chain
        )
        return Map(site.name, site.inputs, steps, reads, writes, workers, takes_dict, takes_columns)

    return Node("map", lower, detail=detail, operations=written, keeps_positions=True)


def filter_(predicate: object, input_columns: object, workers: Workers, batched: object) -> Node:
    takes_columns = arguments.flag("batched", batched)
    function = arguments.function("predicate", predicate)
    reads = arguments.optional_columns("input_columns", input_columns)
    return Node(
        "filter",
        lambda site: Filter(
            site.name, site.inputs, function, reads, workers, site.values(), takes_columns
        ),
        detail=label_of(function),
    )


def interleave(kind: str, func: object, cycle_length: object, block_length: object) -> Node:
    function = arguments.function("func", func)
    slots = arguments.integer("cycle_length", cycle_length, 1, _MOST_CYCLE_LENGTH)
    rows = arguments.integer("block_length", block_length, 1, 2**31)
    found: Found = []

    def lower(site: Site) -> Operator:
        prepare = partial(_inner_plan, f"{site.name} > ")
        place = site.values(), site.branching()
        return Interleave(site.name, site.inputs, function, prepare, slots, rows, *place, found)

    sizes = {"cycle_length": slots, "block_length": rows} if kind == "interleave" else {}
    return Node(kind, lower, sizes, detail=label_of(function))


def _operation(value: object) -> Callable[..., Any]:
    if isinstance(value, type) and issubclass(value, Transform):
        name = value.__name__
        raise TypeError(f"Argument operations has the class {name}; write {name}(...).")
    return arguments.function("operations", value)


def _draw_count(operation: object) -> int:
    transform = as_transform(operation)
    return transform._draw_count if transform else 1


def _functions_joined(chain: Sequence[Callable[..., Any]]) -> Iterator[Callable[..., Any]]:
    """Neighbouring functions run as one, so that they can hand each other any object."""
    for is_built_in, group in groupby(chain, lambda operation: bool(as_transform(operation))):
        run = list(group)
        yield from run if is_built_in or len(run) == 1 else [partial(in_turn, run)]


def _inner_plan(prefix: str, data: object, context: PassContext) -> Operator:
    if not isinstance(data, Tree):
        raise TypeError(f"the function must return a Dataset, not a {type(data).__name__}")
    plan, settings = plan_of(data, prefix), context.runtime.settings
    is_own_seed = settings.seed is None and context.seed != settings.fixed_seed
    if plan.shared_by_ranks and is_own_seed and mistakes.reshuffles(data):
        warnings.warn(
            "A dataset inside flat_map or interleave is shuffled and sharded, but no seed is set, "
            "so ranks may share rows. Call config.set_seed, or shard the outer dataset.",
            stacklevel=1,
        )
    return plan.prepared(settings)[0]
