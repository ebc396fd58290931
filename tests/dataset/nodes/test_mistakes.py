import itertools
import warnings

import pytest

import feedline.dataset as ds
from tests.rows import indexed, values


def cut(data, count=4):
    return data.take(count), data.skip(count)


def two_views(data):
    return data.map(abs).zip(data.map(abs, "x", "y"))


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        (lambda: cut(indexed(9).shuffle()), "split"),
        (lambda: cut(ds.NumpySlicesDataset(range(9)).map(abs).batch(2)), "split"),
        (lambda: cut(indexed(9).shuffle(3)), "split"),
        (lambda: indexed(9).shuffle().zip(indexed(9, "y").shuffle()), "shuffle after zip"),
        (lambda: ds.zip((ds.NumpySlicesDataset(range(9)), indexed(9))), "shuffle=False"),
    ],
)
def test_mistakes_warn_at_the_users_line(build, advice):
    with pytest.warns(UserWarning, match=advice) as caught:
        build()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "build",
    [
        lambda: cut(indexed(9)),
        lambda: [part.shuffle() for part in cut(indexed(9))],
        lambda: cut(indexed(9).shuffle(4).map(abs)),
        lambda: cut(indexed(9).shuffle(4).batch(2), 2),
        lambda: cut(indexed(9).split([6, 3])[0]),
        lambda: indexed(9).shuffle().skip(4).take(4),
        lambda: indexed(9).shuffle().apply(lambda data: data.take(1) and data.skip(5)),
        lambda: two_views(indexed(9).shuffle()),
        lambda: indexed(9).zip(indexed(9, "y")).shuffle(),
        lambda: indexed(9).shuffle().zip(ds.GeneratorDataset(itertools.count, "n")),
    ],
)
def test_correct_pipelines_do_not_warn(build):
    with warnings.catch_warnings(record=True, action="always") as caught:
        build()
    assert not caught


def test_two_maps_over_one_shuffle_stay_paired():
    assert all(x == y for x, y in values(two_views(indexed(30).shuffle()).repeat(2)))


def test_geometry_after_the_channels_came_first_warns_on_the_users_line():
    first, flip = ds.vision.ToTensor(), ds.vision.RandomHorizontalFlip()
    with pytest.warns(UserWarning, match="flip before ToTensor") as caught:
        indexed(1).map([first, ds.vision.Rescale(2, 0), flip])
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        indexed(1).map([flip, first, ds.vision.Rescale(2, 0)])
        indexed(1).map([first, lambda image: image.T, flip])
