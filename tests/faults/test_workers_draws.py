"""Random draws in user code, at any worker count."""

import random

import numpy as np
import pytest

import feedline.dataset as ds

ROWS = 24


@pytest.fixture(autouse=True)
def _quick_start():
    ds.config.set_seed(7)
    ds.config.set_multiprocessing_start_method("fork")


def mapped(function, **options):
    return ds.NumpySlicesDataset(np.arange(ROWS), ["x"], shuffle=False).map(function, **options)


def start(data):
    return data.create_tuple_iterator(num_epochs=2, output_numpy=True)


def draws(rows):
    return [value for _ in "12" for (x,) in rows for value in x.tolist()]


def from_globals(x):
    return np.array([np.random.random(), random.random()])


@pytest.mark.parametrize(
    ("function", "seeded"), [(lambda x: ds.rng().random(2), False), (from_globals, True)]
)
def test_draws_are_the_same_at_any_worker_count_and_new_each_epoch(function, seeded):
    data = mapped(function, seed_global_rng=seeded)
    expected = draws(start(data))
    assert len(set(expected)) == 4 * ROWS
    assert draws(start(data.prefetch())) == expected
    for processes in (False, True):
        options = {"num_parallel_workers": 4, "python_multiprocessing": processes}
        assert draws(start(mapped(function, seed_global_rng=seeded, **options))) == expected


def test_seeded_global_draws_resume_in_other_workers():
    rows = start(mapped(from_globals, seed_global_rng=True))
    for _ in range(5):
        next(rows)
    ds.config.set_multiprocessing_start_method("spawn")
    function = lambda x: np.array([np.random.random(), random.random()])  # noqa: E731
    resumed = start(mapped(function, seed_global_rng=True, num_parallel_workers=2))
    resumed.load_state_dict(rows.state_dict())
    assert draws(resumed) == draws(rows)


def test_seeding_leaves_the_callers_generators_alone():
    def training_draws(rows):
        np.random.seed(0), random.seed(0)
        return [(np.random.normal(), random.gauss()) for _ in rows]

    data = mapped(from_globals, seed_global_rng=True)
    expected = training_draws(range(ROWS))
    assert training_draws(start(data)) == expected
    assert training_draws(start(data.prefetch())) == expected


def test_plain_global_draws_never_repeat_across_workers_epochs_or_iterators():
    data = mapped(from_globals, num_parallel_workers=4, python_multiprocessing=True)
    found = draws(start(data)) + draws(start(data))
    assert len(set(found)) == 8 * ROWS
