import copy
import itertools
import pickle

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, plain, streamed, values


def forbidden(*cells):
    pytest.fail("user code was run")


def test_len_never_runs_user_code():
    assert len(indexed(10).map(forbidden).shuffle().batch(3).repeat(2)) == 8
    assert len(ds.GeneratorDataset({1, 2, 3}, "x").map(forbidden).batch(2)) == 2
    for data in (ds.GeneratorDataset(forbidden, "x"), indexed(3).filter(forbidden)):
        assert data
        with pytest.raises(TypeError, match="get_dataset_size"):
            len(data)


def test_get_dataset_size_counts_once_and_runs_no_map_that_it_need_not():
    passes = []
    data = ds.GeneratorDataset(lambda: passes.append(1) or range(7), "x").map(forbidden).batch(2)
    assert data.get_dataset_size() == data.get_dataset_size() == 4
    assert len(passes) == 1


@both_paths
def test_endless_datasets_have_no_size(numbers):
    data = numbers(3).repeat().shard(2, 0).batch(2).skip(1)
    with pytest.raises(TypeError, match="endless"):
        len(data)
    with pytest.raises(RuntimeError, match="endless"):
        data.get_dataset_size()
    assert data.take(5).get_dataset_size() == 5
    assert values(numbers(3).skip(3).repeat()) == []


def test_a_generator_that_never_ends_is_counted_only_as_far_as_needed():
    counter = ds.GeneratorDataset(itertools.count, "n")
    assert counter.take(5).get_dataset_size() == counter.zip(indexed(5)).get_dataset_size() == 5


def test_single_rows():
    data = indexed(10).map(lambda x: x * 2).batch(4)
    assert (plain(data[1]), plain(data[np.int8(-1)])) == ([8, 10, 12, 14], [16, 18])
    shuffled = indexed(20).shuffle()
    assert sorted(plain(shuffled[index]) for index in range(20)) == list(range(20))
    for index in (3, -4, 10**30):
        with pytest.raises(IndexError, match="3 rows"):
            data[index]
    with pytest.raises(TypeError, match="stream"):
        streamed(3)[0]
    with pytest.raises(TypeError, match="not a slice"):
        data[:2]


def test_getters():
    data = ds.NumpySlicesDataset({"x": np.zeros((9, 2), np.float32), "t": ["ab"] * 9})
    batched = data.batch(2).repeat(3).batch(4).map(np.negative)
    assert batched.map(forbidden, "t", ["u", "w"]).get_col_names() == ["u", "w", "x"]
    assert batched.output_shapes() == [[4, 2, 2], [4, 2]]
    assert batched.output_types() == [np.float32, np.dtype("U2")]
    assert (batched.get_batch_size(), batched.get_repeat_count()) == (4, 3)
    assert (data.get_batch_size(), data.get_repeat_count(), data.num_classes()) == (1, 1, None)
    assert (data.batch(forbidden).get_batch_size(), data.repeat().get_repeat_count()) == (-1, -1)
    growing = streamed(4).map(lambda n: np.zeros((n, 2)))
    assert growing.output_shapes(estimate=True) == [[None, 2]]


def test_schema_is_declared_where_it_can_be_and_inferred_elsewhere():
    data = ds.NumpySlicesDataset({"x": np.zeros((9, 2), np.int8), "n": range(9)}, shuffle=False)
    data = data.map(lambda n: ["word"] * (n + 1), "n")
    assert [str(spec) for spec in data.schema] == ["int8 of shape [2]", "string of shape [-1]"]
    assert len(values(data.validate(data.schema))) == 9
    assert data.project("x").batch(4).schema["x"].shape == (-1, 2)


def test_repr_reads_nothing_and_stays_short():
    data = ds.GeneratorDataset(forbidden, "x").map(abs).batch(2)
    assert repr(data) == "<Dataset GeneratorDataset(forbidden).map(abs).batch(2) with x>"
    for _ in range(40):
        data = data.zip(data)
    assert len(repr(data)) < 500


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda data: pickle.loads(pickle.dumps(data))])
def test_a_copy_keeps_shared_subtrees_shared(clone):
    shuffled = streamed(20).shuffle(20)
    data = shuffled.zip(shuffled.map(lambda x: -x, "x", "y"))
    values(data)
    assert all(x == -y for x, y in values(clone(data)))


def test_thousands_of_parts_can_be_added_one_by_one():
    data = indexed(1)
    for _ in range(1500):
        data += indexed(1)
    assert len(values(data.shuffle().batch(100))) == 16
