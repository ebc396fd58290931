"""What the counters behind `profile()` cost, as a share of a pipeline's CPU time.

They cannot be switched off, so this times the calls that keep them, in place and with the
stopwatch included. The second figure adds all that a task does besides its stages: timing and
sizing them, which tuning needs in any case, and freeing their inputs.
"""

import time
from pathlib import Path

import harness
import numpy as np

DIGITS = Path(__file__).parent.parent / "testdata/digits"


def pipelines():
    import feedline.dataset as ds

    def generate():
        return ((np.full(64, i, np.float32), i) for i in range(100_000))

    arrays = ds.NumpySlicesDataset(np.zeros((100_000, 256), np.float32), ["x"])
    records = ds.TFRecordDataset(str(DIGITS / "train-*.tfrecord"), DIGITS / "schema.json")
    generated = ds.GeneratorDataset(generate, ["x", "label"])
    return {
        "arrays, single rows": arrays,
        "arrays, batches": arrays.batch(128),
        "records, batches": records.repeat(200).batch(256),
        "generator, map, shuffle": generated.map(np.negative).shuffle(1024).batch(64),
        "map on threads": arrays.map(np.negative, num_parallel_workers=2).batch(64),
    }


def time_the_counters(counting, running):
    from feedline.engine.runtime.meter import Meter, Section
    from feedline.engine.runtime.task import Stage, Task

    def timed(function, spent=counting, sign=1):
        def call(*arguments):
            start = time.thread_time()
            result = function(*arguments)
            spent.append(sign * (time.thread_time() - start))
            return result

        return call

    def make_stage(stage, name, function, *rest, make=Stage.__init__, **options):
        make(stage, name, timed(function, running, sign=-1), *rest, **options)

    for method in ("__init__", "__enter__", "__exit__"):
        setattr(Section, method, timed(getattr(Section, method)))
    Meter.add_tasks = timed(Meter.add_tasks)
    Task.__call__, Stage.__init__ = timed(Task.__call__, running), make_stage


def run():
    time_the_counters(counting := [], running := [])
    for name, data in pipelines().items():
        rows, shares = data.create_tuple_iterator(output_numpy=True), []
        for _ in range(9):
            counting.clear()
            running.clear()
            start = time.process_time()
            for _ in rows:
                pass
            shares.append(np.cumsum([sum(counting), sum(running)]) / (time.process_time() - start))
        counters, with_tasks = np.median(shares, axis=0)
        print(f"{name:28}{counters:6.2%} of CPU time; {with_tasks:6.2%} with the tasks' upkeep")


if __name__ == "__main__":
    harness.main(run)
