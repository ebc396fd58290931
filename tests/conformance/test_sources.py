"""What scripts written for MindSpore rely on in `GeneratorDataset` and `NumpySlicesDataset`."""

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset import testing
from feedline.schema import dtype
from tests.conformance.scripts import dicts, epochs, first, numbers, stream, values


class Iterable:
    def __iter__(self):
        yield 2


class Callable:
    def __call__(self):
        yield 3


class Everything(Iterable, Callable):
    def __getitem__(self, index):
        return 1

    def __len__(self):
        return 1


def test_getitem_comes_before_iter_and_iter_before_call():
    class Both(Iterable, Callable):
        pass

    sources = [Everything(), Both(), Callable()]
    assert [values(ds.GeneratorDataset(source, "x")) for source in sources] == [[1], [2], [3]]


def test_a_source_that_rewinds_itself_in_iter():
    class Rewinding:
        def __iter__(self):
            self.index = 0
            return self

        def __next__(self):
            if self.index == 30:
                raise StopIteration
            self.index += 1
            return (self.index,)

    data = ds.GeneratorDataset(Rewinding(), "x").take(99)
    assert epochs(data, 2) == [list(range(1, 31))] * 2
    testing.check_resume(data.batch(8))


def test_a_function_is_called_for_every_pass():
    calls = iter(range(9))
    data = ds.GeneratorDataset(lambda: [next(calls)], "x").repeat(2)
    assert epochs(data, 2) == [[0, 1], [2, 3]]


def test_a_generator_object_gives_one_pass():
    data = ds.GeneratorDataset((n for n in range(2)), "x")
    assert data.output_shapes() == [[]]
    assert values(data) == [0, 1]
    with pytest.raises(RuntimeError, match="only one pass"):
        values(data)


def test_a_stream_ignores_shuffle_and_is_cut_by_num_samples():
    assert values(stream(range(50), shuffle=True, num_samples=9)) == list(range(9))
    assert values(stream(range(3), num_samples=0)) == [0, 1, 2]


@pytest.mark.parametrize("options", [{"sampler": [0]}, {"num_shards": 2, "shard_id": 0}], ids=list)
def test_a_stream_takes_no_sampler_or_shards(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        stream([1], **options)


def test_a_tuple_or_list_is_one_cell_for_each_column():
    assert values(stream([(1, 2), [3, 4]], ["x", "y"])) == [1, 3]
    assert values(stream([np.array([1, 2]), 3])) == [[1, 2], 3]
    with pytest.raises(RuntimeError, match="found 2"):
        values(stream([[1, 2]]))


def test_types_are_checked_and_never_cast():
    assert first(stream([(1, 2)], ["x", "y"], column_types=[dtype.int64, None])) == [
        ("x", 1),
        ("y", 2),
    ]
    with pytest.raises(RuntimeError, match="expected int32, found int64"):
        values(stream([1], column_types=[dtype.int32]))


def test_a_schema_gives_names_and_types_but_not_shapes():
    schema = ds.Schema()
    schema.add_column("y", dtype.int64, [5])
    assert first(stream([1], None, schema=schema)) == [("y", 1)]
    with pytest.raises(RuntimeError, match="expected int64"):
        values(stream([0.5], None, schema=schema))


def test_a_reused_buffer_changes_no_earlier_row():
    def reusing():
        buffer = np.zeros(1, int)
        for buffer[0] in range(20):
            yield (buffer,)

    assert values(ds.GeneratorDataset(reusing, "x")) == [[n] for n in range(20)]


def test_more_workers_than_cores_are_accepted():
    options = {"num_parallel_workers": 64, "python_multiprocessing": False, "max_rowsize": 6}
    assert values(ds.GeneratorDataset([1, 2], "x", shuffle=False, **options)) == [1, 2]


@pytest.mark.parametrize(
    ("data", "names", "row"),
    [
        ([[1, 2], [3, 4]], None, [("column_0", [1, 2])]),
        (np.array([5, 6]), "x", [("x", 5)]),
        (([1, 2], ["a", "b"]), None, [("column_0", 1), ("column_1", "a")]),
        ({"b": [1], "a": [2]}, None, [("b", 1), ("a", 2)]),
        ({"b": [1], "a": [2]}, ["p", "q"], [("p", 1), ("q", 2)]),
    ],
)
def test_slices(data, names, row):
    assert first(ds.NumpySlicesDataset(data, names, shuffle=False)) == row


@pytest.mark.parametrize("data", [[], {}, ([1], [1, 2]), {"a": [1], "b": []}], ids=repr)
def test_empty_or_uneven_data_is_refused(data):
    with pytest.raises(ValueError, match="Argument data"):
        ds.NumpySlicesDataset(data)


def test_no_shuffle_argument_means_a_shuffle_without_duplicates():
    one, two = epochs(numbers(50, shuffle=None), 2)
    assert sorted(one) == sorted(two) == list(range(50)) != one != two
    assert len(set(values(numbers(50, shuffle=None, num_samples=40)))) == 40


def test_shards_stride_and_wrap_and_num_samples_caps_each():
    def shards(**options):
        return [values(numbers(7, num_shards=3, shard_id=k, **options)) for k in range(3)]

    assert shards() == shards(num_samples=0) == [[0, 3, 6], [1, 4, 0], [2, 5, 1]]
    assert shards(num_samples=2) == [[0, 3], [1, 4], [2, 5]]


def test_unseeded_shards_share_one_order_in_each_epoch():
    left, right = (epochs(numbers(40, shuffle=None, num_shards=2, shard_id=k), 2) for k in (0, 1))
    assert sorted(left[0] + right[0]) == sorted(left[1] + right[1]) == list(range(40))
    assert left[0] != left[1]


@pytest.mark.parametrize(
    "options",
    [
        {"num_shards": 2},
        {"shard_id": 0},
        {"sampler": ds.RandomSampler(), "shuffle": False},
        {"sampler": ds.RandomSampler(), "num_samples": 1},
        {"sampler": ds.RandomSampler(), "num_shards": 2, "shard_id": 0},
    ],
    ids=lambda options: "+".join(options),
)
def test_arguments_that_do_not_go_together(options, tmp_path):
    with pytest.raises(ValueError, match="together"):
        ds.GeneratorDataset([1], "x", **options)
    (tmp_path / "class").mkdir()
    (tmp_path / "class" / "0.jpg").write_bytes(b"0")
    with pytest.raises(RuntimeError, match="together"):
        ds.ImageFolderDataset(tmp_path, **options)


def test_positional_order():
    generated = ds.GeneratorDataset([5, 6, 7, 8], ["x"], None, None, 1, 1, False, None, 2, 1, False)
    sliced = ds.NumpySlicesDataset([5, 6, 7, 8], ["x"], 1, 1, False, None, 2, 1)
    assert dicts(generated) == dicts(sliced) == [{"x": 6}]
