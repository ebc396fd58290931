"""What scripts written for MindSpore rely on in the operations."""

import numpy as np
import pytest

import feedline.dataset as ds
from tests.conformance.scripts import abc, dicts, epochs, first, numbers, stream, values


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        ((lambda a: -a,), {"a": -1, "b": 4, "c": 7}),
        (([lambda b: b + 1, lambda b: b * 2], "b"), {"a": 1, "b": 10, "c": 7}),
        (([lambda b: (b, 1), np.subtract], "b"), {"a": 1, "b": 3, "c": 7}),
        (([lambda b: {int(b)}, len], "b"), {"a": 1, "b": 1, "c": 7}),
        ((lambda b: [b, b], "b"), {"a": 1, "b": [4, 4], "c": 7}),
        ((lambda c, a: (c, a), ["c", "a"], ["p", "q"]), {"q": 1, "b": 4, "p": 7}),
        ((lambda b: (b, 0), "b", ["p", "b"]), {"p": 4, "b": 0, "a": 1, "c": 7}),
        ((np.add, ["b", "c"], "sum"), {"sum": 11, "a": 1}),
        ((np.add, ["b", "c"], "sum", ["a", "sum"]), {"a": 1, "sum": 11}),
        ((np.negative, "b", None, 2, False), {"a": 1, "b": -4, "c": 7}),
    ],
)
def test_where_a_map_puts_its_outputs(arguments, row):
    assert first(abc().map(*arguments)) == list(row.items())


def test_map_takes_older_and_tuning_keywords():
    data = abc().map(np.negative, column_order=["c", "a"], max_rowsize=16, cache=None)
    assert first(data) == [("c", 7), ("a", -1)]


def test_workers_keep_the_order_of_rows():
    assert values(numbers(200).map(np.positive, num_parallel_workers=4)) == list(range(200))


def test_batch():
    assert values(numbers(5).batch(2)) == [[0, 1], [2, 3], [4]]
    assert values(numbers(5).batch(2, True)) == [[0, 1], [2, 3]]
    assert values(numbers(2).batch(True)) == [[0], [1]]
    assert values(stream(["a", "bcd"]).batch(2)) == [["a", "bcd"]]
    assert dicts(stream([({"k": 1},), ({"k": 2},)]).batch(2))[0]["x"]["k"].tolist() == [1, 2]


def test_batch_numbers_restart_in_each_pass_and_epochs_are_the_iterators():
    growing = numbers().batch(lambda info: info.get_batch_num() + 1).repeat(2)
    assert values(growing) == [[0], [1, 2], [3, 4, 5]] * 2
    by_epoch = numbers(2).batch(lambda info: info.get_epoch_num() + 1).repeat(2)
    assert epochs(by_epoch, 2) == [[[0], [1]] * 2, [[0, 1]] * 2]


@pytest.mark.parametrize("container", [tuple, list])
def test_per_batch_map_gets_lists_of_all_columns(container):
    def swap(a, b, c, info):
        assert type(a) is list
        return container([c, b, a])

    assert first(abc().batch(2, per_batch_map=swap)) == [
        ("a", [7, 8]),
        ("b", [4, 5]),
        ("c", [1, 2]),
    ]


def test_per_batch_map_places_columns_as_map_does_and_takes_older_positions():
    def twice(b, info):
        return b, b

    named = abc().batch(1, per_batch_map=twice, input_columns="b", output_columns=["p", "q"])
    assert first(named) == [("p", [4]), ("q", [4]), ("a", [1]), ("c", [7])]
    positional = abc().batch(1, False, None, twice, ["b"], ["p", "q"], ["c", "p"])
    assert first(positional) == [("c", [7]), ("p", [4])]


def test_shuffle_is_new_in_each_pass():
    twice = values(numbers(30).shuffle(30).repeat(2))
    assert sorted(twice[:30]) == sorted(twice[30:]) == list(range(30))
    assert twice[:30] != twice[30:]


def test_repeat_take_and_skip():
    assert values(numbers(2).repeat().take(5)) == values(numbers(2).repeat(-1).take(5))
    assert values(numbers(2).repeat().skip(1).take(4)) == [1, 0, 1, 0]
    assert values(numbers(2).take()) == values(numbers(2).take(9).skip(0)) == [0, 1]
    assert values(numbers(2).skip(9).repeat()) == values(stream([]).repeat()) == []


def test_zip_ends_with_the_shortest():
    for data in (ds.zip((numbers(3), numbers(2, "y"))), numbers(3).zip(numbers(2, "y"))):
        assert dicts(data) == [{"x": 0, "y": 0}, {"x": 1, "y": 1}]
    assert numbers().zip((numbers(name="y"), abc())).get_col_names() == list("xyabc")


def test_concat():
    assert values(numbers(1).concat([numbers(2), stream([]), numbers(1)])) == [0, 0, 1, 0]
    assert values(stream([([1],)]) + stream([([2, 3],)])) == [[1], [2, 3]]


def test_filter_gets_all_columns_by_default():
    assert values(abc().filter(lambda a, b, c: c > 7)) == [2, 3]
    assert values(abc().filter(lambda b: b - 5, "b")) == [1, 3]
    assert values(abc().filter(lambda b: True if b == 5 else None, ["b"], 2)) == [2]


def test_flat_map_gets_the_cells():
    data = abc().flat_map(lambda a, b, c: numbers(int(a), "y"))
    assert (data.get_col_names(), values(data)) == (["y"], [0, 0, 1, 0, 1, 2])


def test_project_reorders_and_rename_does_not():
    assert first(abc().project(["c", "a"])) == [("c", 7), ("a", 1)]
    assert first(abc().rename(["a", "b"], ["b", "a"])) == [("b", 1), ("a", 4), ("c", 7)]


@pytest.mark.parametrize(
    ("rows", "sizes", "expected"),
    [
        (6, [1, 2, 3], [1, 2, 3]),
        (7, [0.5, 0.5], [3, 4]),
        (5, [0.5, 0.5], [3, 2]),
        (10, [0.15, 0.15, 0.7], [1, 2, 7]),
    ],
)
def test_split_sizes(rows, sizes, expected):
    parts = [values(part) for part in numbers(rows).split(sizes, randomize=False)]
    assert list(map(len, parts)) == expected
    assert [value for part in parts for value in part] == list(range(rows))


def test_split_parts_stay_apart_unseeded_and_shuffled():
    train, test = (epochs(part, 2) for part in numbers(40, shuffle=None).split([0.75, 0.25]))
    assert set(test[0]) == set(test[1]) == set(range(40)) - set(train[0]) - set(train[1])


def test_apply():
    assert values(numbers().apply(lambda data: data.take(1))) == [0]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda data: data.shuffle(1), ValueError, "buffer_size"),
        (lambda data: data.repeat(0), ValueError, "count"),
        (lambda data: data.take(0), ValueError, "count"),
        (lambda data: data.skip(-1), ValueError, "count"),
        (lambda data: data.batch(0), ValueError, "batch_size"),
        (lambda data: data.batch(2, 1), TypeError, "drop_remainder"),
        (lambda data: data.batch(2, input_columns="x"), ValueError, "input_columns"),
        (lambda data: data.map(abs, 1), TypeError, "input_columns"),
        (lambda data: data.filter(None), TypeError, "predicate"),
        (lambda data: data.rename(["x"], ["a", "b"]), ValueError, "output_columns"),
        (lambda data: data + 3, TypeError, "datasets"),
        (lambda data: data.apply(len), TypeError, "apply_func"),
        (lambda data: data.split([0.5, 0.4]), ValueError, "sizes"),
        (lambda data: data.split([3, 2]), RuntimeError, "add up to 5"),
        (lambda data: data.split([0.99, 0.01]), RuntimeError, "empty"),
        (lambda _: numbers(num_shards=2, shard_id=0).split([1, 2]), RuntimeError, "sharded"),
    ],
)
def test_what_raises_at_the_call(call, error, words):
    with pytest.raises(error, match=words):
        call(numbers())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (abc().map(abs, "z"), r"'z'.*\['a', 'b', 'c'\]"),
        (abc().project("z"), "'z'"),
        (abc().rename("z", "y"), "'z'"),
        (abc().filter(bool, "z"), "'z'"),
        (abc().map(abs, "a", "b"), "'b'"),
        (abc().rename("a", "b"), "'b'"),
        (abc().zip(abc()), "'a'"),
        (abc().map(lambda a: (a, a)), "found 2"),
        (abc() + abc().project(["b", "a", "c"]), "columns"),
        (numbers() + stream([0.5]), "float64"),
        (numbers() + stream([([1],)]), "rank 1"),
        (stream([1, 0.5]).batch(2), "float64"),
        (stream([([1],), ([1, 2],)]).batch(2), r"\[2\]"),
    ],
)
def test_what_raises_only_on_iteration(data, words):
    with pytest.raises(RuntimeError, match=words):
        dicts(data)


def test_rows_are_counted_whatever_the_columns():
    assert abc().project("z").get_dataset_size() == abc().zip(abc()).get_dataset_size() == 3
