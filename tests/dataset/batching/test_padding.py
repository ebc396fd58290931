"""`padded_batch`, and the padding of buckets."""

import numpy as np
import pytest

import feedline.dataset as ds
from tests.dataset.batching.checks import exact, numbered, read, source, table
from tests.rows import until_error, values


def padded(cells, how):
    ((batch,),) = source(table(x=cells)).padded_batch(len(cells), pad_info={"x": how})()
    return batch


def test_an_empty_shape_means_the_largest_as_in_mindspore():
    assert padded([[1], [2, 3]], ([], 9)).tolist() == [[1, 9], [2, 3]]


def test_no_pad_info_pads_nothing():
    with pytest.raises(ds.SchemaError, match="equal types and shapes"):
        read(source(numbered([1, 2])).padded_batch(2))


def test_an_empty_pad_info_passes_over_ragged_columns():
    rows = table(x=[[1], [2, 3]], y=[[4, 5], [6]])
    (batch,) = read(source(rows).padded_batch(2, pad_info={}, ragged="y"))
    assert (batch["x"].tolist(), batch["y"].tolist()) == ([[1, 0], [2, 3]], [[4, 5], [6]])


@pytest.mark.parametrize(
    ("kind", "value"),
    [(np.int64, 2**53 + 1), (np.uint64, 2**64 - 1), (np.float64, 0.1), (np.bool_, True)],
)
def test_pad_values_are_exact(kind, value):
    batch = padded([np.zeros(0, kind), np.zeros(1, kind)], (None, value))
    assert (batch.dtype, batch[0, 0].item()) == (kind, value)


@pytest.mark.parametrize(
    ("cell", "value"),
    [(np.uint8([1]), -1), ([1], 1.5), ([1], "a"), (["a"], 0), ([b"a"], "a"), (np.int8(1), 128)],
)
def test_a_pad_value_that_does_not_fit_is_an_error(cell, value):
    with pytest.raises(ds.SchemaError, match=r"column 'x': the pad value .* does not fit"):
        padded([cell], (None, value))


def test_bytes_keep_their_nuls_and_fixed_widths_grow():
    assert padded([[b"a\0"]], ([2], b"\0")).tolist() == [[b"a\0", b"\0"]]
    assert padded([[b"a\0"]], ([2], None)).tolist() == [[b"a\0", b""]]
    for cells in ([np.array([b"a"])] * 2, [np.array([b"a"]), np.array([b"bc"])]):
        batch = padded(cells, ([2], b"<pad>"))
        assert batch.dtype == "S5"
        assert batch.tolist() == [[cell[0], b"<pad>"] for cell in cells]


def test_an_empty_list_takes_the_type_of_its_neighbours():
    assert exact(padded([[], np.int8([[1, 2]])], None)) == exact(np.int8([[[0, 0]], [[1, 2]]]))


def test_dicts_are_padded_by_key():
    batch = padded([{"a": [1], "b": 1}, {"a": [2, 3], "b": 2}], None)
    assert (batch["a"].tolist(), batch["b"].tolist()) == ([[1, 0], [2, 3]], [1, 2])


@pytest.mark.parametrize(
    ("cells", "shape", "words"),
    [
        ([[1], [1]], [2, 2], r"shape \[2, 2\], but the cells have rank 1"),
        ([1, 1], [2], "rank 0"),
        ([[1], [[1]]], None, "row 1, .*equal types and ranks"),
        ([[1], [1.0]], None, "row 1, .*equal types and ranks"),
    ],
)
def test_cells_that_cannot_be_padded_are_named(cells, shape, words):
    with pytest.raises(ds.SchemaError, match=words):
        padded(cells, (shape, None))


def test_the_last_bucket_has_no_boundary_to_pad_to():
    data = source(numbered([1, 5])).project("x")
    data = data.bucket_batch_by_length(["x"], [4], [1, 1], None, {"x": ([None], 9)}, True)
    delivered, error = until_error(data())
    assert (delivered, error.record) == ([[[1, 9, 9]]], 1)
    assert "last bucket" in str(error)


def test_only_a_none_within_a_shape_reaches_the_boundary():
    rows = table(x=[[1], [2] * 5], y=[[3], [4]])
    pad_info = {"x": None, "y": ([2], 0)}
    data = source(rows).bucket_batch_by_length(["x"], [4], [1, 1], None, pad_info, True)
    assert values(data()) == [([[1]], [[3, 0]]), ([[2] * 5], [[4, 0]])]


def test_a_padded_batch_stays_indexed():
    data = source(numbered([1, 2, 1, 3]), "arrays").project("x").padded_batch(2, pad_info={})
    assert (len(data), data[1][0].asnumpy().tolist()) == (2, [[4, 0, 0], [5, 6, 7]])
