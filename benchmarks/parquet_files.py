"""`ParquetDataset` beside pyarrow's own `iter_batches`, on a wide table and on lists of tokens.

Feedline delivers checked NumPy arrays that the user owns; pyarrow stops at Arrow batches.
"""

from functools import partial

import harness

FILES = 4
ROWS_IN_FILE = 100_000
ROWS_IN_GROUP = 50_000
BATCH_SIZES = {"clicks": 1024, "tokens": 256}


def write_files(name, folder):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, rows = np.random.default_rng(0), ROWS_IN_FILE
    for number in range(FILES):
        columns = {"label": np.arange(rows) + number * rows}
        if name == "clicks":
            columns |= {f"dense_{i}": random.random(rows, np.float32) for i in range(13)}
            ids = (10 ** random.uniform(0, 7, (26, rows))).astype(np.int64)
            columns |= {f"cat_{i}": values for i, values in enumerate(ids)}
        else:
            ids = (30_000 ** random.random(rows * 128)).astype(np.int32)
            columns["input_ids"] = pa.ListArray.from_arrays(np.arange(rows + 1) * 128, ids)
        pq.write_table(pa.table(columns), folder / f"{number}.parquet", ROWS_IN_GROUP)


def with_feedline(paths, batch_size, shuffle):
    import feedline.dataset as ds

    data = ds.ParquetDataset(paths, shuffle=shuffle).batch(batch_size).with_output("numpy")
    return harness.rate(lambda: sum(len(batch[0]) for batch in data), 1)


def with_pyarrow(paths, batch_size):
    import pyarrow.parquet as pq

    def one_pass():
        files = map(pq.ParquetFile, paths)
        return sum(len(batch) for file in files for batch in file.iter_batches(batch_size))

    return harness.rate(one_pass, 1)


def run():
    for name, size in BATCH_SIZES.items():
        folder = harness.data_folder(f"parquet_{name}", partial(write_files, name))
        paths = sorted(map(str, folder.glob("*.parquet")))
        contestants = {
            "feedline": partial(harness.call, with_feedline, paths, size, False),
            "feedline, shuffled": partial(harness.call, with_feedline, paths, size, True),
            "pyarrow": partial(harness.call, with_pyarrow, paths, size),
            "pyarrow, 65,536 a batch": partial(harness.call, with_pyarrow, paths, 65_536),
        }
        harness.compare(f"{name}, {size} a batch", contestants)


if __name__ == "__main__":
    harness.main(run)
