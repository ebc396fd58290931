"""What MindSpore scripts expect of iterators over TFRecord files."""

from pathlib import Path

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.iterators import ITERATORS_LIST, _cleanup
from feedline.schema import Tensor, dtype
from tests.leaks import nothing_left

DIGITS = Path(__file__).parents[3] / "testdata/digits"


def digits(**arguments):
    return ds.TFRecordDataset([DIGITS / "test-0.tfrecord"], DIGITS / "schema.json", **arguments)


@pytest.mark.parametrize("names", [["image"], ["label"], ["label", "image"]])
def test_choosing_columns_late_equals_reading_only_those(names):
    late = digits(shuffle=False).create_tuple_iterator(names, num_epochs=1, output_numpy=True)
    early = digits(columns_list=names, shuffle=False).create_tuple_iterator(None, 1, True)
    pairs = list(zip(late, early, strict=True))
    assert len(pairs) == 357
    for one, other in pairs:
        assert len(one) == len(other) == len(names)
        assert all(map(np.array_equal, one, other))


def test_cells_are_tensors_unless_numpy_is_asked_for():
    image, label = next(digits().create_tuple_iterator())
    row = next(digits().create_dict_iterator())
    assert {type(image), type(label), *map(type, row.values())} == {Tensor}
    assert (image.dtype, image.asnumpy().shape, label.dtype) == (dtype.uint8, (8, 8), dtype.int64)


def test_the_registry_does_not_keep_iterators_alive_and_can_release_them():
    ITERATORS_LIST.clear()
    iterators = [digits().create_tuple_iterator() for _ in range(3)]
    next(iterators[0])
    del iterators[0]
    assert [entry() for entry in ITERATORS_LIST] == [None, *iterators]
    _cleanup()
    for iterator in iterators:
        with pytest.raises(AttributeError, match="object has no attribute 'depipeline'"):
            next(iterator)


@pytest.mark.parametrize("method", ["create_tuple_iterator", "create_dict_iterator"])
@pytest.mark.parametrize("flag", ["yes", 1])
def test_output_numpy_must_be_a_bool(method, flag):
    with pytest.raises(TypeError, match=f"Argument output_numpy with value {flag} is not of type"):
        getattr(digits(), method)(output_numpy=flag)


def test_abandoned_iterators_leave_nothing():
    data = digits().repeat().batch(4)
    with nothing_left():
        for _ in range(50):
            next(iter(data))


class Touchy:
    """A function that is falsy, and that raises when it is probed or copied."""

    def __getattr__(self, name):
        raise KeyError(name)

    def __bool__(self):
        return False

    def __call__(self, image):
        return image.sum()


def test_an_iterator_copies_the_tree_and_shares_its_functions():
    source, function = digits(), Touchy()
    mapped = source.map([function])
    with mapped.create_tuple_iterator() as iterator:
        assert iterator.dataset is not mapped
        assert iterator.dataset.children[0] is not source
        assert iterator.dataset.operations[0] is function
        assert next(iterator)[0].shape == ()
