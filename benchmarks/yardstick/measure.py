"""Time one contestant on one workload, check two more epochs, and print one JSON line."""

from __future__ import annotations

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from checks import check_two_epochs
from workloads import WORKLOADS

Epoch = Callable[[], Iterable[Mapping]]


def rows_per_second(epoch: Epoch, rows: int, at_least_s: float) -> float:
    """Run whole epochs under one clock."""
    start, done = time.perf_counter(), 0
    while not done or time.perf_counter() - start < at_least_s:
        seen = sum(len([np.asarray(v) for v in batch.values()][-1]) for batch in epoch())
        assert seen == rows, "rows lost or repeated"
        done += rows
    return done / (time.perf_counter() - start)


def lazily(epoch: Epoch) -> Iterable[Mapping]:
    yield from epoch()


def main(module: str, name: str) -> None:
    build = getattr(importlib.import_module(f"contestants.{module}"), name, None)
    if build is None:
        print("null")
        return
    rows, epoch = WORKLOADS[name].rows, build()
    result = {
        "first_epoch_rows_per_s": rows_per_second(epoch, rows, 0),
        "rows_per_s": rows_per_second(epoch, rows, 2),
        "main_process_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    check_two_epochs(lazily(epoch), lazily(epoch), name)
    print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
