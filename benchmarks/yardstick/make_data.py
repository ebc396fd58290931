"""Write the yardstick's TFRecord files with TensorFlow's own writer (run in its environment)."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from photographs import photographs
from workloads import DATA, DENSE, SPARSE, WORKLOADS

SHARDS = 8
rng = np.random.default_rng(0)


def example(columns: dict[str, list]) -> bytes:
    message = tf.train.Example()
    for name, values in columns.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(message.features.feature[name], kind).value.extend(values)
    return message.SerializeToString()


def clicks() -> Iterator[dict]:
    for i in range(WORKLOADS["clicks"].rows):
        dense = {name: [v] for name, v in zip(DENSE, rng.random(13).tolist(), strict=False)}
        ids = (10 ** rng.uniform(0, 7, 26)).astype(np.int64).tolist()
        yield dict(label=[i], **dense, **{name: [v] for name, v in zip(SPARSE, ids, strict=False)})


def tokens() -> Iterator[dict]:
    for i in range(WORKLOADS["tokens"].rows):
        n = int(rng.integers(32, 129))
        padding = [0] * (128 - n)
        yield {
            "label": [i],
            "input_ids": (30_000 ** rng.random(n)).astype(np.int64).tolist() + padding,
            "input_mask": [1] * n + padding,
            "segment_ids": [0] * (n // 2) + [1] * (n - n // 2) + padding,
        }


def jpeg() -> Iterator[dict]:
    for i, encoded in enumerate(photographs(WORKLOADS["jpeg"].rows, rng)):
        yield {"label": [i], "image": [encoded]}


for make in (clicks, tokens, jpeg):
    folder = DATA / make.__name__
    folder.mkdir(parents=True, exist_ok=True)
    rows, sums = make(), []
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"{shard}.tfrecord")) as writer:
            for row in itertools.islice(rows, WORKLOADS[make.__name__].rows // SHARDS):
                writer.write(example(row))
                sums.append(sum(sum(values) for name, values in row.items() if name != "image"))
    np.save(folder / "sums.npy", sums)
