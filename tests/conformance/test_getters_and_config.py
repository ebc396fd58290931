"""What scripts written for MindSpore rely on in the getters and in `config`."""

import json
import random

import numpy as np
import pytest

import feedline.dataset as ds
from tests.conformance.scripts import abc, epochs, numbers, stream, values


def test_the_size_is_counted_once():
    passes = []
    data = ds.GeneratorDataset(lambda: passes.append(1) or range(5), "x").batch(2)
    assert [data.get_dataset_size(), data.get_dataset_size(), len(passes)] == [3, 3, 1]


def test_an_endless_dataset_has_no_size():
    with pytest.raises(TypeError, match="endless"):
        len(numbers().repeat())
    with pytest.raises(RuntimeError, match="endless"):
        numbers().repeat().get_dataset_size()


def test_shapes_and_types_are_the_first_rows():
    data = stream([(np.int8([1, 2]), 0.5), (np.int8([1]), 0.5)], ["x", "y"])
    assert (data.output_shapes(), data.output_types()) == ([[2], []], [np.int8, np.float64])
    assert stream([]).output_shapes() == stream([]).output_types() == []


def test_column_names_run_no_map():
    assert abc().map(lambda a: 1 / 0, "b", ["p", "q"]).get_col_names() == ["p", "q", "a", "c"]


def test_the_outermost_batch_size_and_repeat_count():
    def both(data):
        return data.get_batch_size(), data.get_repeat_count()

    assert both(numbers()) == (1, 1)
    assert both(numbers().batch(2).repeat(4).batch(3).repeat(5).take(1)) == (3, 5)
    assert both(numbers().batch(lambda info: 1).repeat()) == (-1, -1)


def test_an_unlabelled_source_has_no_classes():
    assert (numbers().num_classes(), numbers().get_class_indexing()) == (None, {})


def test_defaults():
    config = ds.config
    assert (config.get_seed(), config.get_prefetch_size()) == (5489, 16)
    assert config.get_monitor_sampling_interval() == 1000
    assert 1 <= config.get_num_parallel_workers() <= 8


@pytest.mark.parametrize(
    "name", ["seed", "prefetch_size", "num_parallel_workers", "monitor_sampling_interval"]
)
def test_each_setting_is_read_back_and_checked(name):
    setter, getter = (getattr(ds.config, f"{verb}_{name}") for verb in ("set", "get"))
    setter(77)
    for bad, error in [(-1, ValueError), (2**32, ValueError), (True, TypeError)]:
        with pytest.raises(error):
            setter(bad)
    assert getter() == 77


def test_load_reads_its_keys_and_ignores_others(tmp_path):
    settings = {"seed": 1, "opConnectorSize": 2, "numParallelWorkers": 3, "rowsPerBuffer": 9}
    (tmp_path / "c.json").write_text(json.dumps({**settings, "monitorSamplingInterval": 4}))
    config = ds.config
    config.load(str(tmp_path / "c.json"))
    assert (config.get_seed(), config.get_prefetch_size()) == (1, 2)
    assert (config.get_num_parallel_workers(), config.get_monitor_sampling_interval()) == (3, 4)


def test_set_seed_also_seeds_python_and_numpy():
    def draws():
        ds.config.set_seed(3)
        return random.random(), np.random.rand()

    assert draws() == draws()


def test_only_seeded_iterators_replay_their_orders():
    data = numbers(40, shuffle=None)
    assert values(data) != values(data)
    ds.config.set_seed(0)
    one, two = epochs(data, 2)
    assert epochs(data, 2) == [one, two] != [two, one]
