"""`distribute`, and the conditions under which a pipeline can run as lanes."""

from __future__ import annotations

import warnings

from ...engine.operators.base import Operator
from ...engine.operators.batching.distribute import Distribute, RankSlice
from ...engine.operators.batching.lanes import with_lanes
from ...engine.operators.batching.slicing import sliced
from .. import arguments
from .node import Node, Tree
from .planning import DEALT_WHOLE, Site, plan_of
from .ranks import follows_job, resolve

_MOST_LANES = 2**20
_BETWEEN = ("map", "prefetch", "project", "rename", "validate", "with_output")
_BATCHES = ("batch", "padded_batch", "bucket_batch_by_length", "batch_by_weight")
_TAKE_AFTER = "Put it after distribute(), where it counts steps, or cache() its result"
_REFUSED = {
    "take": _TAKE_AFTER,
    "skip": _TAKE_AFTER,
    "shard": "Leave it out, since lanes share out the rows already",
    "distribute": "Leave it out, since lanes share out the rows already",
}
_WHOLE_BATCHES = (
    "Every rank runs all lanes, since a step before distribute() needs the whole batch. Pad to "
    "fixed shapes, and call functions before batch() or after distribute()."
)


@follows_job
def distribute(
    data: Tree, world_size: object, rank: object, mask_column: object, lanes: object = None
) -> Node:
    ranks, own = resolve(world_size, rank)
    mask = None if mask_column is None else arguments.column_name("mask_column", mask_column)
    rank_slice = RankSlice(ranks, own, mask)
    sizes = _batch_sizes(data)
    for size in sizes:
        if size % ranks:
            problem = f"does not divide the global batch size of {size}"
            raise arguments.wrong_value("world_size", ranks, problem)
    if count := arguments.optional_integer("lanes", lanes, 1, _MOST_LANES):
        _check_lanes(data, count)

    def lower(site: Site) -> Operator:
        if not count:
            return Distribute(site.name, site.inputs, rank_slice)
        # Which lanes a rank runs shows in its state, so this is not left to the optimizer.
        whole = with_lanes(site.inputs[0], count, f"{site.name} lanes")
        if own_rows := sliced(whole, rank_slice):
            return own_rows
        if ranks > 1:
            warnings.warn(_WHOLE_BATCHES, stacklevel=1)
        return Distribute(site.name, (whole,), rank_slice)

    return Node(
        "distribute",
        lower,
        {"lanes": count},
        in_fingerprint=bool(count),
        state_version=2 if count else 1,
        detail=f"{ranks}, {own}",
        batch_sizes=tuple(size // ranks for size in sizes),
        is_distributed=True,
        world_size=ranks,
        keeps_positions=True,
    )


def _batch_sizes(data: Tree) -> tuple[int, ...]:
    node = data._node
    if node.kind in ("unbatch", "pack") or (node.batch_sizes is None and not data.children):
        raise ValueError(
            "distribute() slices batches, so call batch() before it. To deal out rows, use shard()."
        )
    if node.batch_sizes is not None:
        return node.batch_sizes
    return tuple(size for child in data.children for size in _batch_sizes(child))


def _check_lanes(data: Tree, count: int) -> None:
    while data._node.kind in _BETWEEN:
        data = data.children[0]
    node = data._node
    if node.kind not in ("batch", "padded_batch") or not node.batch_sizes:
        advice = "Move that before the last batch(), or after distribute()."
        if node.kind in _BATCHES:
            advice = "Use batch(n) or padded_batch(n) in its place, or leave out lanes."
        raise ValueError(
            f"distribute(lanes={count}) must follow a batch of a fixed size, but follows "
            f"{node.label}. {advice}"
        )
    if node.batch_sizes[0] % count:
        problem = f"does not divide the global batch size of {node.batch_sizes[0]}"
        raise arguments.wrong_value("lanes", count, problem)
    waiting, seen = [rows := data.children[0]], {rows}
    while waiting:
        node = (tree := waiting.pop())._node
        if node.kind in _REFUSED and (node.arguments or node.kind != "take"):
            raise ValueError(
                f"{node.label} would apply to each of the {count} lanes by itself. "
                f"{_REFUSED[node.kind]}."
            )
        if node.kind not in DEALT_WHOLE:
            waiting += [child for child in tree.children if child not in seen]
            seen.update(tree.children)
    root = plan_of(rows).root
    # Only a generator may be endless without saying so.
    if not (root.endless or root.may_wait):
        raise ValueError(
            f"distribute(lanes={count}) needs endless input, since ranks could not agree on an "
            "end. Call repeat() on the sources, and take(steps) after distribute()."
        )
