"""Where an iterator's time went, and what to do about it."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..runtime.meter import Meter, Totals
from ..runtime.task import Span

CONSUMER = "consumer"

# A consumer that waits for less than this share of its time has nothing to gain.
_SLIGHT_SHARE = 0.05


class StageProfile(NamedTuple):
    """One line of a profile.

    `own_seconds` leaves out the stage's inputs, and adds up over its workers. `waiting_seconds` is
    how long later stages, or the consumer, stood still for those workers.
    """

    name: str
    executor: str
    workers: int
    rows: int
    own_seconds: float
    waiting_seconds: float


class Profile:
    """A snapshot of an iterator's counters, which prints as a table.

    - `stages` has a named tuple for each stage, inputs first, with its `name`, `executor`,
      `workers`, `rows`, `own_seconds` and `waiting_seconds`.
    - `pipeline_seconds` is the time that the consumer spent waiting for the pipeline.
    - `consumer_seconds` is the time that it spent in between.
    - `bottleneck` is a stage's name, "consumer", or None if no row has been read.
    - `summary` is one sentence that names the bottleneck and says what to try.
    """

    def __init__(self, meter: Meter) -> None:
        totals = meter.totals.copy()
        waits = _waits_by_stage(meter.waits.copy(), totals)
        names = sorted(totals, key=lambda name: totals[name].number or float("inf"))
        self.stages = tuple(_stage_profile(name, totals[name], waits[name]) for name in names)
        self.pipeline_seconds = meter.pipeline_seconds
        self.consumer_seconds = meter.consumer_seconds
        self.bottleneck, self.summary = _verdict(
            totals, self.pipeline_seconds, self.consumer_seconds
        )
        self._spans, self._started = list(meter.spans), meter.started

    def as_dict(self) -> dict[str, Any]:
        """The attributes as JSON-safe data."""
        return {
            "stages": [stage._asdict() for stage in self.stages],
            "pipeline_seconds": self.pipeline_seconds,
            "consumer_seconds": self.consumer_seconds,
            "bottleneck": self.bottleneck,
            "summary": self.summary,
        }

    def export_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the latest 10,000 runs of stages in Chrome's trace format, which Perfetto opens."""
        events = list(_trace_events(self._spans, self._started))
        with open(os.fspath(path), "w", encoding="ascii") as file:
            json.dump({"traceEvents": events, "displayTimeUnit": "ms"}, file)

    def __repr__(self) -> str:
        lines = [("stage", "runs on", "rows", "own s", "waiting s")]
        for name, executor, workers, rows, own, waiting in self.stages:
            place = f"{executor} ({workers})" if workers else executor
            lines.append((_printable(name), place, f"{rows:,}", f"{own:.3f}", f"{waiting:.3f}"))
        own, waiting = self.consumer_seconds, self.pipeline_seconds
        lines.append((CONSUMER, "", "", f"{own:.3f}", f"{waiting:.3f}"))
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        layout = "{{:{}}}  {{:{}}}  {{:>{}}}  {{:>{}}}  {{:>{}}}".format(*widths)
        return "\n".join([*(layout.format(*line) for line in lines), "", self.summary])


def _stage_profile(name: str, totals: Totals, waited: float) -> StageProfile:
    return StageProfile(
        name,
        totals.home.kind,
        totals.home.workers,
        totals.stream_rows or totals.task_rows,
        totals.stream_seconds + totals.task_seconds,
        totals.waited_seconds + waited,
    )


def _waits_by_stage(
    waits: dict[tuple[str, ...], float], totals: dict[str, Totals]
) -> dict[str, float]:
    """The stages of one task share the wait for it as they share its time."""
    shares: defaultdict[str, float] = defaultdict(float)
    for names, seconds in waits.items():
        own = {name: totals[name].task_seconds + 1e-9 for name in names if name in totals}
        for name in own:
            shares[name] += seconds * own[name] / sum(own.values())
    return shares


def _load(totals: Totals) -> float:
    """The least time that the run could have taken, because of this stage."""
    return totals.stream_seconds + totals.task_load


def _verdict(totals: dict[str, Totals], waited: float, between: float) -> tuple[str | None, str]:
    if not any(stage.stream_rows or stage.task_rows for stage in totals.values()):
        return None, "There is no bottleneck yet, since no row has been read."
    name = max(totals, key=lambda name: _load(totals[name]))
    slowest, label, share = totals[name], _printable(name), waited / (waited + between or 1)
    waiting = f"waits for data {share:.0%} of the time"
    if between > max(waited, _load(slowest)) or share < _SLIGHT_SHARE:
        if share < _SLIGHT_SHARE:
            advice = "a faster pipeline would gain little"
        elif slowest.home.workers or slowest.home.in_background:
            advice = f"speed up the training step first, and then {label}"
        else:
            advice = "end the pipeline with prefetch() to read during the training step"
        return CONSUMER, f"The bottleneck is the consumer, which {waiting}: {advice}."

    is_unexplained = sum(map(_load, totals.values())) < waited / 2
    if is_unexplained and slowest.home.kind in ("processes", "ray"):
        advice = (
            "most of that goes to starting its workers and passing blocks, "
            "so profile a longer run, or try it without workers"
        )
    elif is_unexplained and not slowest.home.user_code:
        advice = "most of that goes to choosing rows or waiting for a CPU, so profile a longer run"
    else:
        advice = _advice(slowest)
    return name, f"The bottleneck is {label}, and the consumer {waiting}: {advice}."


def _advice(stage: Totals) -> str:
    """Never `cache()`, which would freeze any random step before it, and may be there already."""
    if stage.stream_seconds > stage.task_load:
        if stage.prepares:
            return "it gets rows ready for other stages, much of it once, so profile a longer run"
        return "it runs on one thread, so move any heavy work from it into a map with workers"
    if stage.home.kind == "ray":
        return "add CPUs to the cluster"
    if not (stage.placed and stage.home.user_code):
        return "it is built in, so give it fewer columns, more CPUs or faster storage"
    return {
        "inline": "give it num_parallel_workers, and python_multiprocessing=True if it is Python",
        "threads": "try python_multiprocessing=True if it is Python, or more workers if it waits",
        "processes": "raise num_parallel_workers if CPUs are idle, or make the function cheaper",
    }[stage.home.kind]


def _printable(text: str) -> str:
    """Stage names hold the names of users' functions, which must not steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _trace_events(spans: list[Span], origin: float) -> Iterator[dict[str, Any]]:
    # Python's thread identifiers are too long for trace viewers.
    tracks: dict[tuple[int, int], int] = {}
    for span in sorted(spans, key=lambda span: (span.start, -span.seconds)):
        yield {
            "ph": "X",
            "name": span.stage,
            "ts": (span.start - origin) * 1e6,
            "dur": span.seconds * 1e6,
            "pid": span.process,
            "tid": tracks.setdefault((span.process, span.thread), len(tracks) + 1),
            "args": {"rows": span.rows},
        }
    for process in {process for process, _ in tracks}:
        name = "feedline" if process == os.getpid() else "feedline worker"
        yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
