import itertools

import numpy as np
import pytest

import feedline.dataset as ds
from tests.dataset.batching.checks import (
    check,
    failing_at,
    numbered,
    read,
    sequences,
    source,
    table,
    trace,
)
from tests.rows import until_error, values


def tokens(*lengths):
    return source(table(x=sequences(lengths)))


def test_first_fit_keeps_rows_whole():
    data = tokens(3, 3, 1, 2).pack(5)
    assert data.get_col_names() == ["x", "segment_ids", "positions"]
    assert values(data()) == [
        ([1, 2, 3, 7, 0], [1, 1, 1, 2, 0], [0, 1, 2, 0, 0]),
        ([4, 5, 6, 8, 9], [1, 1, 1, 2, 2], [0, 1, 2, 0, 1]),
    ]


def test_concat_splits_rows_where_a_pack_is_full():
    assert values(tokens(2, 0, 5).pack(3, "concat")()) == [
        ([1, 2, 3], [1, 1, 2], [0, 1, 0]),
        ([4, 5, 6], [1, 1, 1], [0, 1, 2]),
        ([7, 0, 0], [1, 0, 0], [0, 0, 0]),
    ]


@pytest.mark.parametrize("options", [{}, {"method": "concat", "overlong": "error"}])
def test_an_overlong_row_is_an_error_after_the_rows_before_it(options):
    delivered, error = until_error(tokens(2, 4, 1).pack(3, **options).project("x")())
    assert (delivered, error.record, error.column) == ([[1, 2, 0]], 1, "x")
    assert "it has 4 items, but a pack holds 3" in str(error)


def test_each_column_may_have_its_own_pad_value():
    data = source(table(x=[[1]], label=[[2]])).pack(2, pad_value={"label": -100})
    assert values(data.project(["x", "label"])()) == [([1, 0], [2, -100])]


@pytest.mark.parametrize("kind", ["arrays", "stream"])
def test_scalars_are_carried_with_one_value_for_each_segment(kind):
    rows = table(name=["a", "empty", "long", "d"], x=sequences([2, 0, 5, 1]), n=[0, 1, 2, 3])
    data = source(rows, kind).pack(3, "concat", per_segment=["n", "name"])
    assert data.get_col_names() == ["name", "x", "n", "segment_ids", "positions"]
    names, numbers = [["a", "long"], ["long"], ["long", "d"]], [[0, 2], [2], [2, 3]]
    check(data.project(["name", "n"]), table(name=map(np.array, names), n=map(np.array, numbers)))


@pytest.mark.filterwarnings("ignore:skip_errors")
def test_carried_values_follow_their_rows_into_the_first_pack_with_room():
    data = source(numbered([3, 3, 1, 4, 2]))
    packs = failing_at(data, 3).pack({"x": 5}, per_segment="n").skip_errors()
    assert values(packs.project("n")()) == [[0, 2], [1], [4]]


def test_carried_columns_are_ragged_in_a_batch_until_they_are_rewritten():
    packs = source(numbered([1, 1, 2])).pack(2, per_segment="n")
    assert read(packs.rename("n", "m").batch(2))[0]["m"].tolist() == [[0, 1], [2]]
    assert read(packs.map(len, "n").batch(2))[0]["n"].tolist() == [2, 1]
    assert read(packs.project("n").unbatch().batch(3))[0]["n"].tolist() == [0, 1, 2]


def test_empty_lists_change_no_type():
    (row,) = read(source(table(x=[[], [1], [], [2]])).pack(3))
    assert (row["x"].dtype, row["segment_ids"].tolist()) == (np.int64, [1, 2, 0])


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ({"x": [[1]], "y": [[1, 2]]}, {}, "column 'y': it has 2 items, but 'x' has 1"),
        ({"x": [[1]], "y": [7]}, {}, "column 'y': expected a sequence, found int64"),
        ({"x": [[1], [2.0]]}, {}, "row 1, column 'x': .*equal types"),
        ({"x": [np.uint8([1])]}, {"pad_value": -1}, "pad value -1 does not fit uint8"),
        ({"x": [[1]], "y": [[1]]}, {"length": {"x": 4}}, "column 'y': .*has no length"),
        ({"positions": [[1]]}, {}, "two columns"),
        ({"x": [[1]], "y": [[7]]}, {"per_segment": "y"}, "column 'y': expected a scalar"),
        ({"x": [[1]]}, {"per_segment": "z"}, "column 'z': there is no such column"),
        ({"y": [7]}, {"per_segment": "y"}, "leaves no column to pack"),
    ],
)
def test_rows_that_cannot_be_packed_are_named(columns, options, words):
    with pytest.raises(ds.SchemaError, match=words):
        read(source(table(**columns)).pack(**{"length": 4} | options))


@pytest.mark.parametrize("method", ["first_fit", "concat"])
def test_an_endless_stream_is_packed_with_a_small_state(method):
    endless = ds.GeneratorDataset(lambda: (np.ones(n % 7) for n in itertools.count()), "x")
    _, state = trace(endless.pack(8, method).take(1000))[-1]
    assert len(str(state["cursor"])) < 100


def test_packs_are_rows_to_be_batched_before_distribute():
    with pytest.raises(ValueError, match="call batch"):
        tokens(1).batch(2).pack(2).distribute(2, 0)
