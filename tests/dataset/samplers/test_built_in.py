import itertools
from collections import Counter

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing


@pytest.fixture(autouse=True)
def _seeded():
    ds.config.set_seed(1)


def sampled(sampler, rows=6, **options):
    return ds.NumpySlicesDataset({"x": np.arange(rows)}, sampler=sampler, **options)


def values(data, epoch=0, column="x"):
    rows = data.create_tuple_iterator(column, 1, True, first_epoch=epoch)
    return [cell.item() for (cell,) in rows]


def chained(sampler, child):
    sampler.add_child(child)
    return sampler


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ds.SequentialSampler(), [0, 1, 2, 3, 4, 5]),
        (ds.SequentialSampler(4, 5), [4, 5]),
        (ds.SequentialSampler(1, 2), [1, 2]),
        (ds.SequentialSampler(5, 0), [5]),
        (ds.SubsetSampler([4, 4, 0]), [4, 4, 0]),
        (ds.SubsetSampler(np.uint8([4, 2, 0]), 2), [4, 2]),
        (ds.SubsetSampler(itertools.count(), 3), [0, 1, 2]),
        (ds.SubsetSampler(2), [2]),
        (ds.SubsetRandomSampler([]), []),
        (ds.DistributedSampler(4, 3, False), [3, 1]),
        (ds.DistributedSampler(2, 1, False, 2), [1, 3]),
        (ds.DistributedSampler(4, 3, False, offset=0), [3]),
        (ds.DistributedSampler(4, 0, False, offset=3), [1, 5]),
        (ds.WeightedRandomSampler([0, 0.1, 0], 20), [1] * 6),
        (ds.WeightedRandomSampler([0, 1e-300, 1e300], 3, False), [2, 1, 0]),
        (chained(ds.SequentialSampler(1, 2), ds.SubsetSampler([5, 3, 1, 0])), [3, 1]),
        (
            chained(
                ds.SubsetSampler([1]), chained(ds.SequentialSampler(1), ds.SequentialSampler(2))
            ),
            [4],
        ),
        ([5, 0, 5] * 3, [5, 0, 5] * 3),
        (np.array([2, 1]), [2, 1]),
        (range(1, 4), [1, 2, 3]),
    ],
)
def test_the_rows_and_their_number(sampler, expected):
    data = sampled(sampler)
    assert values(data) == values(data, epoch=1) == expected
    assert len(data) == len(expected)


DRAWING = {
    "random": ds.RandomSampler(),
    "some": ds.RandomSampler(num_samples=7),
    "replacement": ds.RandomSampler(True),
    "subset": ds.SubsetRandomSampler(range(3, 12)),
    "shard": ds.DistributedSampler(2, 1),
    "offset": ds.DistributedSampler(2, 1, offset=1),
    "weighted": ds.WeightedRandomSampler(range(12)),
    "weighted once": ds.WeightedRandomSampler(range(12), 9, replacement=False),
    "chained": chained(ds.RandomSampler(), ds.WeightedRandomSampler(range(12), 9, False)),
}


@pytest.mark.parametrize("sampler", DRAWING.values(), ids=DRAWING)
def test_draws_are_new_in_each_pass_and_resume_exactly(sampler):
    data = sampled(sampler, 12)
    first, twice = values(data), values(data.repeat(2))
    assert twice[: len(first)] == first != twice[len(first) :]
    assert first != values(data, epoch=1)
    assert [data[at][0].item() for at in range(len(data))] == first
    testing.check_same_output(data.repeat(2).batch(5), workers=[2])
    testing.check_resume(data.repeat(2).batch(5))


def test_without_replacement_no_row_repeats():
    assert sorted(values(sampled(ds.RandomSampler(num_samples=99)))) == list(range(6))
    assert sorted(values(sampled(ds.SubsetRandomSampler([5, 1, 1])))) == [1, 1, 5]
    assert sorted(values(sampled(ds.WeightedRandomSampler([9, 1, 1, 1, 1, 1], None, False)))) == [
        *range(6)
    ]


def test_unseeded_shards_share_one_order():
    with ds.config._changed(seed=None):
        testing.check_shards(lambda n, own: sampled(ds.DistributedSampler(n, own), 12), 3)
        testing.check_shards(lambda n, own: sampled(ds.DistributedSampler(n, own, offset=1), 11), 3)


def test_draws_with_replacement_follow_the_weights():
    def shares(data):
        return np.bincount(next(iter(data.batch(40_000)))[0].asnumpy()) / 40_000

    np.testing.assert_allclose(
        shares(sampled(ds.RandomSampler(True), 4).repeat(10_000)), 0.25, 0.05
    )
    weighted = sampled(ds.WeightedRandomSampler([1, 0, 3, 4, 0]), 40_000)
    np.testing.assert_allclose(shares(weighted), [1 / 8, 0, 3 / 8, 4 / 8], 0.05)


def test_draws_without_replacement_follow_the_weights_that_are_left():
    weights, passes = [1, 2, 5], 2000
    drawn = values(sampled(ds.WeightedRandomSampler(weights, 2, False), 3).repeat(passes))
    pairs = Counter(zip(drawn[::2], drawn[1::2], strict=True))
    for first, second in itertools.permutations(range(3), 2):
        chance = weights[first] / 8 * weights[second] / (8 - weights[first])
        assert pairs[first, second] / passes == pytest.approx(chance, abs=0.03)


def test_a_huge_source_needs_no_list_of_indices():
    rows = np.broadcast_to(np.int8(1), 10**12)
    sampler = chained(ds.DistributedSampler(8, 3), ds.RandomSampler(True))
    assert ds.NumpySlicesDataset(rows, sampler=sampler)[10**11][0] == 1


@pytest.mark.parametrize(
    ("sampler", "good", "words"),
    [
        (ds.SequentialSampler(6), [], "start_index is 6, but there are only 6 rows"),
        ([1, 2, 6, 3], [1, 2], r"index 6 is outside \[0, 6\)"),
        (ds.SubsetSampler([0, -1]), [0], "index -1 is outside"),
        (ds.WeightedRandomSampler([1] * 7), [], "7 weights, but only 6 rows"),
        (ds.WeightedRandomSampler([1] * 4, 5, False), [], "too few for 5 draws"),
    ],
)
def test_what_the_data_rules_out_raises_after_the_good_rows(sampler, good, words):
    rows, found = iter(sampled(sampler)), []
    with pytest.raises(ds.PipelineError, match=f"NumpySlicesDataset.*{words}"):
        found.extend(cell.item() for (cell,) in rows)
    assert found == good


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda: ds.SequentialSampler(-1), ValueError, "start_index"),
        (lambda: ds.SequentialSampler(0, -1), ValueError, "num_samples"),
        (lambda: ds.RandomSampler(1), TypeError, "replacement"),
        (lambda: ds.DistributedSampler(0, 0), ValueError, "num_shards"),
        (lambda: ds.DistributedSampler(2, 2), ValueError, "shard_id"),
        (lambda: ds.DistributedSampler(2, 0, offset=3), ValueError, "offset"),
        (lambda: ds.SubsetSampler([1.0]), TypeError, "indices"),
        (lambda: ds.SubsetSampler(np.array([True, False])), TypeError, "indices"),
        (lambda: ds.SubsetSampler([True, False]), TypeError, "indices"),
        (lambda: ds.SubsetSampler([2**63]), ValueError, "indices"),
        (lambda: ds.WeightedRandomSampler([0, 0]), ValueError, "weights"),
        (lambda: ds.WeightedRandomSampler([]), ValueError, "weights"),
        (lambda: ds.WeightedRandomSampler([-1, 2]), ValueError, "weights"),
        (lambda: ds.WeightedRandomSampler([np.nan]), ValueError, "weights"),
        (lambda: ds.WeightedRandomSampler([[1], [1, 2]]), TypeError, "weights"),
        (lambda: ds.PKSampler(0), ValueError, "num_val"),
        (lambda: sampled(ds.PKSampler(1)), ValueError, "sampler"),
        (lambda: sampled([[0], [1]]), TypeError, "sampler"),
        (lambda: sampled("01"), TypeError, "sampler"),
        (lambda: sampled(ds.RandomSampler), TypeError, "sampler"),
        (lambda: sampled(ds.Sampler()), TypeError, "sampler"),
        (lambda: ds.RandomSampler().add_child([1]), TypeError, "sampler"),
    ],
)
def test_a_bad_argument_is_named_at_the_call(call, error, name):
    with pytest.raises(error, match=f"Argument {name}"):
        call()


def test_a_plain_list_overrules_other_arguments_with_a_warning():
    assert values(sampled([3, 2, 1], num_samples=2, shuffle=False)) == [3, 2]
    with pytest.warns(UserWarning, match="num_shards have no effect") as caught:
        assert values(sampled([3, 2, 1], num_shards=2, shard_id=0)) == [3, 2, 1]
    assert caught[0].filename == __file__


def test_a_sampler_has_one_child_and_is_not_its_own():
    parent, child = ds.RandomSampler(), ds.RandomSampler()
    parent.add_child(child)
    assert (parent.get_child(), child.get_child()) == (child, None)
    with pytest.raises(RuntimeError, match="already has a child"):
        parent.add_child(ds.RandomSampler())
    with pytest.raises(ValueError, match="child of itself"):
        child.add_child(parent)


def test_later_changes_do_not_reach_a_dataset():
    indices = np.array([1, 2])
    sampler = ds.SubsetSampler(indices)
    data = sampled(sampler)
    indices[0] = 0
    sampler.add_child(ds.SequentialSampler(3))
    assert values(data) == [1, 2]


@pytest.mark.parametrize(
    ("saved", "other"),
    [
        ([1, 2], [2, 1]),
        (ds.SubsetSampler([1, 2]), ds.SubsetRandomSampler([1, 2])),
        (ds.WeightedRandomSampler([1, 2]), ds.WeightedRandomSampler([1, 3])),
        (ds.RandomSampler(), ds.RandomSampler(num_samples=3)),
        (ds.RandomSampler(), chained(ds.RandomSampler(), ds.SequentialSampler(1))),
    ],
)
def test_the_state_of_another_sampler_is_refused(saved, other):
    with pytest.raises(ValueError, match="another pipeline"):
        iter(sampled(other)).load_state_dict(iter(sampled(saved)).state_dict())


class TestPKSampler:
    @pytest.fixture
    def photos(self, tmp_path):
        """Each file holds one byte: ten times its label, plus its number."""
        for label, count in enumerate([3, 0, 2, 4]):
            (tmp_path / f"class{label}").mkdir()
            for number in range(count):
                file = tmp_path / f"class{label}" / f"{number}.jpg"
                file.write_bytes(bytes([10 * label + number]))
        return lambda sampler: ds.ImageFolderDataset(tmp_path, sampler=sampler)

    def test_rows_repeat_only_in_a_class_that_is_too_small(self, photos):
        data = photos(ds.PKSampler(3))
        assert len(data) == 9
        assert values(data, column="label") == [0, 0, 0, 2, 2, 2, 3, 3, 3]
        rows = values(data, column="image")
        assert [len(set(rows[at : at + 3])) for at in (0, 3, 6)] == [3, 2, 3]
        assert rows != values(data, 1, "image")

    def test_shuffled_classes_stay_together(self, photos):
        data = photos(ds.PKSampler(2, num_class=2, shuffle=True))
        orders = {tuple(values(data, epoch, "label")) for epoch in range(40)}
        assert orders == {(a, a, b, b) for a, b in itertools.permutations([0, 2, 3], 2)}
        testing.check_resume(data)

    def test_it_goes_by_the_labels_of_its_childs_rows(self, photos):
        data = photos(chained(ds.PKSampler(2, num_samples=3), ds.SubsetRandomSampler([8, 1])))
        assert values(data, column="image") == [1, 1, 33]
