import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import config
from tests.rows import both_paths, indexed, until_error, values


def abc():
    return ds.NumpySlicesDataset({"a": [1], "b": [2], "c": [3]})


def only_row(data):
    return [(name, cell.tolist()) for name, cell in next(data.create_dict_iterator()).items()]


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        ((np.negative,), {"a": -1, "b": 2, "c": 3}),
        ((np.negative, "b", "z"), {"a": 1, "z": -2, "c": 3}),
        ((lambda c, a: (c, a), ["c", "a"], ["y", "z"]), {"z": 1, "b": 2, "y": 3}),
        ((np.add, ["b", "c"], "z"), {"z": 5, "a": 1}),
        ((lambda b: (b, [b, b]), "b", ["y", "z"]), {"y": 2, "z": [2, 2], "a": 1, "c": 3}),
        (([lambda b: (b, 10), np.add], "b"), {"a": 1, "b": 12, "c": 3}),
        ((np.negative, "b", "z", ["z", "a"]), {"z": -2, "a": 1}),
        ((np.negative, "b", None, None, 2), {"a": 1, "b": -2, "c": 3}),
    ],
)
def test_where_a_maps_outputs_go(arguments, row):
    assert only_row(abc().map(*arguments)) == list(row.items())


def test_the_oldest_spelling_of_column_order_mixes_with_keywords():
    assert only_row(abc().map(abs, "a", "a", ["c"], num_parallel_workers=2)) == [("c", 3)]
    assert only_row(abc().map(abs, column_order=["c"])) == [("c", 3)]


def test_neighbouring_functions_hand_each_other_any_object():
    chain = [lambda x: {int(x)}, len, ds.transforms.TypeCast("float32"), lambda x: x.dtype.name]
    assert values(indexed(1).map(chain)) == ["float32"]


def test_as_dict():
    def total(row):
        return {"sum": sum(row.values()), "a": row["a"]}

    assert only_row(abc().map(lambda row: row | {"b": 0}, as_dict=True))[1] == ("b", 0)
    summed = abc().map([dict, total], output_columns=["a", "sum"], as_dict=True)
    assert only_row(summed) == [("a", 1), ("sum", 6)]
    error = until_error(abc().map(lambda row: row | {"new": 0}, as_dict=True))[1]
    assert error.column == "new" and "output_columns" in str(error)


@both_paths
def test_appending_a_stage_changes_no_earlier_draw(numbers):
    ds.config.set_seed(0)
    data = numbers(20).shuffle(20).map(lambda x: x + ds.rng().random())
    assert values(data.map(lambda x: x + 0 * ds.rng().random()).repeat(2))[:20] == values(data)


def test_shards_draw_apart():
    noise = [indexed(8).shard(2, n).map(lambda x: ds.rng().random()) for n in range(2)]
    assert len({*values(noise[0]), *values(noise[1])}) == 8


def test_interleave_has_the_order_that_tf_data_documents():
    def six_times(x):
        return ds.NumpySlicesDataset([x + 1]).repeat(6)

    rows = values(indexed(5).interleave(six_times, cycle_length=2, block_length=4))
    assert "".join(map(str, rows)) == "111122221122333344443344555555"


def test_flat_map_names_a_wrong_result_or_wrong_columns():
    assert "must return a Dataset, not a list" in str(
        until_error(indexed(1).flat_map(lambda x: []))[1]
    )
    rows, error = until_error(indexed(2).flat_map(lambda x: indexed(1, "xy"[x])), ds.SchemaError)
    assert rows == [0] and "expected the columns ['x'], found ['y']" in str(error)


def test_finished_inner_datasets_are_freed():
    class Indices(list):
        pass

    made = []

    def inner(_):
        made.append(weakref.ref(indices := Indices([1, 0])))
        return ds.NumpySlicesDataset([1, 2], sampler=indices)

    rows = iter(indexed(20).flat_map(inner))
    for _ in range(38):
        next(rows)
    gc.collect()
    assert sum(reference() is not None for reference in made) < 10


def test_inner_concats_are_judged_apart():
    def inner(x):
        part = ds.NumpySlicesDataset({"x": [1] if x else [0.5]})
        return part + part.skip(int(not x))

    assert values(indexed(2).flat_map(inner)) == [0.5, 1, 1]


def test_a_peek_does_not_use_up_an_inner_generator():
    inner = ds.GeneratorDataset(iter(range(3)), "x")
    data = indexed(1).flat_map(lambda _: inner)
    assert data.output_shapes() == [[]]
    assert values(data) == [0, 1, 2]


def test_an_empty_flat_map_passes_later_stages():
    data = indexed(2).skip(2).flat_map(lambda _: indexed(2))
    assert values(data.map(np.negative, "x").project("x").batch(2)) == []


def test_unseeded_shards_inside_a_flat_map_are_warned_about():
    data = indexed(1).flat_map(lambda _: indexed(8).shuffle().shard(2, 0))
    with config._changed(seed=None), pytest.warns(UserWarning, match="ranks may share rows"):
        values(data)


def test_a_wide_interleave_stays_near_the_memory_budget():
    wide = ds.NumpySlicesDataset({"x": np.ones((2000, 1000), np.uint8)})
    with config._changed(memory_budget=2**23):
        rows = iter(indexed(100).interleave(lambda _: wide, 100).take(20_000).batch(100))
    tracemalloc.start()
    try:
        assert sum(1 for _ in rows) == 200
        assert tracemalloc.get_traced_memory()[1] < 3 * 2**23
    finally:
        tracemalloc.stop()


@both_paths
def test_a_pipeline_may_be_500_steps_deep(numbers):
    data = numbers(3)
    for _ in range(250):
        data = data.map(lambda x: x + 1).filter(lambda x: True)
    assert values(data) == [250, 251, 252]
    with pytest.raises(ValueError, match="500 steps deep"):
        data.take(1)
