"""`MindDataset` beside MindSpore's own, shuffled and batched, on files that MindSpore writes.

Both run the same script. MindSpore gets the best of several worker counts.
"""

import importlib
import os
from functools import partial

import harness

TOKENS = {"type": "int64", "shape": [-1]}
# For each workload: its schema, its rows, and its batch size.
WORKLOADS = {
    "clicks": (
        {f"dense_{i}": {"type": "float32"} for i in range(13)}
        | {f"cat_{i}": {"type": "int32"} for i in range(26)},
        40_000,
        1024,
    ),
    "tokens": ({"input_ids": TOKENS, "input_mask": TOKENS, "segment_ids": TOKENS}, 40_000, 256),
    "images": ({"image": {"type": "bytes"}, "label": {"type": "int32"}}, 4000, 1),
}


def write_files(name, folder):
    import numpy as np
    from mindspore.mindrecord import FileWriter

    random, (schema, rows, _) = np.random.default_rng(0), WORKLOADS[name]
    makers = {
        "float32": random.random,
        "int32": lambda: int(10 ** random.uniform(0, 7)),
        "int64": lambda: (30_000 ** random.random(128)).astype(np.int64),
        "bytes": lambda: random.bytes(random.integers(50_000, 150_000)),
    }
    writer = FileWriter(f"{folder}/train", 4, overwrite=True)
    writer.add_schema(schema)
    for _ in range(rows // 2000):
        made = [{key: makers[v["type"]]() for key, v in schema.items()} for _ in range(2000)]
        writer.write_raw_data(made)
    writer.commit()


def read(library, path, batch_size, workers):
    data = importlib.import_module(library).MindDataset(path, num_parallel_workers=workers)
    rows = data.get_dataset_size()
    data = data.batch(batch_size) if batch_size > 1 else data
    iterator = data.create_tuple_iterator(output_numpy=True)

    def one_pass():
        for _ in iterator:
            pass
        return rows

    return harness.rate(one_pass, 1)


def with_mindspore(path, batch_size):
    counts = {1, min(len(os.sched_getaffinity(0)), 8)}
    return max(read("mindspore.dataset", path, batch_size, count) for count in counts)


def run():
    for name, (_, _, size) in WORKLOADS.items():
        fill = partial(harness.call, write_files, name, environment="ms")
        path = harness.data_folder(f"mindrecord_{name}", fill) / "train0"
        contestants = {
            "feedline": partial(harness.call, read, "feedline.dataset", path, size, None),
            "mindspore": partial(harness.call, with_mindspore, path, size, environment="ms"),
        }
        harness.compare(f"{name}, {size} a batch", contestants, rounds=1)


if __name__ == "__main__":
    harness.main(run)
