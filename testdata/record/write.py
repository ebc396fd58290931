"""Wrote version-1.record, which every release must read. Never replace that file.

It has every kind of stream, plain and compressed segments, and two chunks with different layouts.
"""

from pathlib import Path

import numpy as np

import feedline.dataset as ds

PATH = Path(__file__).with_name("version-1.record")
ROWS = 1030


def schema():
    columns = ds.Schema()
    columns.add_column("id", "int16", [])
    columns.add_column("flag", "bool", [], default=False)
    columns.add_column("image", "uint8", [10, -1])
    columns.add_column("noise", "uint64", [-1])
    columns.add_column("anything", "float16")
    columns.add_column("name", "string", [], default="none")
    columns.add_column("blobs", "bytes", [], ragged_rank=1)
    columns.add_column("paragraph", "int8", [], ragged_rank=2)
    columns.add_column("bag", "float32", [2**40], sparse=True)
    columns.add_column("bags", "int32", [5], ragged_rank=1, sparse=True)
    return columns


def row(number):
    is_late = number >= 1024
    noise = [pow(7, 100 * number + at + 50, 2**64 - 59) for at in range(9 * is_late)]
    return {
        "id": np.array(number - 5, np.int16),
        "flag": np.array(number % 3 == 0),
        "image": np.full((10, 20 + (number - 1024) * is_late), number % 256, np.uint8),
        "noise": np.array(noise, np.uint64),
        "anything": np.full((2,) * (number % 3), number / 4, np.float16),
        "name": np.array(f"é{number}\U0001f600"),
        "blobs": np.array([b"\0" * size for size in range(number % 3)], object),
        "paragraph": ds.Ragged(np.array([1, 2, number % 100], np.int8), [0, 2, 2, 3]),
        "bag": ds.Sparse(np.array([0.5], np.float32), [2**40 - 1 - number], [2**40]),
        "bags": ds.Sparse.from_dense(np.eye(5, dtype=np.int32)[: number % 3] * -7),
    }


if __name__ == "__main__":
    with ds.RecordWriter(PATH, schema(), compression="zlib") as writer:
        for number in range(ROWS):
            writer.write(row(number))
