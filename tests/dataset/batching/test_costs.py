"""What batching must not spend: Python for each row, or copies of rows that only wait."""

import cProfile
import pstats

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import config
from feedline.engine.blocks.block import Block
from tests.dataset.batching.checks import numbered, read, source


@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.batch(2000),
        lambda data: data.padded_batch(2000, pad_info={}),
        lambda data: data.bucket_batch_by_length(["x"], [3, 5], [2000] * 3),
        lambda data: data.batch_by_weight(8000, pad_info={}),
        lambda data: data.pack(8).batch(2000),
        lambda data: data.pack(8, "concat").batch(2000),
        lambda data: data.batch(4).unbatch().batch(2000),
    ],
)
@pytest.mark.parametrize("depth", [1, 2])
def test_no_python_runs_for_each_row(build, depth):
    rows, column = 40_000, None
    for count in [4 * rows] * (depth - 1) + [rows]:
        offsets = np.append(0, np.cumsum(np.resize([1, 7, 0, 8, 4], count)))
        column = ds.Ragged(np.ones(offsets[-1]) if column is None else column, offsets)
    data = build(ds.NumpySlicesDataset({"x": column}))
    with config._changed(executor="inline", block_rows=10_000), cProfile.Profile() as profile:
        assert read(data)
    assert pstats.Stats(profile).total_calls < rows / 2


def test_rows_are_not_copied_while_their_bucket_fills(monkeypatch):
    copied, take = [], Block.take

    def counting(block, rows):
        copied.append(len(rows))
        return take(block, rows)

    monkeypatch.setattr(Block, "take", counting)
    data = source(numbered([1, 5] * 100)).bucket_batch_by_length(["x"], [3], [1, 1000])
    with config._changed(block_rows=2):
        assert len(read(data)) == 101
    assert sum(copied) <= 2 * 200
