import importlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import testing, text, vision
from feedline.dataset.transforms import Compose, OneHot, PadEnd, TypeCast


def same(found, expected, kind=None):
    np.testing.assert_array_equal(found, np.array(expected, kind), strict=True)


def mapped(cells, operations):
    data = ds.GeneratorDataset([(cell,) for cell in cells], "x", shuffle=False).map(operations)
    return [cell for (cell,) in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


@pytest.mark.parametrize("module", ["c_transforms", "transforms"])
def test_older_module_names(module):
    alias = importlib.import_module(f"feedline.dataset.transforms.{module}")
    assert (alias.OneHot, alias.__all__) == (OneHot, ds.transforms.__all__)


def test_type_cast_is_astype():
    same(TypeCast("int32")([1.7, -1.7]), [1, -1], np.int32)
    same(TypeCast(np.uint8)([-1, 300]), [255, 44], np.uint8)
    same(TypeCast(bool)(2.5), True)
    same(TypeCast(str)(["a"]), ["a"])
    assert [cell.dtype for cell in TypeCast("int8")(1, 2.0)] == [np.int8, np.int8]


def test_type_cast_keeps_ragged_and_sparse_cells():
    cells = [ds.Ragged.from_rows([[1.5], []]), ds.Sparse([2.5], [1], [3]), 3.5]
    ragged, sparse, scalar = mapped(cells, TypeCast("int8"))
    assert (ragged.tolist(), sparse.to_dense().tolist(), scalar) == ([[1], []], [0, 2, 0], 3)
    assert ragged.dtype == sparse.dtype == scalar.dtype == np.int8


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (1, [0, 1, 0]),
        ([[2]], [0, 0, 1]),
        ([0, 2], [[1, 0, 0], [0, 0, 1]]),
        ([[0], [2]], [[1, 0, 0], [0, 0, 1]]),
        ([], np.empty((0, 3))),
    ],
)
@pytest.mark.parametrize("kind", [np.uint8, np.uint64, np.int32])
def test_one_hot(labels, expected, kind):
    same(OneHot(3)(np.array(labels, kind)), expected, kind)


def test_one_hot_smoothing():
    np.testing.assert_allclose(OneHot(4, 0.2)(np.uint8(1)), [0.05, 0.85, 0.05, 0.05], strict=True)


def test_one_hot_with_more_classes_than_the_labels_type_can_count():
    assert OneHot(1000)(np.int8(100)).argmax() == 100


def test_pad_end():
    same(PadEnd([3, 1], 9)(np.int8([[1, 2], [3, 4]])), [[1], [3], [9]], np.int8)
    same(PadEnd([2])([1.5]), [1.5, 0])
    same(PadEnd([2], 2**62 + 1)([1]), [1, 2**62 + 1])
    same(PadEnd([2], "<pad>")(["a"]), ["a", "<pad>"])
    same(PadEnd([2])([b"a\0"]), [b"a\0", b""], object)
    same(PadEnd([2, 2])(ds.Ragged.from_rows([[1, 2, 3]])), [[1, 2], [0, 0]])
    same(PadEnd([2])(7), 7)


labels = st.lists(st.integers(0, 2), max_size=4)


@pytest.mark.parametrize("transform", [TypeCast("float16"), OneHot(3), PadEnd([3], 7)], ids=type)
@given(st.lists(labels.map(np.int16), max_size=9) | st.lists(labels | st.just(1), max_size=9))
def test_a_whole_column_gives_what_each_cell_does(transform, cells):
    for found, cell in zip(mapped(cells, transform), cells, strict=True):
        same(found, transform(cell))


@pytest.mark.parametrize(
    ("transform", "cell", "words"),
    [
        (TypeCast("int8"), "1", "string cannot be cast to int8"),
        (TypeCast("int8"), {"a": 1}, "dict cannot be cast"),
        (OneHot(3), [3], r"label 3 is outside \[0, 3\)"),
        (OneHot(3), [-1], "label -1 is outside"),
        (OneHot(3), [1.0], "must be integers, not float64"),
        (OneHot(3), [[0, 1], [1, 0]], r"shape \[2, 2\]"),
        (OneHot(3), {"a": 1}, "found a dict"),
        (PadEnd([2], -1), np.uint8([1]), "-1 does not fit uint8"),
        (PadEnd([2], 1), ["a"], "1 does not fit string"),
        (PadEnd([2]), [[1]], "has rank 2"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(transform, cell, words):
    with pytest.raises(ds.PipelineError, match=f"row 2, column 'x': .*{words}"):
        mapped([[1], [0], cell, [1]], transform)


@pytest.mark.parametrize(
    ("call", "error", "name"),
    [
        (lambda: TypeCast("int7"), ValueError, "data_type"),
        (lambda: OneHot(0), ValueError, "num_classes"),
        (lambda: OneHot(2, 1.5), ValueError, "smoothing_rate"),
        (lambda: PadEnd(2), TypeError, "pad_shape"),
        (lambda: PadEnd([0]), ValueError, "pad_shape"),
        (lambda: PadEnd([1], [0]), TypeError, "pad_value"),
        (lambda: Compose([]), ValueError, "transforms"),
        (lambda: Compose([1]), TypeError, "transforms"),
        (lambda: mapped([], Compose([OneHot])), TypeError, "operations"),
        (lambda: text.to_str([1]), TypeError, "array"),
        (lambda: text.to_str([b"a"], "nothing"), ValueError, "encoding"),
    ],
)
def test_a_bad_argument_is_named(call, error, name):
    with pytest.raises(error, match=f"Argument {name}"):
        call()


def test_compose_chains_functions_and_transforms():
    chain = Compose([lambda x: (x, 1.0), Compose([np.add, TypeCast("int8")]), OneHot(3)])
    same(chain(1), [0, 0, 1], np.int8)
    same(mapped([0, 1], chain), [[0, 1, 0], [0, 0, 1]], np.int8)
    assert len(chain.transforms) == 3


def test_compose_draws_as_the_list_does():
    ds.config.set_seed(1)
    steps = [vision.RandomHorizontalFlip(), lambda x: x + ds.rng().random()]
    images = [np.arange(4.0).reshape(2, 2)] * 20
    same(mapped(images, Compose(steps)), mapped(images, steps))
    data = ds.NumpySlicesDataset(images).map(Compose(steps))
    testing.check_same_output(data, workers=[2])


def test_text_and_bytes_convert_without_losing_a_character():
    same(text.to_str(np.array([[b"a", b"\xc3\xa9"]])), [["a", "é"]])
    same(text.to_bytes(np.array("é\0", object), "latin-1"), b"\xe9\0", object)
    assert text.to_str([b"a\0"]).tolist() == ["a\0"]
    assert text.to_str(np.empty((0, 2), object)).shape == (0, 2)
    assert mapped(["é"], [text.to_bytes, text.to_str]) == ["é"]
    with pytest.raises(UnicodeDecodeError):
        text.to_str([b"\xe9"])


def test_converted_text_passes_through():
    words, blobs = np.array(["a"]), np.array([b"a"])
    assert text.to_str(words) is words
    assert text.to_bytes(blobs) is blobs


def test_text_conversions_keep_the_rows_of_a_ragged_batch():
    words = ds.Ragged.from_rows([["é", "b"], [], ["c"]])
    encoded = ds.text.to_bytes(words)
    assert encoded.tolist() == [["é".encode(), b"b"], [], [b"c"]]
    assert ds.text.to_str(encoded) == words
