"""Time one contestant on one workload, check two more epochs, and print one JSON line."""

from __future__ import annotations

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from checks import check_tokens, check_two_epochs
from functions import END_OF_TEXT
from workloads import WORKLOADS

Epoch = Callable[[], Iterable[Mapping]]


def rows_in(batch: Mapping, name: str) -> int:
    arrays = {key: np.asarray(value) for key, value in batch.items()}
    if name == "text":
        return np.count_nonzero(arrays["input_ids"] == END_OF_TEXT)
    return len(arrays["label"])


def rows_per_second(epoch: Epoch, name: str, at_least_s: float, may_lose: float) -> float:
    """Run whole epochs under one clock."""
    start, done = time.perf_counter(), 0
    while not done or time.perf_counter() - start < at_least_s:
        seen = sum(rows_in(batch, name) for batch in epoch())
        assert 1 - may_lose <= seen / WORKLOADS[name].rows <= 1, "rows lost or repeated"
        done += seen
    return done / (time.perf_counter() - start)


def lazily(epoch: Epoch) -> Iterable[Mapping]:
    yield from epoch()


def main(module: str, name: str) -> None:
    contestant = importlib.import_module(f"contestants.{module}")
    build, may_lose = getattr(contestant, name, None), getattr(contestant, "MAY_LOSE", 0)
    if build is None:
        print("null")
        return
    epoch = build()
    result = {
        "first_epoch_rows_per_s": rows_per_second(epoch, name, 0, may_lose),
        "rows_per_s": rows_per_second(epoch, name, 2, may_lose),
        "main_process_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    if name == "text":
        check_tokens(epoch(), may_lose)
    else:
        check_two_epochs(lazily(epoch), lazily(epoch), name)
    print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
