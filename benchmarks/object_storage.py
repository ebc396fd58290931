"""Reading from S3 with 20 ms added to each request, beside the same server with no delay.

The server is moto's, on loopback. It is far slower than real S3 at sending bytes, so the ratio and
the bytes fetched are the figures to go by. Every pass starts from the listing. It needs the
`integration` group.
"""

import statistics
import sys
import time
from pathlib import Path

import harness

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.integration.s3_server import loopback_s3

FILES = 16
ROWS_IN_FILE = 8192
ROW_BYTES = 1024
DELAY = 0.02
ROUNDS = 3


def write_files(folder):
    import numpy as np

    import feedline.dataset as ds

    for old in folder.iterdir():
        old.unlink()
    rows = FILES * ROWS_IN_FILE
    tokens = np.random.default_rng(0).integers(0, 2**31, (rows, ROW_BYTES // 4), np.int32)
    data = ds.NumpySlicesDataset({"tokens": tokens, "label": np.arange(rows)}, shuffle=False)
    data.save(folder / "record-", FILES)
    data.save(folder / "tfrecord-", FILES, "tfrecord")


def one_pass(store, source, url, shuffle, delay):
    """Rows/s, and what the server counted."""
    store.network(delay=delay)
    start = time.perf_counter()
    data = source(url, shuffle=shuffle, storage_options=store.options)
    rows = sum(len(batch[0]) for batch in data.batch(1024).with_output("numpy"))
    assert rows == FILES * ROWS_IN_FILE
    return rows / (time.perf_counter() - start), store.network()


def run():
    import feedline.dataset as ds

    folder = harness.data_folder("object_storage", write_files)
    cases = [
        ("record", ds.RecordDataset, ds.Shuffle.CHUNKS),
        ("record", ds.RecordDataset, ds.Shuffle.FILES),
        ("tfrecord", ds.TFRecordDataset, ds.Shuffle.CHUNKS),
    ]
    with loopback_s3() as store:
        root = store.upload(folder, "files")
        for kind, source, shuffle in cases:
            used = sum(path.stat().st_size for path in folder.glob(f"{kind}-*"))
            speeds = {0: [], DELAY: []}
            for delay in list(speeds) * ROUNDS:
                speed, counts = one_pass(store, source, f"{root}/{kind}-*", shuffle, delay)
                speeds[delay].append(speed)
            prompt, delayed = map(statistics.median, speeds.values())
            print(
                f"{kind:9}{shuffle.name:7}{prompt:9,.0f} rows/s; delayed {delayed:9,.0f} "
                f"({delayed / prompt:.2f}x); {counts['requests']} requests fetched "
                f"{counts['bytes'] / 1e6:.0f} MB for {used / 1e6:.0f} MB used "
                f"({counts['bytes'] / used:.2f}x)",
                flush=True,
            )


if __name__ == "__main__":
    harness.main(run)
