"""The samples of a pass that wait to be drawn into batches."""

from __future__ import annotations

import math
import random
from collections import deque
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from ....engine.kernels.grouping import joins
from ....engine.runtime.workers.pump import Pump
from .samples import Sample
from .source import Source


class Pool:
    """One pass, which a thread reads ahead. The owner must call `close`."""

    def __init__(self, source: Source, shuffle: bool) -> None:
        options = source.options
        self._cap = options.pool_size if options.pool_size >= 0 else math.inf
        self._least = (
            min(options.min_pool_size, self._cap) if options.min_pool_size >= 0 else self._cap
        )
        self._overshoot = options.can_over_batch_size
        # The thread has draws of its own, so that the order of files does not depend on timing.
        self._draws = _new_draws() if shuffle else None
        file_draws = _new_draws() if shuffle else None
        # The next sample is always the last. A random place on entry makes each draw uniform.
        self._shuffled: list[Sample] = []
        self._ordered: deque[Sample] = deque()
        self._samples = self._shuffled if shuffle else self._ordered
        self._weight = self._drawn = 0
        self._ended = False
        self._pump = Pump(partial(source.samples, file_draws), self._cap, attrgetter("weight"))

    def draw(self, size: int, on_filled: Callable[[int], object] | None) -> list[Sample]:
        """A batch of about `size` in weight. It is empty only at the end of the pass."""
        self._fill(size)
        if on_filled is not None:
            on_filled(self._weight)
        batch: list[Sample] = []
        weight = 0
        while self._samples and joins(self._samples[-1].weight, weight, size, self._overshoot):
            batch.append(self._samples.pop())
            weight += batch[-1].weight
        self._weight -= weight
        self._drawn += weight
        self._pump.allow(self._drawn + self._cap)
        return batch

    def put_back(self, batch: list[Sample]) -> None:
        """Undo the latest draw."""
        weight = sum(sample.weight for sample in batch)
        self._samples.extend(reversed(batch))
        self._weight += weight
        self._drawn -= weight

    def close(self) -> None:
        self._pump.close()

    def _fill(self, size: int) -> None:
        # A cap below the batch's size gives way, or both sides would wait for ever.
        self._pump.allow(self._drawn + max(self._cap, size))
        wanted = max(self._least, size)
        while not self._ended and self._weight < wanted:
            try:
                self._admit(self._pump.drain())
            except StopIteration as end:
                # The pump keeps `end`. Through its traceback it would keep the pool's owner too.
                self._ended, end.__traceback__ = True, None
        if self._draws and self._pump.ready():
            self._admit(self._pump.drain())

    def _admit(self, arrivals: list[Sample]) -> None:
        self._weight += sum(sample.weight for sample in arrivals)
        if self._draws is None:
            self._ordered.extendleft(arrivals)
            return
        pool = self._shuffled
        for sample in arrivals:
            pool.append(sample)
            place = self._draws.randrange(len(pool))
            pool[place], pool[-1] = sample, pool[place]


def _new_draws() -> random.Random:
    """Seeded from the global `random`, which thus governs providers as it does readers."""
    return random.Random(random.getrandbits(64))
