"""Counters for every stage, kept by the engine so that no operator times itself."""

from __future__ import annotations

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable

from .task import Span

_KEPT_SPANS = 20_000


class Totals:
    """`task_*` counts a stage's tasks, and `stream_*` its own time outside them."""

    task_rows = 0
    task_seconds = 0.0
    task_cost = 0.0
    stream_rows = 0
    stream_seconds = 0.0
    # How long consumers were blocked on this stage's workers, and how many of those it has.
    waited_seconds = 0.0
    workers = 0


class Meter:
    def __init__(self) -> None:
        self.totals: defaultdict[str, Totals] = defaultdict(Totals)
        self.spans: deque[Span] = deque(maxlen=_KEPT_SPANS)
        self.last_progress = time.perf_counter()
        self.consumer_seconds = 0.0
        self.pipeline_seconds = 0.0
        self.nesting = _Nesting()

    def add_tasks(self, spans: Iterable[Span]) -> None:
        for span in spans:
            totals = self.totals[span.stage]
            totals.task_rows += span.rows
            totals.task_seconds += span.seconds
            totals.task_cost += span.cost
            self.spans.append(span)
        self.last_progress = time.perf_counter()


class Section:
    """Times a stretch of one thread, apart from the sections within it.

    A section with no stage only keeps its time out of the one around it.
    """

    def __init__(self, meter: Meter, stage: str | None = None) -> None:
        self._meter, self._stage = meter, stage
        self.rows = 0

    def __enter__(self) -> Section:
        nesting = self._meter.nesting
        self._before, nesting.inner_seconds = nesting.inner_seconds, 0.0
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        meter = self._meter
        meter.last_progress = time.perf_counter()
        seconds = meter.last_progress - self._start
        own = seconds - meter.nesting.inner_seconds
        meter.nesting.inner_seconds = self._before + seconds
        if self._stage is not None:
            totals = meter.totals[self._stage]
            totals.stream_rows += self.rows
            totals.stream_seconds += own
            where = os.getpid(), threading.get_ident()
            meter.spans.append(Span(self._stage, self._start, seconds, own, self.rows, 0, *where))


class _Nesting(threading.local):
    inner_seconds = 0.0
