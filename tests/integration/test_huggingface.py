"""Hugging Face tables, built from local data with the Hub turned off."""

import os

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}

import datasets
import numpy as np
import pytest
from PIL import Image

import feedline.dataset as ds

ROWS = [{"id": i, "text": f"row {i}", "tokens": list(range(i % 4))} for i in range(12)]


@pytest.fixture
def table():
    return datasets.Dataset.from_list(ROWS)


def rows(data):
    found = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: cell.tolist() for name, cell in row.items()} for row in found]


@pytest.mark.parametrize("form", [None, "numpy", "torch"])
def test_a_table_is_an_indexed_source_of_dict_rows(table, form):
    data = ds.GeneratorDataset(table.with_format(form), as_dict=True, shuffle=False)
    assert len(data) == 12
    assert data[7][0].item() == 7
    assert rows(data) == ROWS


def test_lists_batch_as_ragged_also_when_empty(table):
    data = ds.GeneratorDataset(table, ["tokens"], as_dict=True, shuffle=False)
    ((tokens,),) = data.take(4).batch(4, ragged=["tokens"]).with_output("numpy")
    assert tokens.tolist() == [[], [0], [0, 1], [0, 1, 2]]
    assert tokens.dtype == np.int64


def test_a_table_on_disk_shuffles_resumes_and_runs_in_processes(table, tmp_path):
    table.save_to_disk(tmp_path)
    saved = datasets.load_from_disk(tmp_path)
    first = ds.GeneratorDataset(saved, as_dict=True).create_tuple_iterator()
    seen = [next(first)[0].item() for _ in range(5)]
    second = ds.GeneratorDataset(
        saved, as_dict=True, num_parallel_workers=2
    ).create_tuple_iterator()
    second.load_state_dict(first.state_dict())
    seen += [row[0].item() for row in second]
    assert seen != sorted(seen) == list(range(12))


def test_images_and_nested_features():
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    row = {"image": Image.fromarray(pixels), "box": {"size": [1.5, 2.0], "kind": "cat"}}
    data = ds.GeneratorDataset(datasets.Dataset.from_list([row, row]), as_dict=True)
    ((images, boxes),) = data.batch(2).with_output("numpy")
    assert np.array_equal(images, [pixels, pixels])
    assert boxes["size"].tolist() == [[1.5, 2.0]] * 2
    assert boxes["kind"].tolist() == ["cat"] * 2


def test_a_null_is_named():
    data = ds.GeneratorDataset(datasets.Dataset.from_dict({"x": [1, None]}), as_dict=True)
    with pytest.raises(ds.SchemaError, match="row 1, column 'x'"):
        rows(data)


def test_a_streaming_table_is_a_stream(table):
    assert rows(ds.GeneratorDataset(table.to_iterable_dataset(3), as_dict=True)) == ROWS


def test_a_dict_of_splits_is_refused(table):
    with pytest.raises(TypeError, match="source"):
        ds.GeneratorDataset(datasets.DatasetDict(train=table), as_dict=True)


@pytest.mark.parametrize("shuffles", [False, True])
def test_a_stream_resumes_by_its_own_state_unless_that_would_lose_rows(shuffles):
    def start():
        stream = datasets.Dataset.from_dict({"x": range(200)}).to_iterable_dataset(4)
        stream = stream.shuffle(seed=1, buffer_size=10) if shuffles else stream
        stream = stream.map(lambda row: made.append(row) or row)
        data = ds.GeneratorDataset(stream, ["x"], as_dict=True).prefetch(20)
        return data.batch(50).create_tuple_iterator(output_numpy=True)

    made = []
    first, second = start(), start()
    epoch = [next(first)[0].tolist() for _ in range(3)]
    second.load_state_dict(first.state_dict())
    epoch += [x.tolist() for (x,) in first]
    made.clear()
    assert [x.tolist() for (x,) in second] == epoch[3:]
    assert len(made) == 200 if shuffles else len(made) < 82
    assert [x.tolist() for (x,) in second] == epoch
