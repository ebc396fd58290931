"""What workers cost: on a function too cheap to need them, and on one that fills two CPUs."""

import time
from functools import partial

import harness
import numpy as np
import psutil
from yardstick.workloads import heavy, light

PLACES = {
    "inline": {},
    "2 threads": {"num_parallel_workers": 2},
    "2 processes": {"num_parallel_workers": 2, "python_multiprocessing": True},
}


def batches(function, rows, place):
    import feedline.dataset as ds

    data = ds.NumpySlicesDataset(np.ones((rows, 64), np.float32), ["x"], shuffle=False)
    return data.map(function, **PLACES[place]).batch(64).create_tuple_iterator(output_numpy=True)


def cheap(place):
    rows = batches(light, 200_000, place)
    return harness.rate(lambda: sum(len(x) for (x,) in rows))


def where_two_cpus_go():
    """Shares of the time of two CPUs, over four epochs after the first."""

    def clocks():
        workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())
        mapping = next(s.own_seconds for s in rows.profile().stages if "heavy" in s.name)
        return np.array([2 * time.perf_counter(), time.process_time(), workers, mapping])

    rows = batches(heavy, 10_000, "2 processes")
    list(rows)
    before = clocks()
    for _ in range(4):
        list(rows)
    available, parent, workers, mapping = clocks() - before
    return {
        "workers' CPU": workers / available,
        "parent's CPU": parent / available,
        "idle, or other programs": 1 - (workers + parent) / available,
        "a worker is inside the map": mapping / available,
    }


def run():
    harness.compare("cheap function", {p: partial(harness.call, cheap, p) for p in PLACES})
    for name, share in harness.call(where_two_cpus_go).items():
        print(f"{'heavy function':28}{name:30}{share:6.1%} of two CPUs")


if __name__ == "__main__":
    harness.main(run)
