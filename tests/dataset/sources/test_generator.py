import sqlite3

import numpy as np
import pytest

import feedline.dataset as ds
from tests.rows import indexed, until_error, values


def only_cell(value):
    return next(ds.GeneratorDataset(lambda: [(value,)], "x")())[0]


@pytest.mark.parametrize(
    ("value", "kind", "shape"),
    [
        (1, "int64", ()),
        (0.5, "float64", ()),
        (True, "bool", ()),
        ("né", "U2", ()),
        (b"a\0", "O", ()),
        ("a\0", "O", ()),
        ([[1, 2]], "int64", (1, 2)),
        (np.array([b"ab"]), "S2", (1,)),
        (np.float16(2), "float16", ()),
    ],
)
def test_values_become_arrays_unaltered(value, kind, shape):
    cell = only_cell(value)
    assert (cell.dtype, cell.shape) == (kind, shape)
    assert cell.tolist() == (value.tolist() if hasattr(value, "tolist") else value)


def test_a_dict_stays_a_dict_of_arrays():
    cell = only_cell({"a": 1, "b": {"c": [2.0]}})
    assert cell["a"].dtype == np.int64 and cell["b"]["c"].tolist() == [2.0]


def test_cells_are_never_promoted_to_match_their_neighbours():
    rows = [1, 2.5, np.int8(3), True, "a", "longer", b"\0"] * 30
    cells = [cell for (cell,) in ds.GeneratorDataset(lambda: rows, "x")()]
    assert [cell.dtype for cell in cells] == ["i8", "f8", "i1", "?", "U1", "U6", "O"] * 30


def test_a_reused_buffer_and_a_map_that_writes_change_nothing_else():
    def reusing():
        buffer = np.zeros(2, np.int64)
        for number in range(100):
            buffer[:] = number
            yield buffer

    def vandal(x):
        x += 1000
        return x

    assert values(ds.GeneratorDataset(reusing, "x")) == [[n, n] for n in range(100)]
    source = [np.array([number]) for number in range(3)]
    data = ds.GeneratorDataset(source, "x", shuffle=False).map(vandal).repeat(2)
    assert values(data) == [[1000], [1001], [1002]] * 2


def test_sequences_shuffle_by_default_and_streams_never_do():
    ds.config.set_seed(0)
    shuffled = values(ds.GeneratorDataset(range(30), "x"))
    assert shuffled != sorted(shuffled) == list(range(30))
    assert values(ds.GeneratorDataset(lambda: range(30), "x", shuffle=True, num_samples=3)) == [
        0,
        1,
        2,
    ]


def test_a_generator_object_gives_one_pass_which_the_getters_do_not_use_up():
    data = ds.GeneratorDataset(({"x": n} for n in range(3)), as_dict=True)
    assert (data.get_col_names(), data.output_shapes()) == (["x"], [[]])
    assert values(data) == [0, 1, 2]
    assert "cache()" in str(until_error(data)[1])


def test_an_iterator_that_rewinds_itself_gives_many_passes():
    class Rewinding:
        def __iter__(self):
            self.left = [2, 1]
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            return self.left.pop()

    assert values(ds.GeneratorDataset(Rewinding(), "x").repeat(2)) == [1, 2, 1, 2]


def test_thread_bound_objects_work():
    database = sqlite3.connect(":memory:")
    data = ds.GeneratorDataset(lambda: database.execute("select 1 union select 2"), "x")
    doubled = data.map(lambda x: database.execute("select ? * 2", [int(x)]).fetchone())
    assert values(doubled.map(ds.transforms.TypeCast("int8")).batch(2)) == [[2, 4]]
    database.close()


def test_a_slow_source_does_not_hold_back_its_first_row():
    def rows():
        yield 1
        pytest.fail("the second row was needed for the first")

    assert next(ds.GeneratorDataset(rows, "x").map(abs)())[0] == 1


def test_types_are_checked_and_type_empty_lists():
    rows = [([1],), ([],), ([0.5],)]
    iterator = ds.GeneratorDataset(lambda: rows, "x", ["int64"])()
    assert [next(iterator)[0].dtype for _ in range(2)] == [np.int64, np.int64]
    assert until_error(iterator, ds.SchemaError)[1].record == 2


def test_dict_rows_lose_no_key_silently():
    rows = [{"a": 1, "b": 2}, {"b": 4, "a": 3}, {"a": 5, "b": 6, "c": 7}]
    delivered, error = until_error(ds.GeneratorDataset(rows, as_dict=True, shuffle=False))
    assert delivered == [(1, 2), (3, 4)] and error.column == "c"
    assert values(ds.GeneratorDataset(rows, ["b"], as_dict=True, shuffle=False)) == [2, 4, 6]


def test_a_dataset_is_a_source():
    assert values(ds.GeneratorDataset(indexed(3), "y").repeat(2)) == [0, 1, 2] * 2


@pytest.mark.parametrize("is_indexed", [True, False])
def test_sources_draw_from_rng(is_indexed):
    class Noise:
        def __len__(self):
            return 20

        def __getitem__(self, index):
            return ds.rng().random()

    ds.config.set_seed(0)
    source = Noise() if is_indexed else lambda: (ds.rng().random() for _ in range(20))
    data = ds.GeneratorDataset(source, "x", shuffle=False)
    first, second = values(data), values(data)
    assert len({*first, *second}) == 40 and values(data.create_tuple_iterator()) == first
    with pytest.raises(RuntimeError, match="only inside a function"):
        ds.rng()


def test_an_item_that_is_sampled_twice_draws_anew_and_so_does_each_shard():
    class Noise(list):
        def __getitem__(self, index):
            return ds.rng().random()

    assert len(set(values(ds.GeneratorDataset(Noise("ab"), "x", sampler=[0, 0, 0])))) == 3
    shards = [ds.GeneratorDataset(Noise("abcd"), "x", num_shards=2, shard_id=n) for n in range(2)]
    assert len({*values(shards[0]), *values(shards[1])}) == 4


def test_a_shuffled_dataset_as_a_source_resumes_and_shards_without_a_seed():
    shuffled = indexed(40).shuffle()
    data = ds.GeneratorDataset(shuffled, "x")
    ds.testing.check_resume(data, max_steps=3)
    assert values(data) != values(data)
    shards = [values(ds.GeneratorDataset(shuffled.shard(2, n), "x")) for n in range(2)]
    assert sorted(shards[0] + shards[1]) == list(range(40))
