"""`Sampler`, and what a source learns from one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import partial
from typing import Any, NamedTuple

from ...engine.operators.base import Operator
from ...engine.operators.sources.iterables import Passes
from ...engine.operators.user_sampling import Indices, UserOrder
from ...schema.errors import PipelineError
from ...schema.types import Array
from .. import arguments
from ..nodes.planning import Site


class Input(NamedTuple):
    """What a sampler is told as it lowers itself. `name` starts its operators' names."""

    name: str
    rows: Operator
    site: Site
    labels: Callable[[], Array] | None


class Choice(NamedTuple):
    """A sampler as it was when a source took it. `arguments` go into a state's fingerprint."""

    lower: Callable[[Input], Operator]
    arguments: Mapping[str, Any]
    num_samples: int | None
    shuffles: bool = False
    shard_id: int | None = None
    needs_labels: bool = False


class Sampler:
    """The base of all samplers. To write your own, define `__iter__`, which yields row indices.

    Each iterator works on a shallow copy, on which `dataset_size` is set, and `num_samples` too if
    none was given. A given one cuts each pass short. `reset()` runs between passes, and once for
    each earlier epoch when an iterator starts at a later one. Draw from `rng()` to have orders
    that follow the seed and resume exactly.
    """

    # Defaults for subclasses that never call this `__init__`.
    dataset_size: int = 0
    num_samples: int | None = None
    child_sampler: Sampler | None = None

    def __init__(self, num_samples: int | None = None) -> None:
        self.num_samples = limit(num_samples)

    def __iter__(self) -> Iterator[int]:
        """The indices of one pass, each at least 0 and below `dataset_size`."""
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__.")

    def reset(self) -> None:
        """Prepare for the next pass. By default this does nothing."""

    def add_child(self, sampler: Sampler) -> None:
        """Sample from what `sampler` gives. Datasets that already exist are not changed."""
        if not isinstance(sampler, Sampler):
            raise arguments.wrong_type("sampler", sampler, "Sampler")
        if self.child_sampler is not None:
            raise RuntimeError("This sampler already has a child; add the new one to that child.")
        if any(link is self for link in lineage(sampler)):
            raise ValueError("Argument sampler would become a child of itself.")
        self.child_sampler = sampler

    def get_child(self) -> Sampler | None:
        """The sampler that was given to `add_child`, if any."""
        return self.child_sampler

    def _as_choice(self) -> Choice:
        if type(self).__iter__ is Sampler.__iter__:
            raise TypeError(f"Argument sampler, a {type(self).__name__}, must define __iter__.")
        return _user_choice(partial(_Subclassed, self), limit(self.num_samples))


def limit(num_samples: object) -> int | None:
    """Both None and 0 mean all."""
    return arguments.optional_integer("num_samples", num_samples) or None


def lineage(sampler: Sampler) -> list[Sampler]:
    """The innermost child first, and the sampler itself last."""
    links = [sampler]
    while (child := links[-1].child_sampler) is not None:
        links.append(child)
    return links[::-1]


def iterable_choice(indices: Iterable[Any], num_samples: int | None) -> Choice:
    plain = _Plain(indices)
    return _user_choice(lambda: plain, num_samples)


def _user_choice(indices: Callable[[], Indices], num_samples: int | None) -> Choice:
    held: dict[int, Any] = {}
    return Choice(
        lambda at: UserOrder(f"{at.name} sampler", (at.rows,), indices, at.site.order(), held),
        {"kind": "user"},
        num_samples,
    )


class _Subclassed:
    """It copies the sampler, so that counting or peeking at rows moves no later run on."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = copy.copy(sampler)
        self._is_first_pass = True

    def length(self, rows: int) -> int | None:
        self._introduce(rows)
        return len(self._sampler) if isinstance(self._sampler, Sized) else None

    def start(self, rows: int, epoch: int, peek: bool) -> Iterator[Any]:
        self._introduce(rows)
        for _ in range(epoch if self._is_first_pass else 1):
            self._sampler.reset()
        self._is_first_pass = False
        return Passes(self._sampler).start()

    def _introduce(self, rows: int) -> None:
        self._sampler.dataset_size = rows
        if not self._sampler.num_samples:
            self._sampler.num_samples = rows


class _Plain:
    def __init__(self, indices: Iterable[Any]) -> None:
        self._passes = Passes(indices)

    def length(self, rows: int) -> int | None:
        return len(self._passes.source) if isinstance(self._passes.source, Sized) else None

    def start(self, rows: int, epoch: int, peek: bool) -> Iterator[Any]:
        try:
            return self._passes.start(peek)
        except PipelineError:
            raise ValueError(
                "the sampler is an iterator, which gives only one pass; make a list of it"
            ) from None
