"""A failed row keeps its place in the order, whatever groups the rows around it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from tests.dataset.batching.checks import (
    check,
    failing_at,
    kinds,
    lengths,
    numbered,
    runs,
    source,
    table,
    trace,
)
from tests.reference import batching as meaning
from tests.rows import indexed, until_error, values

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped failed row")

bad_rows = st.sets(st.integers(0, 12), max_size=4)


def length_of(row):
    return len(row["x"])


def sound_runs(rows, bad):
    runs = [[]]
    for number, row in enumerate(rows):
        runs.append([]) if number in bad else runs[-1].append(row)
    return runs


@given(lengths(), bad_rows, kinds, runs)
def test_padding_loses_only_the_batches_of_failed_rows(row_lengths, bad, kind, run):
    rows = numbered(row_lengths)
    data = failing_at(source(rows, kind), *bad).padded_batch(3, pad_info={}).skip_errors()
    batches = meaning.batch(rows, 3, pad_info={})
    check(data, [batch for batch in batches if not bad & set(batch["n"].tolist())], run)


@given(lengths(), bad_rows, kinds, runs)
def test_buckets_pass_over_failed_rows(row_lengths, bad, kind, run):
    rows = numbered(row_lengths)
    data = failing_at(source(rows, kind), *bad).bucket_batch_by_length(["x"], [4], [3, 2])
    sound = [row for number, row in enumerate(rows) if number not in bad]
    check(data.skip_errors(), meaning.bucket_batch_by_length(sound, length_of, [4], [3, 2]), run)


@given(lengths(), bad_rows, kinds, runs)
def test_a_failed_row_ends_a_weighted_batch(row_lengths, bad, kind, run):
    rows = numbered(row_lengths)
    data = failing_at(source(rows, kind), *bad).batch_by_weight(12).skip_errors()
    parts = [meaning.batch_by_weight(r, 12, length_of, ragged="x") for r in sound_runs(rows, bad)]
    check(data, [batch for part in parts for batch in part], run)


@given(lengths(), bad_rows, st.sampled_from(["first_fit", "concat"]), kinds, runs)
def test_a_failed_row_closes_the_open_packs(row_lengths, bad, method, kind, run):
    rows = numbered(row_lengths)
    data = failing_at(source(rows, kind), *bad).project("x").pack(9, method).skip_errors()
    parts = sound_runs([{"x": row["x"]} for row in rows], bad)
    check(data, [pack for part in parts for pack in meaning.pack(part, 9, method)], run)


def test_a_failed_row_is_raised_before_the_leftovers_of_buckets():
    data = failing_at(source(numbered([1, 5, 1, 1, 5])), 3)
    delivered, error = until_error(data.bucket_batch_by_length(["x"], [4], [2, 2]).project("n")())
    assert (delivered, error.record) == ([[0, 2]], 3)


@pytest.mark.parametrize("result", [-1, None, "3", (1,), np.ones(2), float("nan"), 2**63])
@pytest.mark.parametrize(
    "build",
    [
        lambda data, measure: data.bucket_batch_by_length(["x"], [5], [1, 1], measure),
        lambda data, measure: data.batch_by_weight(1, measure),
    ],
)
def test_a_measure_must_be_a_number(build, result):
    delivered, error = until_error(build(indexed(4), lambda x: result if x == 2 else 1.0)())
    assert (delivered, error.record) == ([[0], [1]], 2)
    assert "number of at least 0" in str(error)


def test_a_buckets_measure_must_be_whole():
    _, error = until_error(indexed(4).bucket_batch_by_length(["x"], [5], [1, 1], lambda x: 1.5)())
    assert "whole number" in str(error)


def test_huge_weights_do_not_wrap():
    data = indexed(3).batch_by_weight(10, lambda x: 2**63 - 1 if x else 1, can_over_batch_size=True)
    assert values(data()) == [[0, 1], [2]]


def test_a_scalar_has_no_length():
    _, error = until_error(indexed(2).bucket_batch_by_length(["x"], [2], [2, 2])())
    assert "row 0, column 'x': expected a sequence" in str(error)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.padded_batch(2, pad_info={"y": ([2], "a")}),
        lambda data: data.bucket_batch_by_length(["x"], [3], [2, 2]),
        lambda data: data.batch_by_weight(2),
        lambda data: data.batch(2, per_batch_map=lambda x, info: (x,), input_columns="x"),
    ],
)
def test_a_bad_cell_goes_with_its_column(build, optimize):
    data = build(source(table(x=[[1], [2]], y=[[1], 2.0]), "arrays"))
    assert len(trace(data.project("x"), optimize=optimize)) == 1
    with pytest.raises(ds.SchemaError, match="column 'y'"):
        trace(data, optimize=optimize)


@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.bucket_batch_by_length(["x"], [3], [2, 2]),
        lambda data: data.batch_by_weight(2, pad_info={}),
        lambda data: data.pack(2, "concat"),
    ],
)
def test_a_dead_source_is_not_the_end(build):
    def dying():
        yield from np.ones((3, 1))
        raise OSError("gone")

    delivered, error = until_error(build(ds.GeneratorDataset(dying, "x")).skip_errors()())
    assert len(delivered) == 1
    assert isinstance(error.__cause__, OSError)
