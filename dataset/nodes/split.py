"""`split`: parts that never share a row, whatever the seed or the epoch."""

from __future__ import annotations

import itertools
import math
from numbers import Integral

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.order import Part
from ...engine.operators.shuffle import Shuffle
from ...engine.planning import questions
from ...schema.errors import PipelineError
from .. import arguments, config
from . import mistakes
from .node import Node, Tree
from .planning import Site, plan_of


def split(data: Tree, sizes: object, randomize: object) -> list[Node]:
    wanted = _checked(sizes)
    is_random = arguments.flag("randomize", randomize)
    plan, settings = plan_of(data), config._current()
    if plan.shared_by_ranks:
        raise PipelineError("the input is sharded; split first, then shard", stage="split")
    if not plan.root.indexed or plan.root.endless:
        problem = "is endless" if plan.root.endless else "is a stream; call cache() on it first"
        message = f"the input must be indexed, but {plan.root.name} {problem}"
        raise PipelineError(message, stage="split")
    total = questions.counted_length(plan, settings)
    counts = _counts(wanted, total)
    reshuffles = mistakes.reshuffles(data)

    def part(first: int, count: int) -> Node:
        def lower(site: Site) -> Operator:
            rows = Part(site.name, site.inputs, first, count, total, settings.fixed_seed, is_random)
            if reshuffles:
                return Shuffle(f"{site.name} shuffle", (rows,), ENDLESS, site.order())
            return rows

        seed = settings.fixed_seed if is_random or reshuffles else None
        return Node(
            "split",
            lower,
            {"first": first, "count": count, "randomize": is_random, "seed": seed},
            detail=f"{count} of {total}",
            shuffle_window=ENDLESS if reshuffles else None,
            freezes_order=True,
        )

    return list(map(part, itertools.accumulate(counts, initial=0), counts))


def _checked(sizes: object) -> list[int] | list[float]:
    listed = arguments.sequence("sizes", sizes)
    if all(isinstance(size, Integral) for size in listed):
        return [arguments.integer("sizes", size, 1) for size in listed]
    if any(isinstance(size, Integral) for size in listed):
        raise arguments.wrong_value("sizes", sizes, "mixes numbers of rows and shares")
    shares = [arguments.number("sizes", size, 0, 1) for size in listed]
    if min(shares) == 0 or not math.isclose(sum(shares), 1, abs_tol=1e-5):
        raise arguments.wrong_value("sizes", sizes, "are not positive shares that add up to 1")
    return shares


def _counts(sizes: list[int] | list[float], total: int) -> list[int]:
    if isinstance(sizes[0], int):
        if sum(sizes) != total:
            message = f"the sizes add up to {sum(sizes)}, but the input has {total} rows"
            raise PipelineError(message, stage="split")
        return [int(size) for size in sizes]
    counts = [round(share * total) for share in sizes]
    missing = total - sum(counts)
    absorber = next((n for n, count in enumerate(counts) if count + missing > 0), None)
    if absorber is None or 0 in counts:
        raise PipelineError(f"the shares {sizes} of {total} rows leave a part empty", stage="split")
    counts[absorber] += missing
    return counts
