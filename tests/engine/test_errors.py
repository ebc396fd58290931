"""A failed row keeps its slot, and raises when it would have been delivered."""

import traceback

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, streamed, until_error, values

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped failed row")


def failing_at(*rows, error=KeyError):
    def check(x):
        if x in rows:
            raise error("no luck")
        return x

    return check


def schema_of(**types):
    schema = ds.Schema()
    for name, kind in types.items():
        schema.add_column(name, kind, [])
    return schema


@both_paths
@pytest.mark.parametrize("error", [KeyError, StopIteration])
@pytest.mark.parametrize("workers", [1, 3])
def test_the_rows_before_a_failure_come_first(numbers, error, workers):
    data = numbers(100).map(failing_at(37, 60, error=error), num_parallel_workers=workers)
    iterator = data.create_tuple_iterator()
    rows, failure = until_error(iterator)
    assert rows == list(range(37))
    assert (failure.stage, failure.record, failure.column) == ("map(check)", 37, "x")
    assert isinstance(failure.__cause__, error)
    assert 'raise error("no luck")' in "".join(traceback.format_exception(failure))
    assert until_error(iterator) == ([], failure)
    assert until_error(data.batch(8))[0] == np.arange(32).reshape(4, 8).tolist()


@both_paths
def test_rows_that_are_not_delivered_cannot_fail(numbers):
    data = numbers(10).map(failing_at(3))
    assert values(data.take(3)) == [0, 1, 2]
    assert values(data.skip(4)) == [4, 5, 6, 7, 8, 9]
    assert values(data.shard(2, 0)) == [0, 2, 4, 6, 8]


@both_paths
@pytest.mark.parametrize(
    "wrong",
    [
        lambda data: data.map(abs, "y"),
        lambda data: data.filter(bool, "y"),
        lambda data: data.project(["y"]),
        lambda data: data.rename("y", "z"),
        lambda data: data.batch(2, ragged="y"),
        lambda data: data.validate(schema_of(y="int64")),
    ],
)
def test_an_unknown_column_raises_on_iteration_and_lists_the_known(numbers, wrong):
    iterator = wrong(numbers(4)).create_dict_iterator()
    with pytest.raises(ds.SchemaError, match=r"column 'y'.*\['x'\]"):
        next(iterator)


@pytest.mark.parametrize(
    "clash",
    [
        lambda pair: pair.zip(indexed(3)),
        lambda pair: pair.rename("x", "y"),
        lambda pair: pair.map(abs, "x", "y"),
    ],
)
def test_clashing_columns_raise_on_iteration_but_not_when_counting(clash):
    data = clash(indexed(3).zip(indexed(3, "y")))
    assert data.get_dataset_size() == 3
    assert "two columns would have this name" in str(until_error(data)[1])


@both_paths
@pytest.mark.parametrize(
    ("change", "message"),
    [(np.float32, "float32 of rank 0.*int64 of rank 0"), (np.atleast_1d, "rank 1.*rank 0")],
)
def test_concat_needs_equal_types_and_ranks(numbers, change, message):
    rows, error = until_error(numbers(2) + numbers(2).map(change), ds.SchemaError)
    assert rows == [0, 1] and error.column == "x"
    with pytest.raises(ds.SchemaError, match=message):
        raise error


@both_paths
def test_validate_names_the_row_and_outlasts_a_projection(numbers):
    data = numbers(6).map(lambda x: (x, 0.5 if x == 4 else x), "x", ["x", "y"])
    rows, error = until_error(data.validate(schema_of(y="int64")).project("x"), ds.SchemaError)
    assert (rows, error.record, error.column) == ([0, 1, 2, 3], 4, "y")
    assert "expected int64 of shape [], found float64" in str(error)


def test_a_schema_error_goes_with_its_unused_column():
    data = ds.GeneratorDataset([(1, 1), (2, 0.5)], ["x", "y"], [None, "int64"], shuffle=False)
    assert until_error(data, ds.SchemaError)[0] == [(1, 1)]
    assert values(data.batch(2).project("x")) == [[1, 2]]
    assert until_error(data.map(abs, "y").project("x"), ds.SchemaError)[0] == [1]


@both_paths
def test_skip_errors_reports_what_it_drops(numbers):
    iterator = numbers(8).map(failing_at(2, 5)).skip_errors().create_tuple_iterator()
    with pytest.warns(RuntimeWarning, match="dropped failed row"):
        assert values(iterator) == [0, 1, 3, 4, 6, 7]
    assert [(skip.error.record, skip.number) for skip in iterator.skipped()] == [(2, 1), (5, 2)]


@both_paths
def test_the_limit_of_skip_errors_survives_a_resume(numbers):
    data = numbers(10).map(failing_at(1, 2, 7)).skip_errors(limit=2)
    first, second = data.create_tuple_iterator(), data.create_tuple_iterator()
    next(first), next(first)
    second.load_state_dict(first.state_dict())
    rows, error = until_error(second)
    assert rows == [4, 5, 6] and error.record == 7 and "limit of 2" in str(error)


def test_skip_errors_does_not_hide_a_dead_generator():
    data = ds.GeneratorDataset(lambda: (1 // (3 - n) for n in range(9)), "x").skip_errors()
    rows, error = until_error(data)
    assert len(rows) == 3 and error.record == 3 and isinstance(error.__cause__, ZeroDivisionError)


def test_skip_errors_does_not_hide_an_io_error():
    data = indexed(5).map(failing_at(2, error=lambda text: OSError(5, text))).skip_errors()
    rows, error = until_error(data)
    assert rows == [0, 1] and isinstance(error.__cause__, OSError)


def test_skip_errors_cannot_spin_on_an_endless_input_that_always_fails():
    data = indexed(5000).map(lambda x: x.missing).repeat().skip_errors()
    assert "in a row" in str(until_error(data)[1])


def test_ranks_that_skip_failed_batches_stay_in_step():
    batches = indexed(12).map(failing_at(5)).batch(4)
    ranks = [values(batches.distribute(2, rank).skip_errors()) for rank in range(2)]
    assert ranks == [[[0, 1], [8, 9]], [[2, 3], [10, 11]]]


@pytest.mark.parametrize("result", [None, {1}, 1j, [[1], [1, 2]], 2**70, object()])
def test_what_no_column_can_hold_is_named(result):
    rows, error = until_error(streamed(3).map(lambda x: result if x == 1 else x), ds.SchemaError)
    assert (rows, error.record, error.column) == ([0], 1, "x")


def test_a_wrong_number_of_outputs_is_named():
    error = until_error(indexed(2).map(lambda x: (x, x)), ds.SchemaError)[1]
    assert "for each of ['x'], but found 2; output_columns must name each" in str(error)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda data: data.map(lambda text: text.split()), "cell.item()"),
        (lambda data: data.filter(lambda text: len(text) > 1, "text"), "cell.item()"),
        (lambda data: data.map(lambda text, n: text), "cells of ['text']; input_columns"),
        (lambda data: data.map(lambda row: row["n"]), "cells of ['text']; input_columns"),
        (lambda data: data.filter(lambda n: n), "cells of ['text', 'n']; input_columns"),
        (lambda data: data.map(lambda row: {"m": 1}, as_dict=True), "in output_columns"),
        (lambda data: data.map(lambda text: [1, 2]).pack(4), "project()"),
    ],
)
def test_a_function_written_for_other_input_gets_advice(mistake, advice):
    data = ds.NumpySlicesDataset({"text": ["a b"], "n": [1]})
    assert advice in str(until_error(mistake(data))[1])


def test_other_errors_of_a_function_get_no_advice():
    numbers = ds.NumpySlicesDataset({"text": ["three"]}).map(lambda text: int(text.item()))
    assert str(until_error(numbers)[1]).endswith("'three'")


def test_habits_from_pytorch_get_advice():
    with pytest.raises(TypeError, match=r"GeneratorDataset\(Mine"):
        type("Mine", (ds.Dataset,), {"__getitem__": lambda self, i: i})
    with pytest.raises(AttributeError, match=r"'to'.*with_output"):
        ds.Tensor([1]).to("cuda")


def test_a_predicate_must_give_one_truth_value():
    verdict = np.array([True, False])
    assert "one truth value" in str(until_error(indexed(2).filter(lambda x: verdict))[1])
