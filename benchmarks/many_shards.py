"""Time to the first batch of 2,000 shards, beside the time to count all their rows.

Only a global shuffle of indexed files has to scan every shard first. The clock starts before the
files are listed, in a fresh process that may hold only 64 descriptors.
"""

import gzip
import os
import resource
import statistics
import time

import harness

SHARDS = 2000
ROWS_IN_SHARD = 5000
ROUNDS = 3
SOURCES = {
    "tfrecord": "TFRecordDataset",
    "record": "RecordDataset",
    "csv": "CSVDataset",
    "jsonl.gz": "JsonlDataset",
}


def write_files(folder):
    """All shards of a format are links to one file."""
    import numpy as np

    import feedline.dataset as ds

    for old in folder.iterdir():
        old.unlink()
    ids = np.arange(ROWS_IN_SHARD)
    rows = ds.NumpySlicesDataset({"id": ids, "square": ids**2}, shuffle=False)
    for kind in ("tfrecord", "record"):
        rows.save(folder / f"0.{kind}", file_type=kind)
    (folder / "0.csv").write_text("id,square\n" + "".join(f"{n},{n * n}\n" for n in ids))
    lines = "".join(f'{{"id": {n}, "square": {n * n}}}\n' for n in ids)
    (folder / "0.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    for kind in SOURCES:
        for number in range(1, SHARDS):
            os.link(folder / f"0.{kind}", folder / f"{number}.{kind}")


def seconds(folder, kind, question):
    import feedline.dataset as ds

    source = getattr(ds, SOURCES[kind])
    next(iter(source(f"{folder}/0.{kind}")))  # Imports are not what is measured.
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    start = time.perf_counter()
    if question == "len":
        assert len(source(f"{folder}/*.{kind}")) == SHARDS * ROWS_IN_SHARD
    else:
        shuffle = question != "in order" and ds.Shuffle[question]
        next(iter(source(f"{folder}/*.{kind}", shuffle=shuffle).batch(256)))
    return time.perf_counter() - start


def run():
    folder = harness.data_folder("many_shards", write_files)
    questions = ["in order", "FILES", "CHUNKS", "GLOBAL", "len"]
    print(f"{'seconds':12}" + "".join(f"{question:>10}" for question in questions))
    for kind in SOURCES:
        medians = [
            statistics.median(harness.call(seconds, folder, kind, question) for _ in range(ROUNDS))
            for question in questions
        ]
        print(f"{kind:12}" + "".join(f"{median:10.3f}" for median in medians), flush=True)


if __name__ == "__main__":
    harness.main(run)
