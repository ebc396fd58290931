"""Nodes that group rows by how long they are: bucketing, weighted batches and packing."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ...engine.operators.base import ENDLESS
from ...engine.operators.batching.batch import MOST_BATCH_SIZE
from ...engine.operators.batching.buckets import BucketBatch
from ...engine.operators.batching.pack import Pack
from ...engine.operators.batching.weighted import SortedWeightedBatch, WeightedBatch
from ...engine.runtime.context import DrawSite
from .. import arguments
from .node import Node
from .padding import MOST_LENGTH, Stacking, pad_value

if TYPE_CHECKING:
    from .planning import Site

# Each row may have to try every open pack.
_MOST_OPEN_PACKS = 2**14


def bucket_batch(
    column_names: object,
    bucket_boundaries: object,
    bucket_batch_sizes: object,
    length_function: object,
    pad_to_bucket_boundary: object,
    drop_remainder: object,
    stacking: Stacking,
) -> Node:
    if isinstance(column_names, str):
        raise arguments.wrong_type("column_names", column_names, "list")
    reads = arguments.columns("column_names", column_names)
    function = _measure("element_length_function", length_function, "column_names", reads)
    boundaries = _integers("bucket_boundaries", bucket_boundaries, arguments.MOST_ROWS)
    if any(low >= high for low, high in pairwise(boundaries)):
        problem = "is not strictly increasing"
        raise arguments.wrong_value("bucket_boundaries", bucket_boundaries, problem)
    sizes = _integers("bucket_batch_sizes", bucket_batch_sizes, MOST_BATCH_SIZE)
    if len(sizes) != len(boundaries) + 1:
        problem = "must contain one element more than bucket_boundaries"
        raise arguments.wrong_value("bucket_batch_sizes", bucket_batch_sizes, problem)
    to_boundary = arguments.flag("pad_to_bucket_boundary", pad_to_bucket_boundary)
    drops = arguments.flag("drop_remainder", drop_remainder)

    def lower(site: Site) -> BucketBatch:
        common = site.name, site.inputs, reads, function, _draw_site(function, site)
        return BucketBatch(*common, boundaries, sizes, to_boundary, drops, **stacking)

    given = {
        "column_names": reads,
        "bucket_boundaries": boundaries,
        "bucket_batch_sizes": sizes,
        "element_length_function": None if function is None else "function",
        "drop_remainder": drops,
    }
    return Node("bucket_batch_by_length", lower, given, batch_sizes=sizes)


def weighted_batch(
    budget: object,
    weight: object,
    input_columns: object,
    can_over_batch_size: object,
    count_padding: object,
    multiple_of: object,
    sort_window: object,
    stacking: Stacking,
) -> Node:
    most = _budget(budget)
    reads = arguments.optional_columns("input_columns", input_columns)
    function = _measure("weight", weight, "input_columns", reads or ())
    overshoot = arguments.flag("can_over_batch_size", can_over_batch_size)
    padded = arguments.flag("count_padding", count_padding)
    multiple = arguments.integer("multiple_of", multiple_of, 1, MOST_BATCH_SIZE)
    window = arguments.optional_integer("sort_window", sort_window, 1)

    def lower(site: Site) -> WeightedBatch:
        common = site.name, site.inputs, reads, function, _draw_site(function, site)
        rule = most, overshoot, padded, multiple
        if window is None:
            return WeightedBatch(*common, *rule, **stacking)
        return SortedWeightedBatch(*common, *rule, window, site.order(), **stacking)

    given = {
        "budget": most,
        "weight": None if function is None else "function",
        "input_columns": reads,
        "can_over_batch_size": overshoot,
        "count_padding": padded or None,
        "multiple_of": multiple if multiple > 1 else None,
        "sort_window": window,
    }
    return Node(
        "batch_by_weight",
        lower,
        given,
        detail=str(most),
        batch_sizes=(),
        shuffle_window=None if window is None else ENDLESS,
    )


def pack(
    length: object,
    method: object,
    overlong: object,
    open_packs: object,
    value: object,
    per_segment: object,
) -> Node:
    concatenate = arguments.choice("method", method, ["first_fit", "concat"]) == "concat"
    if overlong is None:
        overlong = "split" if concatenate else "error"
    policy = arguments.choice("overlong", overlong, ["error", "split", "truncate"])
    packs = arguments.integer("open_packs", open_packs, 1, _MOST_OPEN_PACKS)
    carried = arguments.optional_columns("per_segment", per_segment) or ()
    lengths: int | dict[str, int]
    if isinstance(length, Mapping):
        names = arguments.columns("length", list(length))
        lengths = {n: arguments.integer("length", length[n], 1, MOST_LENGTH) for n in sorted(names)}
        if set(names) & set(carried):
            raise arguments.wrong_value("per_segment", per_segment, "names a column with a length")
        if len(names) > 1 and (concatenate or policy == "split"):
            problem = "cannot be used to split rows, since its columns would fall out of step"
            raise arguments.wrong_value("length", length, problem)
    else:
        lengths = arguments.integer("length", length, 1, MOST_LENGTH)
    if isinstance(value, Mapping):
        pairs = ((arguments.column_name("pad_value", name), v) for name, v in value.items())
        value = {name: pad_value("pad_value", v) for name, v in pairs}
    else:
        value = pad_value("pad_value", value)
    given = {"length": lengths, "method": method, "overlong": policy}
    return Node(
        "pack",
        lambda site: Pack(
            site.name, site.inputs, lengths, concatenate, policy, packs, value, carried
        ),
        given | {"open_packs": None if concatenate else packs},
        detail=str(lengths),
        batch_sizes=(1,),
    )


def _budget(budget: object) -> float:
    if isinstance(budget, Integral):
        return arguments.integer("budget", budget, 1)
    most = arguments.number("budget", budget)
    if most <= 0:
        raise arguments.wrong_value("budget", budget, "is not above 0")
    # A state saved with 20 must fit 20.0.
    return int(most) if most.is_integer() else most


def _measure(name: str, function: object, columns_name: str, columns: tuple[str, ...]) -> Any:
    if function is not None:
        return arguments.function(name, function)
    if len(columns) > 1:
        problem = f"must name exactly one column, unless {name} is given"
        raise arguments.wrong_value(columns_name, list(columns), problem)
    return None


def _draw_site(function: object, site: Site) -> DrawSite | None:
    return None if function is None else site.values()


def _integers(name: str, value: object, highest: int) -> tuple[int, ...]:
    return tuple(arguments.integer(name, n, 1, highest) for n in arguments.sequence(name, value))
