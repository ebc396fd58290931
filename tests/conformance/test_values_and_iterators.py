"""What scripts written for MindSpore rely on in cells, errors and iterators."""

import weakref

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine import iterators
from feedline.schema import dtype
from tests.conformance.scripts import abc, dicts, numbers, stream, values


@pytest.mark.parametrize(
    ("value", "kind", "shape"),
    [
        (1, np.int64, ()),
        (0.5, np.float64, ()),
        (True, np.bool_, ()),
        ("né", "U2", ()),
        (b"a\0", object, ()),
        (np.array([b"ab"]), "S2", (1,)),
        ([[1, 2]], np.int64, (1, 2)),
        (np.float16(1), np.float16, ()),
    ],
)
def test_cells_are_arrays(value, kind, shape):
    cell = dicts(stream([(value,)]))[0]["x"]
    assert (cell.dtype, cell.shape) == (kind, shape)
    # Only a subclass can keep `np.frombuffer` from reading an object array's pointers.
    assert isinstance(cell, np.ndarray) if kind is object else type(cell) is np.ndarray
    assert cell.tolist() == (value.tolist() if isinstance(value, np.ndarray) else value)


def test_a_dict_stays_a_dict_with_converted_leaves():
    cell = dicts(stream([({"a": 1, "b": {"c": "s"}},)]))[0]["x"]
    assert (cell["a"].dtype, cell["b"]["c"].dtype) == (np.int64, "U1")


@pytest.mark.parametrize("value", [None, {1}, 1j, [[1], [2, 3]]], ids=repr)
def test_what_cannot_be_a_cell_fails_on_iteration(value):
    data = stream([(value,)])
    with pytest.raises(RuntimeError, match="column 'x'"):
        dicts(data)


@pytest.mark.parametrize("error", [KeyError, StopIteration])
def test_an_exception_in_user_code_keeps_its_text(error):
    def fail(x):
        raise error("my own words")

    with pytest.raises(RuntimeError, match="my own words"):
        dicts(numbers().map(fail))


def test_rows_are_tuples_or_dicts_in_column_order():
    assert next(abc().create_tuple_iterator(output_numpy=True)) == (1, 4, 7)
    assert next(abc().create_tuple_iterator(["c", "a"], -1, True, True)) == (7, 1)
    assert list(next(abc().project(["c", "a"]).create_dict_iterator())) == ["c", "a"]


@pytest.mark.parametrize("flag", [False, None])
def test_numbers_are_tensors_and_text_is_numpy(flag):
    data = stream([(np.float32([2]), "s")], ["x", "y"])
    number, word = next(data.create_tuple_iterator(output_numpy=flag))
    assert (number.asnumpy().tolist(), number.shape, number.item()) == ([2], (1,), 2)
    assert number.dtype == dtype.float32
    assert isinstance(word, np.ndarray)


@pytest.mark.parametrize("method", ["create_tuple_iterator", "create_dict_iterator"])
def test_a_flag_must_be_a_bool(method):
    with pytest.raises(TypeError, match="Argument output_numpy with value 123 is not of type"):
        getattr(numbers(), method)(output_numpy=123)


def test_epochs_end_with_stop_iteration_and_break_keeps_the_place():
    rows = numbers(3).create_tuple_iterator(num_epochs=2, output_numpy=True)
    for _ in rows:
        break
    assert [list(rows), list(rows)] == [[(1,), (2,)], [(0,), (1,), (2,)]]
    for _ in range(2):
        with pytest.raises(RuntimeError, match="EOF buffer encountered"):
            next(rows)


def test_an_iterator_is_endless_by_default_and_iter_gives_one_epoch():
    rows = numbers(2).create_dict_iterator()
    assert [len(list(rows)) for _ in range(5)] == [2] * 5
    once = iter(numbers(2))
    assert len(list(once)) == 2
    with pytest.raises(RuntimeError, match="EOF"):
        next(once)


@pytest.mark.parametrize("method", ["stop", "release"])
def test_a_stopped_iterator(method):
    rows = abc().create_tuple_iterator()
    assert (len(rows.get_next()), rows.get_col_names()) == (3, ["a", "b", "c"])
    getattr(rows, method)()
    getattr(rows, method)()
    with pytest.raises(AttributeError, match="object has no attribute 'depipeline'"):
        next(rows)


def test_the_registry_holds_iterators_weakly():
    dropped, kept = iter(numbers()), iter(numbers())
    next(dropped)
    references = iterators.ITERATORS_LIST[-2:]
    assert references == [weakref.ref(dropped), weakref.ref(kept)]
    del dropped
    assert [reference() for reference in references] == [None, kept]
    iterators._cleanup()
    with pytest.raises(AttributeError, match="depipeline"):
        next(kept)


def test_the_tree_is_copied_but_a_callable_is_neither_copied_nor_probed():
    class Touchy(dict):
        __getattr__ = dict.__getitem__

        def __call__(self, x):
            return x + 1

    operation = Touchy()
    data = numbers(2).map(operation).batch(2)
    copied = data.create_tuple_iterator().dataset
    assert copied is not data and copied.children[0] is not data.children[0]
    assert copied.children[0].operations[0] is operation
    assert values(data) == [[1, 2]]


def test_two_consumers_may_share_a_dataset():
    data = numbers(2)
    assert values(data + data) == [0, 1, 0, 1]
    assert values(ds.zip((data, data.rename("x", "y")))) == values(data) == [0, 1]
