import pytest

import feedline.dataset as ds
from tests.rows import indexed, streamed, values


@pytest.mark.parametrize("randomize", [True, False])
def test_parts_of_a_shuffled_source_stay_disjoint_and_reshuffle(randomize):
    train, test = ds.NumpySlicesDataset(range(50)).split([0.8, 0.2], randomize)
    epochs = [(values(train), values(test)) for _ in range(3)]
    assert all(sorted(first + second) == list(range(50)) for first, second in epochs)
    assert len({frozenset(first) for first, _ in epochs}) == 1
    assert len({tuple(first) for first, _ in epochs}) == 3


def test_membership_is_fixed_at_the_call():
    ds.config.set_seed(1)
    part = indexed(30).split([10, 20])[0]
    before = values(part)
    ds.config.set_seed(2)
    assert values(part) == before != values(indexed(30).split([10, 20])[0])


@pytest.mark.parametrize(
    ("total", "shares", "counts"),
    [
        (10, [1 / 3] * 3, [4, 3, 3]),
        (5, [0.3, 0.3, 0.4], [1, 2, 2]),
        (7, [0.1, 0.4, 0.5], [1, 2, 4]),
    ],
)
def test_the_first_part_that_can_absorbs_the_rounding(total, shares, counts):
    assert list(map(len, indexed(total).split(shares))) == counts


@pytest.mark.parametrize(
    ("data", "sizes", "message"),
    [
        (indexed(5), [2, 2], "add up to 4"),
        (indexed(5), [0.99, 0.01], "empty"),
        (indexed(6).shard(2, 0), [1, 2], "sharded"),
        (streamed(4), [2, 2], r"cache\(\)"),
        (indexed(4).repeat(), [0.5, 0.5], "endless"),
    ],
)
def test_inputs_that_cannot_be_split(data, sizes, message):
    with pytest.raises(RuntimeError, match=message):
        data.split(sizes)
