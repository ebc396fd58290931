"""Time for each row and private memory, as TFRecord files grow tenfold. Needs Linux.

The time should stay flat, and memory should grow only by the index of offsets. Blocks that are
read ahead take a bounded amount besides, and the smaller size is one that fills them.
"""

import re
import statistics
import time
from pathlib import Path

import harness

ROWS_IN_SEED = 10_000
SIZES = (2_000_000, 20_000_000)
FILES = 10
ROUNDS = 3


def schema():
    import feedline.dataset as ds

    columns = ds.Schema()
    columns.add_column("features", "float32", [16])
    columns.add_column("label", "int64", [])
    return columns


def write_files(folder, rows):
    """TFRecord files can be joined end to end, so one small file is repeated."""
    import numpy as np

    import feedline.dataset as ds

    (folder / "seed").unlink(missing_ok=True)
    with ds.TFRecordWriter(folder / "seed", schema()) as writer:
        for label, features in enumerate(np.random.default_rng(0).random((ROWS_IN_SEED, 16), "f")):
            writer.write((features, label))
    content = (folder / "seed").read_bytes() * (rows // FILES // ROWS_IN_SEED)
    for number in range(FILES):
        (folder / f"{number}.tfrecord").write_bytes(content)


def private_bytes():
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def first_epoch(folder, shuffle):
    """Seconds for each row, indexing included, and the most private memory seen."""
    import feedline.dataset as ds

    start, rows, most = time.perf_counter(), 0, 0
    data = ds.TFRecordDataset(f"{folder}/*.tfrecord", schema(), shuffle=ds.Shuffle[shuffle])
    for number, (_, labels) in enumerate(data.batch(1024).with_output("numpy")):
        rows += len(labels)
        if number % 32 == 0:
            most = max(most, private_bytes())
    return (time.perf_counter() - start) / rows, most


def run():
    for shuffle in ("FILES", "GLOBAL"):
        memory = []
        for rows in SIZES:
            folder = harness.data_folder(f"scaling_{rows}", lambda f, n=rows: write_files(f, n))
            results = [harness.call(first_epoch, folder, shuffle) for _ in range(ROUNDS)]
            seconds, most = map(statistics.median, zip(*results, strict=True))
            memory.append(most)
            print(
                f"Shuffle.{shuffle:8}{rows:12,} rows{seconds * 1e9:8.0f} ns/row{most / 1e6:8.0f} MB"
            )
        growth = (memory[1] - memory[0]) / (SIZES[1] - SIZES[0])
        print(f"Shuffle.{shuffle:8}memory grows by {growth:.1f} bytes a record")


if __name__ == "__main__":
    harness.main(run)
