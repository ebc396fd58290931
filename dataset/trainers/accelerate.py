"""Gives a loader what `Accelerator.prepare` gives any other, apart from sharding."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from accelerate.data_loader import DataLoaderShard
from accelerate.state import PartialState

from ...engine.outputs.torch import torch

if TYPE_CHECKING:
    from ..reading.reading import Reading

_KEEP_BATCHES = ("distribute", "map", "prefetch", "project", "rename", "with_output")


def prepared(batches: Iterator[Any], data: Reading) -> Iterator[Any]:
    """The batches on this rank's device. Accelerate reads one ahead, to know which is the last.

    Gradient accumulation and `gather_for_metrics` depend on that.
    """
    loader = DataLoaderShard(
        _Once(batches), PartialState().device, batch_size=None, collate_fn=lambda batch: batch
    )
    try:
        for batch in loader:
            if loader.end_of_dataloader:
                loader.remainder = _rows_of_short_batch(data)
            yield batch
    finally:
        # After a `break`, Accelerate would go on taking this loader for the current one.
        with suppress(ValueError):
            loader.end()


class _Once(torch.utils.data.IterableDataset):  # type: ignore[misc,name-defined]
    def __init__(self, batches: Iterator[Any]) -> None:
        self._batches = batches

    def __iter__(self) -> Iterator[Any]:
        return self._batches


def _rows_of_short_batch(data: Reading) -> int:
    """How many rows of the last global batch are not filler: 0 for all, and -1 if it is unknown."""
    while data._node.kind in _KEEP_BATCHES:
        data = data.children[0]
    size = data._node.arguments.get("batch_size")
    if isinstance(size, int):
        with suppress(TypeError):
            return 0 if data._node.arguments.get("drop_remainder") else len(data.children[0]) % size
    return -1
