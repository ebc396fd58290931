"""The arguments that choose and order the rows of any random-access source."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.order import EvenShard, Shuffle, Take
from .. import arguments
from ..tree.node import Node
from ..tree.planning import Site


@dataclass(frozen=True)
class Sampling:
    num_samples: int | None
    shuffle: bool
    shards: tuple[int, int] | None

    def node(
        self,
        kind: str,
        source: Callable[[Site], Operator],
        digest: Callable[[], str],
        detail: str = "",
    ) -> Node:
        """The node of an indexed source whose rows are sampled in this way."""

        def lower(site: Site) -> Operator:
            rows = source(site)
            if self.shuffle:
                rows = Shuffle(f"{site.name} shuffle", (rows,), ENDLESS, site.order())
            if self.shards:
                rows = EvenShard(f"{site.name} shard", (rows,), *self.shards)
            if self.num_samples:
                rows = Take(f"{site.name} num_samples", (rows,), self.num_samples)
            return rows

        return Node(
            kind,
            lower,
            {"num_samples": self.num_samples, "shuffle": self.shuffle, "shards": self.shards},
            digest,
            detail=detail,
            shard_id=self.shards[1] if self.shards else None,
            shuffle_window=ENDLESS if self.shuffle else None,
        )


def sampling(
    num_samples: object,
    shuffle: object,
    sampler: object,
    num_shards: object,
    shard_id: object,
    conflict: type[Exception] = RuntimeError,
) -> Sampling:
    """`conflict` is raised for arguments that do not go together; MindSpore's sources differ."""
    limit = arguments.optional_integer("num_samples", num_samples) or None
    shuffles = arguments.optional_flag("shuffle", shuffle) is not False
    return Sampling(limit, shuffles, shards(num_shards, shard_id, conflict))


def shards(
    num_shards: object, shard_id: object, conflict: type[Exception] = RuntimeError
) -> tuple[int, int] | None:
    if (num_shards is None) != (shard_id is None):
        raise conflict("Arguments num_shards and shard_id must be given together.")
    if num_shards is None:
        return None
    count = arguments.integer("num_shards", num_shards, 1)
    return count, arguments.integer("shard_id", shard_id, 0, count - 1)
