"""Nodes that group rows into batches, or take batches apart."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from ...engine.operators.batching.batch import MOST_BATCH_SIZE, Batch, PaddedBatch
from ...engine.operators.batching.mapped import MappedBatch
from ...engine.operators.batching.unbatch import Unbatch
from ...engine.operators.user_code import label_of
from ...engine.runtime.task import Workers
from .. import arguments
from .node import Node
from .padding import Stacking

if TYPE_CHECKING:
    from .planning import Site


class PerBatchMap(NamedTuple):
    """The arguments that go with `per_batch_map`, checked."""

    function: Callable[..., Any]
    reads: tuple[str, ...] | None
    writes: tuple[str, ...] | None
    workers: Workers


def per_batch_map(
    function: object, input_columns: object, output_columns: object, workers: Workers
) -> PerBatchMap | None:
    reads = arguments.optional_columns("input_columns", input_columns)
    writes = arguments.optional_columns("output_columns", output_columns)
    if function is None:
        if reads is not None:
            raise arguments.wrong_value("input_columns", input_columns, "needs a per_batch_map")
        return None
    checked = arguments.function("per_batch_map", function)
    if reads is not None and not _can_take(checked, len(reads) + 1):
        problem = f"must take a list for each of the input_columns {list(reads)}, then a BatchInfo"
        raise arguments.wrong_value("per_batch_map", label_of(checked), problem)
    return PerBatchMap(checked, reads, writes, workers)


def batch(
    kind: str,
    batch_size: Any,
    drop_remainder: object,
    stacking: Stacking,
    mapping: PerBatchMap | None = None,
) -> Node:
    is_fixed = not callable(batch_size)
    size = batch_size
    if is_fixed:
        size = arguments.integer("batch_size", 1 if size is True else size, 1, MOST_BATCH_SIZE)
    elif not _can_take(size, 1):
        raise arguments.wrong_value("batch_size", label_of(size), "must take one BatchInfo")
    drops = arguments.flag("drop_remainder", drop_remainder)

    def lower(site: Site) -> Batch:
        common = site.name, site.inputs, size, drops
        size_site = None if is_fixed else site.values()
        if mapping is not None:
            return MappedBatch(*common, *mapping, site.values(), size_site=size_site, **stacking)
        operator = PaddedBatch if _pads_to_largest(stacking) else Batch
        return operator(*common, size_site=size_site, **stacking)

    details = [str(size) if is_fixed else label_of(size)]
    return Node(
        kind,
        lower,
        {"batch_size": size if is_fixed else "function", "drop_remainder": drops},
        detail=", ".join([*details, label_of(mapping.function)] if mapping else details),
        batch_sizes=(size,) if is_fixed else (),
    )


def unbatch() -> Node:
    return Node("unbatch", lambda site: Unbatch(site.name, site.inputs), batch_sizes=(1,))


def _pads_to_largest(stacking: Stacking) -> bool:
    pads = stacking["pads"]
    if pads is None:
        return False
    return not pads or any(pad.shape is None or None in pad.shape for pad in pads.values())


def _can_take(function: Callable[..., Any], count: int) -> bool:
    """False only if it is sure that the call would fail. Other callables are never probed."""
    if type(function) is not FunctionType:
        return True
    try:
        inspect.signature(function, follow_wrapped=False).bind(*[None] * count)
    except TypeError:
        return False
    return True
