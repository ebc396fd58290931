"""Counters for every stage, kept by the engine so that no operator times itself."""

from __future__ import annotations

import itertools
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from . import process
from .task import Span

_KEPT_SPANS = 10_000


class Home(NamedTuple):
    """Where a stage's tasks run."""

    kind: str = "inline"  # or "threads", "processes", "ray"
    workers: int = 0
    user_code: bool = False
    in_background: bool = False


_INLINE = Home()


class Totals:
    """`task_*` counts a stage's tasks, and `stream_*` its own time outside them."""

    task_rows = 0
    task_seconds = 0.0
    task_cost = 0.0
    # `task_seconds` divided among the workers that shared them.
    task_load = 0.0
    stream_rows = 0
    stream_seconds = 0.0
    # Whether `stream_seconds` went to getting rows ready for other stages.
    prepares = False
    # How long the next stage was blocked on a `prefetch`.
    waited_seconds = 0.0
    home = _INLINE
    # A stage that was not placed runs wherever its input was made.
    placed = False
    # Stages are numbered from 1 as they first finish something, which puts inputs first.
    number = 0


class Meter:
    def __init__(self) -> None:
        self.totals: defaultdict[str, Totals] = defaultdict(Totals)
        # How long consumers were blocked on workers, by the stages of the task that they needed.
        self.waits: defaultdict[tuple[str, ...], float] = defaultdict(float)
        self.spans: deque[Span] = deque(maxlen=_KEPT_SPANS)
        self.started = self.last_progress = time.perf_counter()
        self.consumer_seconds = 0.0
        self.pipeline_seconds = 0.0
        self.current = _Current()
        self.numbers = itertools.count(1)

    def place(self, stage: str, home: Home) -> None:
        totals = self.totals[stage]
        totals.home, totals.placed = home, True

    def add_tasks(self, spans: Sequence[Span]) -> None:
        """Count the spans of one block, inputs first."""
        self.last_progress = now = time.perf_counter()
        home, last_place = _INLINE, None
        for span in spans:
            stage, start, seconds, cost, rows, _, process_id, thread = span
            totals = self.totals[stage]
            if not totals.placed:
                totals.home = home if last_place == (process_id, thread) else _INLINE
                seconds = cost  # It only rearranges rows, so the rest was waiting for the GIL.
            home, last_place = totals.home, (process_id, thread)
            totals.number = totals.number or next(self.numbers)
            totals.task_rows += rows
            totals.task_seconds += seconds
            totals.task_cost += cost
            totals.task_load += seconds / (home.workers or 1)
            if not self.started <= start <= now:
                # Another machine's clock says nothing here, but its work has only just ended.
                span = span._replace(start=now - span.seconds)
            self.spans.append(span)


class Section:
    """Times a stretch of one thread, apart from the sections within it.

    A section with no stage only keeps its time out of the one around it. One that `prepares` rows
    for other stages competes with their threads for the GIL, so only its CPU time counts.
    """

    def __init__(self, meter: Meter, stage: str | None = None, prepares: bool = False) -> None:
        self._meter, self._stage, self._prepares = meter, stage, prepares
        self._inner = self._inner_cpu = 0.0
        self.rows = 0

    def __enter__(self) -> Section:
        outer = self._outer = self._meter.current.section
        self._meter.current.section = self
        # Reading the CPU clock is a system call, so it is done only where that time counts.
        needs_cpu = self._prepares or (outer is not None and outer._prepares)
        self._cpu_start = time.thread_time() if needs_cpu else None
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        meter, outer = self._meter, self._outer
        meter.current.section = outer
        meter.last_progress = now = time.perf_counter()
        seconds = now - self._start
        cpu = 0.0 if self._cpu_start is None else time.thread_time() - self._cpu_start
        if outer is not None:
            outer._inner += seconds
            outer._inner_cpu += cpu
        if self._stage is not None:
            own = cpu - self._inner_cpu if self._prepares else seconds - self._inner
            totals = meter.totals[self._stage]
            totals.prepares = self._prepares
            totals.number = totals.number or next(meter.numbers)
            totals.stream_rows += self.rows
            totals.stream_seconds += own
            where = process.ID, threading.get_ident()
            meter.spans.append(Span(self._stage, self._start, seconds, own, self.rows, 0, *where))


class _Current(threading.local):
    section: Section | None = None
