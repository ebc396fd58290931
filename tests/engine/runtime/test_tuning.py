"""Read-ahead and task sizes, as a user sees them."""

import json
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

import feedline.dataset as ds
from tests.processes import eventually


def numbers(count):
    return ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)


@pytest.mark.parametrize(
    "after", [lambda d: d, lambda d: d.prefetch(1000), lambda d: d.filter(lambda x: True)]
)
def test_read_ahead_stays_within_the_memory_budget(after):
    made = []

    def inflate(x):
        made.append(1)
        return np.zeros(2**18, np.uint8)

    ds.config.set_memory_budget(2**21)
    ds.config.set_num_parallel_workers(1)
    furthest = 0
    for taken, _ in enumerate(after(numbers(60).map(inflate, num_parallel_workers=7)), 1):
        time.sleep(0.002)
        furthest = max(furthest, len(made) - taken)
    assert 1 < furthest <= 9  # The budget holds 8 rows, and one more may be between two stages.


def test_rows_larger_than_the_budget_still_pass():
    ds.config.set_memory_budget(2**20)
    data = numbers(5).map(lambda x: np.full(2**18, x), num_parallel_workers=2).prefetch()
    assert [x[0] for (x,) in data.with_output("numpy")] == list(range(5))


def test_workers_keep_ahead_of_a_consumer_that_never_waits():
    ds.config.set_memory_budget(2**24)  # so that each block is one row

    def read_one_pass():
        made = []
        data = numbers(30).map(lambda x: made.append(1) or np.zeros(2**17), num_parallel_workers=3)
        for taken, _ in enumerate(data, 1):
            if taken > 1:
                eventually(lambda taken=taken: len(made) >= min(taken + 1, 30), 2)
            time.sleep(0.005)

    # Blocks pass from the source to the map only inside `next`, so one pass can fall behind when a
    # busy machine keeps the source from its CPU. Without read-ahead, all do.
    for _ in range(5):
        with suppress(AssertionError):
            read_one_pass()
            return
    read_one_pass()


def test_one_slow_batch_is_shared_among_the_workers():
    together = threading.Barrier(4, timeout=30)
    data = numbers(8).map(lambda x: together.wait(), num_parallel_workers=4).batch(8)
    assert len(list(data)) == 1


def test_a_cheap_function_in_processes_gets_few_large_tasks(tmp_path):
    ds.config.set_multiprocessing_start_method("fork")
    data = numbers(50_000).map(abs, num_parallel_workers=2, python_multiprocessing=True)
    with data.batch(100).create_tuple_iterator() as rows:
        assert len(list(rows)) == 500
        rows.profile().export_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert 1 < sum("abs" in event["name"] for event in events) < 100
