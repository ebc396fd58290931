"""Click logs as Record beside the same rows as TFRecord in tf.data; memory; lookups; writing."""

import tempfile
import time

import harness
import numpy as np

ROWS, BATCH, FILES = 200_000, 1024, 4
DENSE = [f"dense_{number}" for number in range(13)]
IDS = [f"cat_{number}" for number in range(26)]


def clicks():
    import feedline.dataset as ds

    random = np.random.default_rng(0)
    columns = {"label": np.arange(ROWS)[:, None]}
    columns |= {name: random.random((ROWS, 1), np.float32) for name in DENSE}
    columns |= {name: (10 ** random.uniform(0, 7, (ROWS, 1))).astype(np.int64) for name in IDS}
    return ds.NumpySlicesDataset(columns, shuffle=False)


def fill(folder):
    from feedline.dataset.cli import main

    for stale in folder.iterdir():
        stale.unlink()
    clicks().save(folder / "plain-", FILES)
    clicks().save(folder / "tfrecord-", FILES, "tfrecord")
    clicks().repeat(10).save(folder / "large-", FILES)
    options = ["--compression", "zlib", "--num-files", str(FILES), "--quiet"]
    assert main(["convert", f"{folder}/plain-*", f"{folder}/zlib-", *options]) == 0


def labels_read(batches):
    """The number of rows, once it is sure that each came once."""
    labels = np.concatenate([batch["label"].ravel() for batch in batches])
    assert (np.bincount(labels) == 1).all()
    return len(labels)


def batches(pattern, mode):
    import feedline.dataset as ds

    data = ds.RecordDataset(pattern, shuffle=mode and ds.Shuffle(mode)).batch(BATCH)
    return data.create_dict_iterator(output_numpy=True)


def feedline(pattern, mode):
    epochs = batches(pattern, mode)
    return harness.rate(lambda: labels_read(epochs), seconds=1)


def tf_data(pattern):
    import tensorflow as tf

    features = {name: tf.io.FixedLenFeature([1], tf.float32) for name in DENSE}
    features |= {name: tf.io.FixedLenFeature([1], tf.int64) for name in ["label", *IDS]}
    data = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(pattern)), buffer_size=1 << 20)
    data = data.shuffle(10_000).batch(BATCH)
    data = data.map(lambda records: tf.io.parse_example(records, features), tf.data.AUTOTUNE)
    data = data.prefetch(tf.data.AUTOTUNE)
    return harness.rate(lambda: labels_read(data.as_numpy_iterator()), seconds=1)


def peak_megabytes(pattern, mode, epochs):
    import psutil

    me, peak, rows = psutil.Process(), 0, batches(pattern, mode)
    for _ in range(epochs):
        for _ in rows:
            memory = me.memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
    return peak / 1e6


def lookups(pattern):
    import feedline.dataset as ds

    data = ds.RecordDataset(pattern, shuffle=False)
    rows = np.random.default_rng(0).integers(len(data), size=200).tolist()
    return harness.rate(
        lambda: sum(data[row][0].numpy() == row for row in rows).item(), seconds=0.5
    )


def writing():
    import feedline.dataset as ds

    data = clicks()
    rows = list(data.take(10_000).create_tuple_iterator(num_epochs=1, output_numpy=True))
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        data.save(f"{folder}/saved")
        middle = time.perf_counter()
        with ds.RecordWriter(f"{folder}/written", data.schema) as writer:
            for row in rows:
                writer.write(row)
        return ROWS / (middle - start), len(rows) / (time.perf_counter() - middle)


def run():
    folder = harness.data_folder("record_files", fill)
    plain, large, tfrecords = (folder / f"{name}-*" for name in ("plain", "large", "tfrecord"))
    harness.compare(
        "clicks",
        {
            "Shuffle.CHUNKS": lambda: harness.call(feedline, plain, "chunks"),
            "Shuffle.CHUNKS, zlib": lambda: harness.call(feedline, folder / "zlib-*", "chunks"),
            "Shuffle.GLOBAL": lambda: harness.call(feedline, plain, "global"),
            "Shuffle.GLOBAL, 10x rows": lambda: harness.call(global_on_large_files, large),
            "tf.data, TFRecord": lambda: harness.call(tf_data, tfrecords, environment="tf"),
        },
    )
    for mode in ("chunks", "global"):
        small = harness.call(peak_megabytes, plain, mode, 10)
        tenfold = harness.call(peak_megabytes, large, mode, 1)
        print(f"private memory, {mode}: {small:.0f} MB, and {tenfold:.0f} MB on files 10x as large")
    print(f"data[i]: {harness.call(lookups, plain):,.0f} rows/s")
    print("save: {:,.0f} rows/s; RecordWriter.write: {:,.0f} rows/s".format(*harness.call(writing)))


def global_on_large_files(pattern):
    """In small files, the rows of one block are often neighbours, and are read together."""
    start = time.perf_counter()
    rows = sum(len(batch["label"]) for batch in batches(pattern, "global"))
    return rows / (time.perf_counter() - start)


if __name__ == "__main__":
    harness.main(run)
