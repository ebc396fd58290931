"""The arguments that choose and order the rows of any random-access source."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine.operators.base import ENDLESS, Operator
from ...engine.operators.order import Take
from ...schema.types import Array
from .. import arguments
from ..nodes.node import Node
from ..nodes.planning import Site
from ..samplers import DistributedSampler, RandomSampler, Sampler, SequentialSampler, SubsetSampler
from ..samplers.base import Choice, Input, iterable_choice, limit, lineage
from ..samplers.fixed import as_indices

# From here through `sampling` and the source's constructor to the user's line.
_USER_FRAME = 4


@dataclass(frozen=True)
class Sampling:
    """Each of `choices` samples from the one before. `arguments` go into a state's fingerprint."""

    choices: tuple[Choice, ...]
    arguments: Mapping[str, Any]

    def node(
        self,
        kind: str,
        source: Callable[[Site], Operator],
        digest: Callable[[], str],
        detail: str = "",
        labels: Callable[[], Array] | None = None,
    ) -> Node:
        """The node of an indexed source whose rows are sampled in this way.

        `labels` gives the class of each row, if the source knows it without reading them.
        """
        if labels is None and any(choice.needs_labels for choice in self.choices):
            raise ValueError(f"Argument sampler needs classes, which {kind} does not have.")

        def lower(site: Site) -> Operator:
            rows = source(site)
            for number, choice in enumerate(self.choices):
                name = f"{site.name} parent {number}" if number else site.name
                rows = choice.lower(Input(name, rows, site, labels))
                if choice.num_samples:
                    rows = Take(f"{name} num_samples", (rows,), choice.num_samples)
            return rows

        shard_ids = [choice.shard_id for choice in self.choices if choice.shard_id is not None]
        return Node(
            kind,
            lower,
            self.arguments,
            digest,
            detail=detail,
            shard_id=shard_ids[-1] if shard_ids else None,
            shuffle_window=ENDLESS if any(choice.shuffles for choice in self.choices) else None,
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
    count, shuffles = limit(num_samples), arguments.optional_flag("shuffle", shuffle) is not False
    share = shards(num_shards, shard_id, conflict)
    if sampler is None:
        implied = _implied(count, shuffles, share)._as_choice()
        return Sampling((implied,), {"num_samples": count, "shuffle": shuffles, "shards": share})

    if isinstance(sampler, Sampler):
        given = {"num_samples": num_samples, "shuffle": shuffle, "num_shards": num_shards}
        if clashes := [name for name, value in given.items() if value is not None]:
            raise conflict(
                f"Arguments sampler and {clashes[0]} cannot be given together; the sampler alone "
                "chooses the rows."
            )
        choices = tuple(link._as_choice() for link in lineage(sampler))
    else:
        choices = (_plain_choice(sampler, count, bool(shuffle or share)),)
    described = [{**choice.arguments, "num_samples": choice.num_samples} for choice in choices]
    return Sampling(choices, {"sampler": described})


def shards(
    num_shards: object, shard_id: object, conflict: type[Exception] = RuntimeError
) -> tuple[int, int] | None:
    if (num_shards is None) != (shard_id is None):
        raise conflict("Arguments num_shards and shard_id must be given together.")
    if num_shards is None:
        return None
    count = arguments.integer("num_shards", num_shards, 1)
    return count, arguments.integer("shard_id", shard_id, 0, count - 1)


def _implied(num_samples: int | None, shuffle: bool, share: tuple[int, int] | None) -> Sampler:
    if share:
        return DistributedSampler(*share, shuffle, num_samples)
    return RandomSampler(False, num_samples) if shuffle else SequentialSampler(0, num_samples)


def _plain_choice(indices: object, num_samples: int | None, overrules: bool) -> Choice:
    if isinstance(indices, str | bytes | type) or not isinstance(indices, Iterable):
        raise arguments.wrong_type("sampler", indices, "Sampler or iterable of int")
    if overrules:
        # MindSpore lets this pass, so scripts have it.
        warnings.warn(
            "The sampler alone chooses the rows, so shuffle and num_shards have no effect. Call "
            "shuffle() or shard() on the dataset instead.",
            stacklevel=_USER_FRAME,
        )
    if type(indices) in (list, tuple, np.ndarray):
        return SubsetSampler(as_indices("sampler", indices), num_samples)._as_choice()
    return iterable_choice(indices, num_samples)
