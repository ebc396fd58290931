"""CSV beside tf.data's `CsvDataset`, and private memory as the files grow tenfold. Needs Linux.

The rows are like click logs: a label, 13 floats and 26 integers. Every pass starts from nothing,
so Feedline's figures include building its index.
"""

import os
import re
from functools import partial
from pathlib import Path

import harness

ROWS_IN_FILE = 25_000
FILES = 8
# Enough rows to fill the blocks that are read ahead, so that only the index is left to grow.
COPIES = {"large": 10, "huge": 100}
BATCH = 1024
DEFAULTS = [0] + [0.0] * 13 + [0] * 26


def write_files(folder):
    """`small-*` are the files. `large-*` are ten links to each, and `huge-*` a hundred."""
    import numpy as np

    random = np.random.default_rng(0)
    header = ",".join(f"c{number}" for number in range(len(DEFAULTS)))
    formats = ["%d" if isinstance(default, int) else "%.6f" for default in DEFAULTS]
    for number in range(FILES):
        ids = 10 ** random.uniform(0, 7, (ROWS_IN_FILE, 26))
        table = np.c_[np.arange(ROWS_IN_FILE), random.random((ROWS_IN_FILE, 13)), ids]
        path = folder / f"small-{number}.csv"
        np.savetxt(path, table, formats, ",", header=header, comments="")
        for name, copies in COPIES.items():
            for copy in range(copies):
                (link := folder / f"{name}-{number}-{copy}.csv").unlink(missing_ok=True)
                os.link(path, link)


def feedline_batches(pattern, shuffle):
    import feedline.dataset as ds

    mode = shuffle and ds.Shuffle[shuffle]
    return ds.CSVDataset(pattern, ",", DEFAULTS, shuffle=mode).batch(BATCH).with_output("numpy")


def feedline(folder, shuffle):
    pattern = f"{folder}/small-*"
    return harness.rate(lambda: sum(len(row[0]) for row in feedline_batches(pattern, shuffle)))


def tf_data(folder, style):
    import tensorflow as tf

    files = sorted(map(str, Path(folder).glob("small-*")))
    auto = tf.data.AUTOTUNE
    if style == "CsvDataset":
        read = partial(tf.data.experimental.CsvDataset, record_defaults=DEFAULTS, header=True)
        data = tf.data.Dataset.from_tensor_slices(files).interleave(
            lambda file: read(file).batch(BATCH), num_parallel_calls=auto
        )
    else:
        data = tf.data.Dataset.from_tensor_slices(files).interleave(
            lambda file: tf.data.TextLineDataset(file).skip(1).batch(BATCH), num_parallel_calls=auto
        )
        data = data.map(lambda lines: tuple(tf.io.decode_csv(lines, DEFAULTS)), auto)
    data = data.prefetch(auto)
    return harness.rate(lambda: sum(len(row[0]) for row in data.as_numpy_iterator()))


def most_private_bytes(pattern):
    most = 0
    for _ in feedline_batches(pattern, "GLOBAL"):
        status = Path("/proc/self/status").read_text()
        most = max(most, 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
    return most


def run():
    folder = harness.data_folder("csv_files", write_files)
    peer = partial(harness.call, tf_data, folder, environment="tf")
    contestants = {
        "Feedline, shuffled": partial(harness.call, feedline, folder, "GLOBAL"),
        "Feedline, in order": partial(harness.call, feedline, folder, False),
        "tf.data CsvDataset": partial(peer, "CsvDataset"),
        "tf.data decode_csv": partial(peer, "decode_csv"),
    }
    harness.compare("CSV, 40 numbers a row", contestants, rounds=2)

    rows = COPIES["large"] * FILES * ROWS_IN_FILE
    large, huge = (harness.call(most_private_bytes, f"{folder}/{name}-*") for name in COPIES)
    print(f"Private memory: {large / 1e6:.0f} MB at {rows:,} rows, {huge / 1e6:.0f} MB at 10x")
    print(f"It grows by {(huge - large) / (9 * rows):.1f} bytes a row; the index takes 16")


if __name__ == "__main__":
    harness.main(run)
