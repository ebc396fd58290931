"""`mix` by name, by tokens and on a schedule, and the types that `mix` and `concat` expect."""

from itertools import islice

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, streamed, until_error, values


def constant(value, length=1):
    return ds.NumpySlicesDataset({"x": np.full((5, length), value)}).repeat()


def first(data, count):
    ds.config.set_seed(0)
    return values(islice(data(), count))


def tokens(data, count):
    return np.concatenate(first(data, count))


def test_weights_go_by_name_in_whatever_order():
    one = ds.mix({"a": constant(0), "b": constant(1)}, {"b": 3, "a": 1})
    other = ds.mix({"b": constant(1), "a": constant(0)}, {"a": 0.25, "b": 0.75})
    assert first(one, 2000) == first(other, 2000)
    assert tokens(one, 2000).mean() == pytest.approx(0.75, abs=0.03)


def test_a_named_dataset_keeps_its_order_among_any_others():
    def own_rows(**others):
        mixed = ds.mix({"web": indexed(50).shuffle().repeat(), **others})
        return [x for x in first(mixed, 400) if x >= 0][:100]

    negative = indexed(9).map(lambda x: -1 - x).shuffle().repeat()
    assert own_rows() == own_rows(a=negative) == own_rows(zip=negative)


def test_weigh_by_makes_shares_of_tokens():
    mixed = ds.mix([constant(0, 50), constant(1, 2)], [7, 3], weigh_by="x")
    assert tokens(mixed, 3000).mean() == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize("stop", ["first", "last"])
@pytest.mark.parametrize("weigh_by", [None, "x"])
def test_every_kind_of_mix_resumes_and_ignores_block_sizes(weigh_by, stop):
    def sequences(numbers, count):
        return numbers(count).map(lambda n: np.full(n % 4, n))

    datasets = {"a": sequences(indexed, 30).shuffle(), "b": sequences(streamed, 12)}
    schedule = [(0, {"a": 1, "b": 0}), (7, {"a": 1, "b": 2}), (40.0, {"a": 2, "b": 1})]
    mixed = ds.mix(datasets, schedule, stop=stop, weigh_by=weigh_by)
    ds.testing.check_same_output(mixed)
    ds.testing.check_resume(mixed)
    assert (len(list(mixed)) == 42) == (stop == "last")


@pytest.mark.parametrize(("weigh_by", "rows"), [(None, 12), ("x", 4)])
def test_a_schedule_counts_in_the_unit_of_the_weights(weigh_by, rows):
    mixed = ds.mix([constant(0, 3), constant(1, 3)], [(0, [1, 0]), (12, [0, 1])], weigh_by=weigh_by)
    assert [x[0] for x in first(mixed, 20)] == [0] * rows + [1] * (20 - rows)


def test_a_schedule_counts_over_all_lanes():
    mixed = ds.mix([constant(0), constant(1)], [(0, [1, 0]), (24, [0, 1])])
    assert [np.mean(x) for x in first(mixed.batch(8).distribute(lanes=4), 5)] == [0, 0, 0, 1, 1]


def test_lanes_do_not_all_start_with_one_dataset():
    mixed = ds.mix([constant(0, 4), constant(1, 4)], weigh_by="x")
    assert 0.2 < tokens(mixed.batch(64).distribute(lanes=64), 1).mean() < 0.8


def test_a_state_fits_the_same_proportions_in_another_scale():
    saved, resumed = (ds.mix([indexed(50), streamed(50)], w)() for w in ([7, 3], [0.7, 0.3]))
    next(saved)
    resumed.load_state_dict(saved.state_dict())
    assert values(resumed) == values(saved)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ({"a": 1}, r"does not have the keys \['a', 'b'\]"),
        ([1, 2], "dict, as datasets is"),
        ([(5, {"a": 1, "b": 1})], "starts that rise from 0"),
        ([(0, {"a": 1, "b": 1}), (0, {"a": 1, "b": 2})], "starts that rise from 0"),
        ([(0, {"a": 1, "b": 1}, 3)], "pairs"),
        ([(0, {"a": 0, "b": 0})], "no positive weight"),
    ],
)
def test_bad_weights_are_refused(weights, words):
    with pytest.raises((ValueError, TypeError), match=words):
        ds.mix({"a": indexed(1), "b": indexed(1)}, weights)


def test_weighing_by_a_scalar_says_what_is_needed():
    _, error = until_error(ds.mix([indexed(3), indexed(3)], weigh_by="x"))
    assert error.column == "x" and "a column of sequences" in str(error)


@pytest.mark.filterwarnings("ignore:.*dropped failed row")
@pytest.mark.parametrize("union", [lambda a, b: a + b, lambda a, b: ds.mix([a, b], stop="last")])
@both_paths
def test_the_first_input_sets_the_types_wherever_a_pass_starts(numbers, union):
    data = union(numbers(4), numbers(4).map(lambda x: x + 10.5)).shuffle(8).skip_errors()
    assert sorted(values(data)) == [0, 1, 2, 3]
    ds.testing.check_resume(data)


def test_every_cell_is_checked():
    rows, error = until_error(streamed(2) + ds.GeneratorDataset(lambda: iter([3, 4.5]), "x"))
    assert rows == [0, 1, 3] and "input 1 has float64 of rank 0, but input 0 has int64" in str(
        error
    )


@pytest.mark.parametrize("between", [ds.Dataset.prefetch, lambda data: data.with_output("numpy")])
@both_paths
def test_a_step_between_two_concats_changes_neither_order_nor_state(numbers, between):
    ds.config.set_seed(1)
    a, b, c = (numbers(9).shuffle(9) for _ in range(3))
    plain, other = (a + b + c)(), (between(a + b) + c)()
    assert values(islice(plain, 12)) == values(islice(other, 12))
    assert plain.state_dict() == other.state_dict() and values(plain) == values(other)


def test_a_flat_map_of_no_rows_fits_any_columns():
    empty = indexed(2).skip(2).flat_map(lambda n: indexed(5))
    assert values(empty.batch(2, ragged="x")) == []
    assert values(empty + indexed(2)) == values(indexed(2) + empty) == [0, 1]
