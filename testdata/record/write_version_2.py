"""Wrote version-2.record, which every later release must read. Never replace that file.

It has nullable columns of each kind, times, and objects with every extension that they can hold.
"""

import datetime
import decimal
import uuid
from pathlib import Path

import numpy as np

import feedline.dataset as ds

PATH = Path(__file__).with_name("version-2.record")
ROWS = 24

OBJECTS = [
    None,
    [{"role": "user", "content": "é\ud800"}, {"role": "tool", "content": None}],
    {"a": {"b": [1, 2.5, True, b"\0"]}, 7: []},
    [("key", 2**70), ("other", -(2**63) - 1)],
    [decimal.Decimal("-1.50"), uuid.UUID(int=5)],
    [datetime.date(9999, 12, 31), datetime.time(1, 2, 3, 4), datetime.timedelta(-1, 2, 3)],
    [datetime.datetime(2024, 2, 29, 12), datetime.datetime(1, 1, 1, tzinfo=datetime.UTC)],
    [np.datetime64(1, "ns"), np.timedelta64(-2, "s")],
    "text",
]


def schema():
    columns = ds.Schema()
    columns.add_column("age", "int16", [], nullable=True)
    columns.add_column("name", "string", [], nullable=True)
    columns.add_column("scores", "float32", [-1], nullable=True)
    columns.add_column("paragraph", "int8", [], ragged_rank=2, nullable=True)
    columns.add_column("bag", "float32", [9], sparse=True, nullable=True)
    columns.add_column("at", "datetime64[ms]", [], default="2000-01-01")
    columns.add_column("waits", "timedelta64[ns]", [2])
    columns.add_column("anything", "object")
    return columns


def row(number):
    cells = {
        "age": np.array(number, np.int16),
        "name": np.array(f"é{number}"),
        "scores": np.full(number % 3, 0.5, np.float32) if number % 4 else [0.5, None],
        "paragraph": ds.Ragged(np.array([1, 2, number % 100], np.int8), [0, 2, 2, 3]),
        "bag": ds.Sparse(np.array([0.5], np.float32), [number % 9], [9]),
    }
    return {
        **{name: None if (number + at) % 5 == 1 else cells[name] for at, name in enumerate(cells)},
        "at": np.array(number * 10**9, "datetime64[ms]"),
        "waits": np.array([number, "NaT"], "timedelta64[ns]"),
        "anything": OBJECTS[number % len(OBJECTS)],
    }


if __name__ == "__main__":
    with ds.RecordWriter(PATH, schema()) as writer:
        for number in range(ROWS):
            writer.write(row(number))
