"""The names that public MindSpore projects use, beyond those of the core vocabulary."""

import importlib

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine import iterators
from tests.rows import both_paths, indexed, values


@pytest.mark.parametrize("path", ["engine", "engine.datasets", "engine.datasets_user_defined"])
def test_engine_modules_hold_the_same_names(path):
    module = importlib.import_module(f"feedline.dataset.{path}")
    assert module.GeneratorDataset is ds.GeneratorDataset and module.config is ds.config


def test_engine_is_an_attribute_too():
    assert ds.engine.datasets.Dataset is ds.Dataset and ds.engine.iterators is iterators
    with pytest.raises(AttributeError, match="CelebADataset"):
        _ = ds.engine.CelebADataset


@pytest.mark.parametrize("name", ["enable_shared_mem", "numa_enable"])
def test_switches_are_checked_and_remembered(name):
    get, set_ = (getattr(ds.config, f"{verb}_{name}") for verb in ("get", "set"))
    for value in (not get(), get()):
        set_(value)
        assert get() is value
    with pytest.raises(TypeError, match="bool"):
        set_(1)


def test_padding_makes_shards_equal():
    data = indexed(5) + ds.PaddedDataset([{"x": np.array(-1)}])
    assert [values(data.shard(2, shard)) for shard in range(2)] == [[0, 2, 4], [1, 3, -1]]
    with pytest.raises(TypeError, match="padded_samples"):
        ds.PaddedDataset([(1,)])


def test_a_dataset_cache_runs_a_map_once_unless_rows_would_change():
    calls = []

    def counted(x):
        calls.append(x)
        return x

    def mapped(shuffle, size):
        source = ds.NumpySlicesDataset({"x": range(20)}, shuffle=shuffle)
        return source.map(counted, cache=ds.DatasetCache(1, size))

    with pytest.warns(UserWarning, match="would freeze the order") as caught:
        shuffled = mapped(True, 0)
    assert caught[0].filename == __file__ and values(shuffled) != values(shuffled)
    with pytest.warns(UserWarning, match="size=0"):
        mapped(False, 100)
    calls.clear()
    data = mapped(False, 0).shuffle()
    assert values(data) != values(data) and len(calls) == 20


def test_sources_take_a_cache_and_a_compression_type():
    path = "testdata/tfrecord/kinds.tfrecord"
    packed = ds.TFRecordDataset(f"{path}.gz", cache=ds.DatasetCache(1), compression_type="GZIP")
    assert packed.get_dataset_size() == len(ds.TFRecordDataset(path))
    with pytest.raises(ValueError, match="compression_type"):
        ds.TFRecordDataset(path, compression_type="LZ4")
    with pytest.raises(ValueError, match="no DatasetCache"):
        ds.TFRecordDataset(path, cache=True)


@both_paths
@pytest.mark.parametrize("step", [0, 3, 10, 24])
def test_an_initial_step_resumes_loops_and_iterators(numbers, step):
    ds.config.set_seed(1)
    data = numbers(10).shuffle(8)
    unbroken = [row for _ in range(4) for row in values(data)]
    data.set_init_step(step)
    data = data.with_output("numpy")
    iterator, epochs = data.create_tuple_iterator(), range(step // 10, 4)
    assert [row for _ in epochs for row in values(iterator)] == unbroken[step:]
    assert [row for _ in epochs for row in values(data)] == unbroken[step:]


def test_an_initial_step_in_an_endless_dataset():
    data = indexed(3).repeat()
    data.set_init_step(7)
    assert next(iter(data))[0] == 1


def test_an_initial_step_within_a_shuffled_epoch_needs_a_seed():
    data = indexed(10).shuffle()
    data.set_init_step(3)
    with pytest.warns(UserWarning, match="config.set_seed"):
        iter(data)
