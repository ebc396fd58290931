"""Nodes that group rows into batches, or take batches apart."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ...engine.operators.batching.batch import Batch
from ...engine.operators.batching.distribute import Distribute, RankSlice
from ...engine.operators.batching.unbatch import Unbatch
from ...engine.operators.user_code import label_of
from .. import arguments
from ..tree.node import Node, Tree

if TYPE_CHECKING:
    from ..tree.planning import Site


def batch(batch_size: Any, drop_remainder: object, workers: object, ragged: object) -> Node:
    is_fixed = not callable(batch_size)
    size = batch_size
    if is_fixed:
        size = arguments.integer("batch_size", 1 if batch_size is True else batch_size, 1)
    drops = arguments.flag("drop_remainder", drop_remainder)
    arguments.workers(workers)
    ragged_names = arguments.optional_columns("ragged", ragged) or ()

    def lower(site: Site) -> Batch:
        size_site = None if is_fixed else site.values()
        return Batch(site.name, site.inputs, size, drops, ragged=ragged_names, size_site=size_site)

    return Node(
        "batch",
        lower,
        {"batch_size": size if is_fixed else "function", "drop_remainder": drops},
        detail=str(size) if is_fixed else label_of(size),
        batch_sizes=(size,) if is_fixed else (),
    )


def unbatch() -> Node:
    return Node("unbatch", lambda site: Unbatch(site.name, site.inputs), batch_sizes=(1,))


def distribute(data: Tree, world_size: object, rank: object, mask_column: object) -> Node:
    ranks = arguments.integer("world_size", _or_environment(world_size, "WORLD_SIZE", 1), 1)
    own = _or_environment(rank, "RANK", 0 if ranks == 1 else None)
    if own is None:
        raise ValueError("Argument rank is needed, since the environment has no RANK.")
    rank_slice = RankSlice(
        ranks,
        arguments.integer("rank", own, 0, ranks - 1),
        None if mask_column is None else arguments.column_name("mask_column", mask_column),
    )
    sizes = _batch_sizes(data)
    for size in sizes:
        if size % ranks:
            problem = f"does not divide the global batch size of {size}"
            raise arguments.wrong_value("world_size", ranks, problem)
    return Node(
        "distribute",
        lambda site: Distribute(site.name, site.inputs, rank_slice),
        in_fingerprint=False,
        detail=f"{ranks}, {rank_slice.rank}",
        batch_sizes=tuple(size // ranks for size in sizes),
        is_distributed=True,
        keeps_positions=True,
    )


def _or_environment(value: object, variable: str, default: int | None) -> object:
    if value is not None or variable not in os.environ:
        return default if value is None else value
    if not os.environ[variable].strip().isdecimal():
        raise ValueError(f"The variable {variable} is {os.environ[variable]!r}, not a number.")
    return int(os.environ[variable])


def _batch_sizes(data: Tree) -> tuple[int, ...]:
    node = data._node
    if node.kind == "unbatch" or (node.batch_sizes is None and not data.children):
        raise ValueError(
            "distribute() slices batches, so call batch() before it. To deal out rows, use shard()."
        )
    if node.batch_sizes is not None:
        return node.batch_sizes
    return tuple(size for child in data.children for size in _batch_sizes(child))
