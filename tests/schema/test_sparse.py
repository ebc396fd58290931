import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from feedline.schema import Sparse

shapes = array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=4)
matrices = arrays(np.int16, shapes, elements=st.integers(-1, 2))


@given(matrices)
def test_dense_and_scipy_forms_agree(dense):
    sparse = Sparse.from_dense(dense)
    np.testing.assert_array_equal(sparse.to_dense(), dense, strict=True)
    np.testing.assert_array_equal(sparse.to_scipy().toarray(), dense, strict=True)
    assert Sparse.from_scipy(scipy.sparse.coo_matrix(dense)) == sparse
    assert pickle.loads(pickle.dumps(sparse)) == sparse


@given(matrices, st.data())
def test_it_indexes_as_an_array_does(dense, data):
    sparse = Sparse.from_dense(dense)
    part = data.draw(st.slices(len(dense)))
    np.testing.assert_array_equal(sparse[part].to_dense(), dense[part], strict=True)
    assert [row.to_dense().tolist() for row in sparse] == dense.tolist()
    if len(dense):
        picks = data.draw(st.lists(st.integers(-len(dense), len(dense) - 1)))
        np.testing.assert_array_equal(sparse[picks].to_dense(), dense[picks], strict=True)
        assert Sparse.from_rows(list(sparse)) == sparse


def test_a_vector_keeps_its_order_and_adds_up_repeats():
    vector = Sparse([1.0, 2.0, 4.0], [2, 0, 2], (3,))
    assert vector.indices.tolist() == [2, 0, 2]
    assert vector.to_dense().tolist() == [2, 0, 5]
    assert vector.to_scipy().toarray().tolist() == [[2, 0, 5]]
    with pytest.raises(TypeError, match="no rows"):
        vector[0]


def test_a_copy_shares_nothing():
    vector = Sparse([1], [0], (2,))
    vector.copy().data[:] = vector.to_scipy().data[:] = 7
    assert vector == Sparse([1], [0], (2,)) != Sparse([1], [0], (3,))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (([1], [3], (3,)), "indices"),
        (([1], [-1], (3,)), "indices"),
        (([1], [0.5], (3,)), "indices"),
        (([1, 2], [0], (3,)), "data"),
        ((["a"], [0], (3,)), "data"),
        (([1], [0], (2, 3)), "shape"),
        (([1], [0], ()), "shape"),
        (([1], [0], 3), "shape"),
        (([1], [0], (2.5,)), "shape"),
        (([1], [0], (1, 3), [0, 2]), "indptr"),
    ],
)
def test_a_bad_argument_is_named(arguments, name):
    with pytest.raises((TypeError, ValueError), match=f"Argument {name}"):
        Sparse(*arguments)


def test_only_like_rows_stack():
    with pytest.raises(ValueError, match="one size and type"):
        Sparse.from_rows([Sparse([1], [0], (2,)), Sparse([1], [0], (3,))])
    with pytest.raises(ValueError, match="1 or 2 dimensions"):
        Sparse.from_dense(np.ones((1, 1, 1)))
