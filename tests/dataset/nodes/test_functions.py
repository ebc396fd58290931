import numpy as np
import pytest

import feedline.dataset as ds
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
