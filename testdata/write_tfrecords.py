"""Writes digits/ and tfrecord/ with TensorFlow's own writer. Needs tensorflow and scikit-learn."""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
TRAIN_ROWS = 1440


def fill(feature, kind, values):
    getattr(feature, kind).SetInParent()
    getattr(feature, kind).value.extend(values)


def example(**features):
    message = tf.train.Example()
    for name, (kind, values) in features.items():
        fill(message.features.feature[name], kind, values)
    return message


def write(name, messages, compression=""):
    with tf.io.TFRecordWriter(str(HERE / name), compression) as writer:
        for message in messages:
            writer.write(message.SerializeToString(deterministic=True))


def write_digits():
    digits = load_digits()
    rows = [
        example(image=("bytes_list", [image.tobytes()]), label=("int64_list", [label]))
        for image, label in zip(digits.images.astype(np.uint8), digits.target, strict=True)
    ]
    order = np.random.RandomState(0).permutation(len(rows))
    for split, numbers, files in [
        ("train", order[:TRAIN_ROWS], 4),
        ("test", order[TRAIN_ROWS:], 1),
    ]:
        for shard, part in enumerate(np.array_split(numbers, files)):
            write(f"digits/{split}-{shard}.tfrecord", (rows[number] for number in part))
    columns = [
        {"name": "image", "type": "uint8", "rank": 2, "shape": [8, 8]},
        {"name": "label", "type": "int64", "rank": 0, "shape": []},
    ]
    (HERE / "digits/schema.json").write_text(json.dumps({"columns": columns}, indent=2) + "\n")


def every_kind(i):
    optional = {"bonus": ("float_list", [i * 10])} if i % 2 == 0 else {}
    return example(
        id=("int64_list", [i]),
        extremes=("int64_list", [-(2**63) + i, 2**63 - 1 - i]),
        grid=("int64_list", range(i, i + 6)),
        score=("float_list", [i / 4]),
        tokens=("int64_list", [1000 * i + k for k in range(i % 4)]),
        blob=("bytes_list", [bytes([255, i]) + bytes(i % 3)]),
        title=("bytes_list", [f"café 第{i}".encode()]),
        words=("bytes_list", [b"w" * k for k in range(i % 3 + 1)]),
        **optional,
    )


def sequence(i):
    message = tf.train.SequenceExample()
    fill(message.context.feature["id"], "int64_list", [i])
    lists = message.feature_lists.feature_list
    for name in ("frames", "phrases", "speakers"):
        lists[name].SetInParent()
    for step in range(i):
        fill(lists["frames"].feature.add(), "float_list", [i, step])
        fill(lists["phrases"].feature.add(), "int64_list", range(step))
        fill(lists["speakers"].feature.add(), "bytes_list", [f"s{step}".encode()])
    return message


if __name__ == "__main__":
    write_digits()
    for suffix, compression in [("", ""), (".gz", "GZIP"), (".zlib", "ZLIB")]:
        write(f"tfrecord/kinds.tfrecord{suffix}", map(every_kind, range(12)), compression)
    write("tfrecord/sequences.tfrecord", map(sequence, range(5)))
