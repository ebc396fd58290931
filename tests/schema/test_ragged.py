import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.schema import Ragged, Sparse

flat = st.lists(st.lists(st.integers(-9, 9), max_size=4), max_size=5)
nested = st.lists(flat, max_size=4)


def test_the_parts():
    ragged = Ragged.from_rows([[1, 2], [], [3]], "int8")
    assert (ragged.values.tolist(), ragged.offsets.tolist()) == ([1, 2, 3], [0, 2, 2, 3])
    assert (ragged.lengths.tolist(), ragged.shape, ragged.dtype) == ([2, 0, 1], (3, None), np.int8)
    assert ragged.nbytes == 3 + 4 * 8
    assert ragged == Ragged([1, 2, 3], [0, 2, 2, 3]) == pickle.loads(pickle.dumps(ragged))
    assert ragged != Ragged([1, 2, 3], [0, 1, 2, 3])
    assert ragged != Ragged([1, 2, 4], [0, 2, 2, 3])


@given(flat | nested, st.data())
def test_it_indexes_as_a_list_does(rows, data):
    ragged = Ragged.from_rows(rows)
    assert ragged.tolist() == rows
    part = data.draw(st.slices(len(rows)))
    assert ragged[part].tolist() == rows[part]
    assert ragged[[]].tolist() == []
    if rows:
        picks = data.draw(st.lists(st.integers(-len(rows), len(rows) - 1), min_size=1))
        assert ragged[picks].tolist() == [rows[pick] for pick in picks]
        assert ragged[picks[0]].tolist() == rows[picks[0]]
    with pytest.raises(IndexError):
        ragged[len(rows)]


def test_long_rows_are_picked_like_short_ones():
    rows = [np.arange(1000), np.arange(2000)]
    ragged = Ragged.from_rows(rows)
    assert ragged[[1, 0, 1]] == Ragged.from_rows([rows[1], rows[0], rows[1]])
    assert ragged[np.array([False, True])] == Ragged.from_rows(rows[1:])
    assert len(ragged[[]]) == 0


@given(flat, st.integers(0, 2))
def test_padding(rows, extra):
    width = max(map(len, rows), default=0) + extra
    padded = Ragged.from_rows(rows).to_padded(-1, width)
    assert padded.tolist() == [row + [-1] * (width - len(row)) for row in rows]


def test_padding_of_sub_sequences_text_and_bytes():
    assert Ragged.from_rows([[[1], [2, 3]], []]).to_padded(9).tolist() == [
        [[1, 9], [2, 3]],
        [[9, 9], [9, 9]],
    ]
    assert Ragged.from_rows([["a"], []]).to_padded("<pad>").tolist() == [["a"], ["<pad>"]]
    assert Ragged.from_rows([[b"a\0"], []]).to_padded().tolist() == [[b"a\0"], [b""]]


def test_padding_alters_no_value():
    ragged = Ragged.from_rows([[1, 2], [3]], "uint8")
    with pytest.raises(ValueError, match="length is 1, but a row has 2"):
        ragged.to_padded(length=1)
    with pytest.raises(ValueError, match="uint8, found -1"):
        ragged.to_padded(-1)
    assert Ragged.from_rows([[1], []]).to_padded(2**62 + 1)[1, 0] == 2**62 + 1


def test_rows_of_sparse_vectors():
    vector = Sparse([5], [1], (2,))
    ragged = Ragged.from_rows([[vector, vector], []])
    assert ragged.tolist() == [[[0, 5], [0, 5]], []]
    assert ragged.to_padded().shape == (2, 2, 2)
    assert ragged.to_padded(-1)[1].tolist() == [[-1, -1], [-1, -1]]


def test_an_empty_list_takes_the_type_of_the_other_rows():
    ragged = Ragged.from_rows([[], np.ones((2, 3), np.int8)])
    assert (ragged.dtype, ragged.shape) == (np.int8, (2, None, 3))


def test_a_copy_shares_nothing():
    ragged = Ragged.from_rows([[[1]], [[2]]])
    ragged.copy().values.values[:] = 0
    assert ragged.tolist() == [[[1]], [[2]]]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([np.ones(1, np.int8), np.ones(1, np.int16)], "int16 .* and int8"),
        ([np.ones((1, 2)), np.ones((1, 3))], r"\(2,\) and .*\(3,\)"),
        ([[1], ["a"]], "int and str"),
        ([1, 2], "Argument rows"),
        (["ab", "c"], "Argument rows"),
        ([[[1], 2]], "Argument rows"),
    ],
)
def test_rows_that_do_not_go_together(rows, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Ragged.from_rows(rows)


def test_rows_may_come_from_a_generator():
    assert Ragged.from_rows([n] * n for n in range(3)).tolist() == [[], [1], [2, 2]]


@pytest.mark.parametrize("offsets", [[], [1, 2], [0, 1], [0, 3, 2], [0.0, 2.0], [[0, 2]]], ids=str)
def test_bad_offsets(offsets):
    with pytest.raises((TypeError, ValueError), match="Argument offsets"):
        Ragged([1, 2], offsets)
