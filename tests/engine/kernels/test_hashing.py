import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from feedline.engine.kernels import hashing


def permutation(key, size):
    return hashing.permute(key, np.arange(size), size, size)


@pytest.mark.parametrize("bits", range(1, 19))
def test_permutations_around_every_power_of_two(bits):
    for size in (2**bits - 1, 2**bits, 2**bits + 1):
        assert np.array_equal(np.sort(permutation(bits, size)), np.arange(size))


@pytest.mark.parametrize("bits", range(19, 63))
def test_huge_permutations_stay_in_range_and_reach_the_top_half(bits):
    for size in (2**bits - 1, 2**bits + 1):
        moved = hashing.permute(1, np.array([*range(200), size - 1]), size, size)
        assert len(set(moved)) == 201 and 0 <= moved.min() < size // 2 < moved.max() < size


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_every_tiny_permutation_is_equally_likely(size):
    counts = Counter(tuple(permutation(hashing.combine(n), size)) for n in range(6000))
    assert chisquare([counts[p] for p in itertools.permutations(range(size))]).pvalue > 1e-3


@pytest.mark.parametrize("size", [64, 65, 129])
def test_places_and_neighbours_are_uniform(size):
    orders = np.array([permutation(hashing.combine(n), size) for n in range(4000)])
    places = np.bincount((orders + np.arange(size) * size).ravel(), minlength=size * size)
    gaps = np.bincount((np.diff(orders) % size).ravel())[1:]
    assert chisquare(places).pvalue > 1e-3 and chisquare(gaps).pvalue > 1e-3


@pytest.mark.parametrize("size", [65, 1000, 2**14, 2**18, 2**18 + 1])
def test_a_position_moves_alike_alone_and_among_many(size):
    some = np.linspace(0, size - 1, 20).astype(np.int64)
    alone = [hashing.permute(3, some[n : n + 1], size, size).item() for n in range(20)]
    assert permutation(3, size)[some].tolist() == alone


def test_windows_keep_their_own_rows():
    moved = hashing.permute(5, np.arange(250), 100, 250)
    assert np.array_equal(moved // 100, np.arange(250) // 100)
    assert not np.array_equal(moved[:100], moved[100:200] - 100)


def test_neighbouring_seeds_and_epochs_share_no_key():
    assert (
        len({hashing.combine(seed, epoch) for seed in range(100) for epoch in range(100)}) == 10**4
    )


def test_uniform_draws_depend_only_on_key_ordinal_and_number():
    draws = hashing.uniform(9, np.arange(5000), 3)
    assert np.array_equal(hashing.uniform(9, np.array([70, 2]), 2), draws[[70, 2], :2])
    assert chisquare(np.histogram(draws, 20, (0, 1))[0]).pvalue > 1e-3
