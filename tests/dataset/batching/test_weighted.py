"""Batches by cost: fractions, counted padding, multiples and sorted windows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from tests.dataset.batching.checks import check, failing_at, kinds, lengths, numbered, runs, source
from tests.rows import values


def groups_of(weights, budget, padded, multiple):
    """The rows of each batch, by the definition."""

    def cost(run):
        return len(run) * max(run) if padded else sum(run)

    start = 0
    while start < len(weights):
        rest = weights[start:]
        size = max(n for n in range(1, len(rest) + 1) if n == 1 or cost(rest[:n]) <= budget)
        if multiple < size < len(rest):
            size -= size % multiple
        yield np.arange(start, start + size)
        start += size


def numbers(data):
    return values(data.project("n")())


@settings(max_examples=30, deadline=None)
@given(lengths(), st.floats(0.1, 6), st.booleans(), st.integers(1, 4), kinds, runs)
def test_batches_are_cut_by_the_definition(sizes, budget, padded, multiple, kind, run):
    data = source(numbered(sizes), kind).batch_by_weight(
        budget, lambda x: (len(x) + 1) / 10, "x", count_padding=padded, multiple_of=multiple
    )
    expected = groups_of([(size + 1) / 10 for size in sizes], budget, padded, multiple)
    check(data.project("n"), [{"n": rows} for rows in expected], run)


def test_counting_padding_pads_and_keeps_to_the_budget():
    data = source(numbered([1, 0, 3, 1, 9, 2])).batch_by_weight(8, count_padding=True)
    assert [x.shape for x, _ in data()] == [(2, 1), (2, 3), (1, 9), (1, 2)]
    over = source(numbered([1, 0, 3, 1])).batch_by_weight(
        8, count_padding=True, can_over_batch_size=True
    )
    assert numbers(over) == [[0, 1, 2], [3]]


@settings(max_examples=20, deadline=None)
@given(lengths(), st.integers(1, 12), st.integers(1, 3), kinds, runs)
def test_each_window_is_sorted_and_its_batches_shuffled(sizes, window, multiple, kind, run):
    options = {"count_padding": True, "multiple_of": multiple, "sort_window": window}
    data = source(numbered(sizes), kind).batch_by_weight(12, **options)
    with ds.config._changed(seed=1):
        found = numbers(data)
    check(data.project("n"), [{"n": np.array(rows)} for rows in found], run)
    for first in range(0, len(sizes), window):
        rows = np.array(sorted(range(len(sizes))[first:][:window], key=lambda n: -sizes[n]))
        groups = groups_of([sizes[n] for n in rows], 12, True, multiple)
        expected = sorted(rows[group].tolist() for group in groups)
        assert sorted(found[: len(expected)]) == expected
        del found[: len(expected)]
    assert not found


def test_the_order_of_a_windows_batches_is_new_in_each_epoch():
    data = source(numbered(range(1, 21))).batch_by_weight(1, sort_window=20).project("n")
    rows = data.create_tuple_iterator(num_epochs=2, output_numpy=True)
    first, second = values(rows), values(rows)
    assert first != second and sorted(first) == sorted(second) == [[n] for n in range(20)]


@pytest.mark.filterwarnings("ignore:skip_errors")
def test_a_failed_row_costs_a_sorted_window_nothing_else():
    data = failing_at(source(numbered([1, 2, 3, 1, 2])), 1).batch_by_weight(4, sort_window=5)
    assert sorted(numbers(data.skip_errors())) == [[2], [4, 0, 3]]


@pytest.mark.parametrize("ranks", [1, 4])
def test_speech_is_batched_by_duration_with_little_padding(ranks):
    frames = np.random.default_rng(0).lognormal(6, 0.7, 3000).clip(30, 3000).astype(int)
    clips = ds.NumpySlicesDataset({"mel": [np.ones(n, np.int8) for n in frames]})
    options = {"count_padding": True, "multiple_of": 4, "sort_window": 1000}
    batches = clips.batch_by_weight(20_000, **options)
    real = total = 0
    with ds.config._changed(seed=0):
        for rank in range(ranks):
            for mel, is_real in batches.distribute(ranks, rank, mask_column="is_real")():
                assert mel.size <= 20_000 / ranks or not is_real.all() or len(mel) < 4
                real, total = real + int(mel[is_real].sum()), total + mel.size
    assert real == frames.sum() > 0.9 * total


def test_a_changed_pipeline_goes_on_with_the_rows_left_in_the_window():
    def batches(data):
        return data.batch_by_weight(9, sort_window=16).project("n")()

    rows = source(numbered([n % 5 + 1 for n in range(40)]), "arrays")
    before = batches(rows)
    seen = [n for _ in range(2) for n in next(before)[0].tolist()]
    after = batches(rows.filter(lambda n: n != 39, "n"))
    after.load_state_dict(before.state_dict(), adapt=True)
    assert sorted(seen + [n for (batch,) in after for n in batch.tolist()]) == list(range(39))


@pytest.mark.parametrize("wrong", [{"budget": 0.0}, {"multiple_of": 0}, {"sort_window": 0}])
def test_wrong_arguments_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        source(numbered([1])).batch_by_weight(**{"budget": 1} | wrong)
