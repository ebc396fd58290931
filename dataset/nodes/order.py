"""Nodes that choose, reorder or read ahead the rows of one input."""

from __future__ import annotations

from ...engine.operators.base import ENDLESS
from ...engine.operators.filters import SkipErrors
from ...engine.operators.order import Repeat, Take
from ...engine.operators.prefetch import Prefetch
from ...engine.operators.select import Stride
from ...engine.operators.shuffle import Shuffle
from ...engine.operators.window_shuffle import WindowShuffle
from .. import arguments, config
from . import mistakes
from .node import Node, Tree
from .planning import plan_of


def shuffle(data: Tree, buffer_size: object) -> Node:
    size = arguments.optional_integer("buffer_size", buffer_size, 2)
    if size is None and not (root := plan_of(data).root).indexed:
        raise ValueError(
            f"shuffle() without a buffer_size needs indexed input, but {root.name} is a stream. "
            "Use shuffle(n) to mix n rows at a time, or call cache() first."
        )
    if size is None and root.endless:
        raise ValueError(
            "shuffle() without a buffer_size needs an input that ends. Shuffle before repeat()."
        )
    operator = WindowShuffle if size else Shuffle
    return Node(
        "shuffle",
        lambda site: operator(site.name, site.inputs, size or ENDLESS, site.order()),
        {"buffer_size": size},
        detail=str(size or ""),
        shuffle_window=size or ENDLESS,
        keeps_positions=True,
    )


def repeat(count: object) -> Node:
    passes = arguments.count_or_all("count", count)
    return Node(
        "repeat",
        lambda site: Repeat(site.name, site.inputs, passes, site.branching(), site.is_in_lanes),
        {"count": passes},
        detail=str(passes or ""),
        repeat_count=passes or -1,
        may_be_endless=passes is None,
    )


def take(data: Tree, count: object) -> Node:
    rows = arguments.count_or_all("count", count)
    if rows is None:
        return Node("take", lambda site: site.inputs[0], keeps_positions=True)
    mistakes.notice_cut(data, "take", rows)
    return Node(
        "take",
        lambda site: Take(site.name, site.inputs, rows),
        {"count": rows},
        detail=str(rows),
        keeps_positions=True,
    )


def skip(data: Tree, count: object) -> Node:
    rows = arguments.integer("count", count)
    mistakes.notice_cut(data, "skip", rows)
    return Node(
        "skip",
        lambda site: Stride(site.name, site.inputs, rows, 1),
        {"count": rows},
        detail=str(rows),
    )


def shard(num_shards: object, shard_id: object) -> Node:
    count = arguments.integer("num_shards", num_shards, 1)
    own = arguments.integer("shard_id", shard_id, 0, count - 1)
    return Node(
        "shard",
        lambda site: Stride(site.name, site.inputs, own, count),
        {"num_shards": count, "shard_id": own},
        detail=f"{count}, {own}",
        shard_id=own,
    )


def skip_errors(limit: object) -> Node:
    most = arguments.optional_integer("limit", limit)
    return Node("skip_errors", lambda site: SkipErrors(site.name, site.inputs, most))


def prefetch(buffer_size: object) -> Node:
    # -1 is tf.data's AUTOTUNE.
    rows = arguments.count_or_all("buffer_size", buffer_size)
    return Node(
        "prefetch",
        lambda site: Prefetch(
            site.name, site.inputs, rows or config.get_prefetch_size(), site.first_name
        ),
        in_fingerprint=False,
        detail=str(rows or ""),
        keeps_positions=True,
    )
