import numpy as np
import pytest
import scipy.sparse

import feedline.dataset as ds
from tests.rows import values


@pytest.mark.parametrize(
    ("data", "names", "columns", "rows"),
    [
        ([[1, 2], [3, 4]], None, ["column_0"], [[1, 2], [3, 4]]),
        (([1, 2], ["a", "bc"]), None, ["column_0", "column_1"], [(1, "a"), (2, "bc")]),
        ({"b": [1], "a": [2]}, None, ["b", "a"], [(1, 2)]),
        ({"b": [1], "a": [2]}, ["x", "y"], ["x", "y"], [(1, 2)]),
        ({"b": [1], "a": [2]}, ["a", "b"], ["a", "b"], [(2, 1)]),
        ([[1], [2, 3]], "x", ["x"], [[1], [2, 3]]),
        (np.array(["a", "long"]), "x", ["x"], ["a", "long"]),
        (np.arange(2, dtype=">i4"), "x", ["x"], [0, 1]),
        ([b"\0", b"a\0"], "x", ["x"], [b"\0", b"a\0"]),
    ],
)
def test_forms_of_data(data, names, columns, rows):
    dataset = ds.NumpySlicesDataset(data, names, shuffle=False)
    assert (dataset.get_col_names(), values(dataset)) == (columns, rows)


def test_ragged_and_sparse_columns_batch_as_themselves():
    ragged, dense = ds.Ragged.from_rows([[1], [], [2, 3]]), np.eye(3)
    data = ds.NumpySlicesDataset((ragged, scipy.sparse.csr_array(dense)), shuffle=False)
    lists, matrix = next(data.batch(3)())
    assert lists == ragged and np.array_equal(matrix.to_dense(), dense)
    assert len(values(data.validate(data.schema).project("column_0"))) == 3


def test_a_memory_map_is_sliced_in_place(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(6).reshape(3, 2))
    (batch,) = next(
        ds.NumpySlicesDataset(np.load(tmp_path / "x.npy", "r"), shuffle=False).batch(3)()
    )
    assert type(batch) is np.ndarray and batch.flags.writeable and batch[2, 1] == 5


def test_shards_wrap_to_equal_lengths_and_share_one_order():
    shards = [values(ds.NumpySlicesDataset(range(10), num_shards=4, shard_id=n)) for n in range(4)]
    dealt = [row for turn in zip(*shards, strict=True) for row in turn]
    assert sorted(dealt[:10]) == list(range(10)) and dealt[10:] == dealt[:2]


def test_num_samples_repeats_no_row():
    assert len(set(values(ds.NumpySlicesDataset(range(50), num_samples=40)))) == 40


def test_a_list_of_ragged_cells_stays_ragged_even_if_they_are_even():
    cells = [ds.Ragged.from_rows([[1], [2]]), ds.Ragged.from_rows([[3], [4]])]
    assert [cell for (cell,) in ds.NumpySlicesDataset(cells, shuffle=False)] == cells


@pytest.mark.parametrize("column", [[1, None, 2**60 + 1], [None, "a"], [[1], None, [2, 3]]])
def test_none_in_a_list_is_a_null(column, tmp_path):
    data = ds.NumpySlicesDataset({"x": column}, shuffle=False)
    data.save(tmp_path / "saved")
    for rows in data, data.cache(), ds.RecordDataset(tmp_path / "saved", shuffle=False):
        assert [x if x is None else x.tolist() for (x,) in rows.with_output("numpy")] == column
    with pytest.raises(ds.SchemaError, match="filter or map them away"):
        list(data.batch(3))
    kept = data.filter(lambda x: x is not None).batch(1).with_output("numpy")
    assert [x.tolist() for (x,) in kept] == [[x] for x in column if x is not None]
