"""How one rank's work falls as the world grows, and which of its costs do not.

The last rank of each world runs alone, on a global batch of fixed size. Times are CPU times of the
whole process, so they include every thread.
"""

import itertools
import time

import harness
import numpy as np

import feedline.dataset as ds
from feedline.dataset import vision

GLOBAL_BATCH = 8192
WORLD_SIZES = [1, 4, 16, 64, 256, 1024]
FILE_ROWS, TOKENS = 100_000, 256
SECONDS = 0.5


def write_files(folder):
    rows = np.random.default_rng(0).integers(50_000, size=(FILE_ROWS, TOKENS), dtype=np.int32)
    data = ds.NumpySlicesDataset({"tokens": rows}, shuffle=False)
    data.save(folder / "tokens.record")
    data.save(folder / "tokens.tfrecord", file_type="tfrecord")


def shuffled(data):
    """A large dataset, made of many copies of a small one, in a global shuffle."""
    return data.repeat(10_000).shuffle()


def augmented(data):
    crop, flip = vision.RandomCrop(32, padding=4), vision.RandomHorizontalFlip()
    return data.map([crop, flip, vision.Normalize([128] * 3, [64] * 3), vision.HWC2CHW()])


def pipelines(folder):
    pixels = np.random.default_rng(0).integers(256, size=(20_000, 32, 32, 3), dtype=np.uint8)
    images = shuffled(ds.NumpySlicesDataset(pixels, shuffle=False))
    record = shuffled(ds.RecordDataset(folder / "tokens.record", shuffle=False))
    tfrecord = shuffled(ds.TFRecordDataset(folder / "tokens.tfrecord", shuffle=False))
    return {
        "indexed: augmented images": augmented(images),
        "indexed: Record tokens": record,
        "indexed: TFRecord tokens": tfrecord,
        "mix of indexed images, augmented": augmented(ds.mix([images, images])),
        "stream: packed Record tokens": record.pack(TOKENS),
    }


def cpu_per_step(data):
    """Seconds of CPU for each batch, in a steady state."""
    with data.create_tuple_iterator(output_numpy=True) as batches:
        _run_for(batches, SECONDS / 2)
        return _run_for(batches, SECONDS)


def _run_for(batches, seconds):
    start, steps = time.process_time(), 0
    # Enough steps that those already read ahead do not matter.
    while time.process_time() - start < seconds or steps < 16:
        steps += sum(1 for _ in itertools.islice(batches, 4))
    return (time.process_time() - start) / steps


def own_share(data, world_size):
    return data.batch(GLOBAL_BATCH).distribute(world_size, world_size - 1)


def rows_read_per_step(world_size, steps=4):
    class Counting:
        reads = 0

        def __len__(self):
            return GLOBAL_BATCH * steps

        def __getitem__(self, row):
            self.reads += 1
            return row

    source = Counting()
    batches = list(own_share(ds.GeneratorDataset(source, "x"), world_size))
    return source.reads / len(batches)


def cost_of_a_task(workers):
    """The loop's CPU for each task, from tasks of one row that do nothing."""
    data = ds.NumpySlicesDataset(np.zeros(1), shuffle=False).repeat()
    with ds.config._changed(block_rows=1):
        return cpu_per_step(data.map(np.asarray, **workers))


def first_batch(source, path):
    """Seconds of CPU until a new process has its first batch."""
    data, start = getattr(ds, source), time.process_time()
    next(iter(own_share(data(path), WORLD_SIZES[-1]).take(1)))
    return time.process_time() - start


def line(title, figures, form):
    print(f"{title:32}", *(f"{figure:10{form}}" for figure in figures), flush=True)


def run():
    folder = harness.data_folder("rank_scaling", write_files)
    line("World size", WORLD_SIZES, ",")
    line("Rows read a step, indexed", map(rows_read_per_step, WORLD_SIZES), ",.0f")
    for title, data in pipelines(folder).items():
        costs = [cpu_per_step(own_share(data, world_size)) for world_size in WORLD_SIZES]
        print(title)
        line("  CPU ms a step", [cost * 1e3 for cost in costs], ".3f")
        line("  times less than on 1 rank", [costs[0] / cost for cost in costs], ",.1f")

    print("\nCosts that do not fall")
    for place, workers in {
        "inline": {},
        "threads": {"num_parallel_workers": 2},
        "processes": {"num_parallel_workers": 2, "python_multiprocessing": True},
    }.items():
        line(f"  CPU ms a task, {place}", [cost_of_a_task(workers) * 1e3], ".3f")
    for source, name in [
        ("RecordDataset", "tokens.record"),
        ("TFRecordDataset", "tokens.tfrecord"),
    ]:
        seconds = harness.call(first_batch, source, folder / name)
        megabytes = (folder / name).stat().st_size / 1e6
        print(f"  CPU ms to the first batch of {megabytes:.0f} MB, {source}: {seconds * 1e3:.1f}")


if __name__ == "__main__":
    harness.main(run)
