"""What the rules save. That they change no output is shown against the reference interpreter."""

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import both_paths, indexed, streamed, values


def explained(data, capsys):
    data.explain()
    return capsys.readouterr().out


def recording(calls):
    def record(x):
        calls.append(int(x))
        return x

    return record


@both_paths
def test_a_shard_maps_only_its_own_rows(numbers):
    calls = []
    assert values(numbers(9).map(recording(calls)).shard(3, 1)) == calls == [1, 4, 7]


@both_paths
def test_a_rank_maps_only_its_own_rows(numbers):
    calls = []
    batches = values(numbers(8).map(recording(calls)).batch(4).distribute(2, 1))
    assert batches == [[2, 3], [6, 7]] and calls == [2, 3, 6, 7]


def test_unused_columns_are_not_read(capsys):
    data = ds.NumpySlicesDataset({"a": [1], "b": [2], "c": [3]}).map(abs, "b").batch(1).project("a")
    assert "NumpySlicesDataset reads only ['a', 'b']" in explained(data, capsys)


def test_neighbouring_built_in_maps_run_as_one(capsys):
    data = indexed(3).map(ds.transforms.OneHot(3)).map(ds.transforms.TypeCast("float32"))
    assert "map(OneHot) and map(TypeCast) run as one map" in explained(data, capsys)


def test_explain_says_where_stages_run_and_what_ranks_repeat(capsys):
    data = streamed(8).filter(bool, num_parallel_workers=3).map(abs).batch(2).distribute(2, 0)
    plan = explained(data, capsys).partition("Plan:")[2]
    assert "filter(bool): streamed; user code, on threads (3); repeated by every rank" in plan
    assert "map(abs): streamed; user code, on the caller's thread\n" in plan
    assert "map(abs) runs only on the rows that batch(2) keeps" in plan


@pytest.mark.parametrize(
    "after",
    [
        lambda batches: batches,
        lambda batches: batches.shuffle().repeat(2),
        lambda batches: batches.distribute(2, 1),
        lambda batches: batches.zip(batches.rename("x", "y")),
        lambda batches: batches.filter(lambda x: True).shuffle(3),
        lambda batches: batches.cache().repeat(2),
    ],
)
@pytest.mark.filterwarnings("ignore:cache")
def test_batches_that_a_kernel_wrote_into_are_the_same_and_the_users_own(after):
    def read(**settings):
        rows = []
        with ds.config._changed(seed=1, block_rows=3, **settings):
            images = np.arange(22 * 1200).astype(np.uint8).reshape(22, 20, 20, 3)
            steps = [ds.vision.RandomHorizontalFlip(), ds.vision.Rescale(1, 0)]
            for row in after(ds.NumpySlicesDataset({"x": images}).map(steps).batch(4))():
                for batch in row:
                    assert batch.base is None or batch.base.nbytes == batch.nbytes
                    rows.append(batch.tobytes())
                    batch[...] = -1
        return rows

    assert read() == read(optimize=False)
