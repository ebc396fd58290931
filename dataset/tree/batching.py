"""The methods that group rows into batches, and those that take batches apart."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...engine.operators.batching.batch import BatchInfo
from ..nodes import batching
from .node import Node, Tree

if TYPE_CHECKING:
    from .dataset import Dataset


class Batching(Tree):
    def batch(
        self,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool = False,
        num_parallel_workers: int | None = None,
        *,
        ragged: str | list[str] | None = None,
    ) -> Dataset:
        """Stack each `batch_size` rows into one. Their cells need equal types and shapes.

        Columns named in `ragged`, and those that a schema declares as sequences, may differ in
        length, and become `Ragged`.
        """
        return self._then(batching.batch(batch_size, drop_remainder, num_parallel_workers, ragged))

    def unbatch(self) -> Dataset:
        """Make a row of every item along the cells' first dimension. The result is a stream."""
        return self._then(batching.unbatch())

    def distribute(
        self,
        world_size: int | None = None,
        rank: int | None = None,
        *,
        mask_column: str | None = None,
    ) -> Dataset:
        """Give this rank its contiguous slice of every global batch.

        `world_size` and `rank` default to torchrun's environment, or else to a single rank. A short
        batch is filled up with its own rows, and `mask_column` adds a column that is false on them.
        All ranks take the same steps and have the same state, which resumes on any world size.
        """
        return self._then(batching.distribute(self, world_size, rank, mask_column))

    def _then(self, node: Node) -> Dataset:
        raise NotImplementedError
