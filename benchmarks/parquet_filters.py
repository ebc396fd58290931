"""The bytes that `ParquetDataset` and pyarrow read for a filter that keeps 1% of the row groups.

They are counted by the kernel, in /proc/self/io, so this runs on Linux.
"""

from pathlib import Path

import harness

FILES = 4
GROUPS_IN_FILE = 100
ROWS_IN_GROUP = 10_000
# The first row group of each file.
FILTERS = [("second", "<", ROWS_IN_GROUP)]


def write_files(folder):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random, rows = np.random.default_rng(0), GROUPS_IN_FILE * ROWS_IN_GROUP
    (folder / "table").mkdir(exist_ok=True)
    for number in range(FILES):
        columns = {"second": np.arange(rows)} | {f"x{i}": random.random(rows) for i in range(7)}
        pq.write_table(pa.table(columns), folder / "table" / f"{number}.parquet", ROWS_IN_GROUP)


def bytes_read(count_rows, folder, other):
    """Reading another table first loads all the modules, which the kernel would count too."""

    def so_far():
        return int(Path("/proc/self/io").read_text().split()[1])

    count_rows(other)
    before = so_far()
    assert count_rows(folder) == FILES * ROWS_IN_GROUP
    return so_far() - before


def with_feedline(folder, other):
    import feedline.dataset as ds

    def count_rows(path):
        return sum(len(batch[0]) for batch in ds.ParquetDataset(path, filters=FILTERS).batch(1000))

    return bytes_read(count_rows, folder, other)


def with_pyarrow(folder, other):
    import pyarrow.parquet as pq

    return bytes_read(lambda path: len(pq.read_table(path, filters=FILTERS)), folder, other)


def run():
    root = harness.data_folder("parquet_filters", write_files)
    folder, other = root / "table", root / "other.parquet"
    if not other.exists():
        other.symlink_to(folder / "0.parquet")
    size = sum(path.stat().st_size for path in folder.iterdir())
    for name, function in {"feedline": with_feedline, "pyarrow": with_pyarrow}.items():
        count = harness.call(function, folder, other)
        print(f"{name:12}{count:14,} of {size:,} bytes  {count / size:.2%}")


if __name__ == "__main__":
    harness.main(run)
