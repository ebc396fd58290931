"""Values to arrays, arrays to other types, and values to a column's cells."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.schema import Ragged, SchemaError, Sparse, Tensor, dtype
from feedline.schema.arrays import as_array, as_plain, cast_exactly
from feedline.schema.column import ColumnSpec, conform, mismatch
from feedline.schema.types import to_dtype, type_of

INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("spelling", ["float32", "f4", ">f4", np.float32, dtype.float32])
def test_spellings_of_a_type(spelling):
    assert to_dtype(spelling) == np.float32


def test_text_and_bytes_are_two_types_at_any_width():
    assert to_dtype(str) == to_dtype("U5") == to_dtype("string") == dtype.string
    assert to_dtype(bytes) == to_dtype("S5") == dtype.bytes != dtype.string
    assert to_dtype("bool") == to_dtype(bool) == dtype.bool_


@pytest.mark.parametrize("spelling", [None, 3, dict, complex, "nothing", "f4,f4"], ids=repr)
def test_what_is_no_type(spelling):
    with pytest.raises((TypeError, ValueError), match="Argument kind"):
        to_dtype(spelling, "kind")


@pytest.mark.parametrize(
    ("value", "kind", "shape"),
    [
        (1, dtype.int64, ()),
        (1.0, dtype.float64, ()),
        (True, dtype.bool_, ()),
        ([[1], [2]], dtype.int64, (2, 1)),
        (Tensor([1], "int8"), dtype.int8, (1,)),
        (np.ones(2, ">i2"), dtype.int16, (2,)),
        (np.array([1, 2], object), dtype.int64, (2,)),
        ("a", dtype.string, ()),
        (np.empty(0, "U3"), dtype.string, (0,)),
        (bytearray(b"ab"), dtype.bytes, ()),
        ([b"a", b""], dtype.bytes, (2,)),
    ],
)
def test_the_type_of_a_value(value, kind, shape):
    array = as_array(value)
    assert (type_of(array), array.shape) == (kind, shape)


@pytest.mark.parametrize(
    "value",
    [
        None,
        {1},
        1j,
        [[1], [2, 3]],
        [1, "a"],
        ["a", b"a"],
        [1, None],
        2**64,
        [2**53 + 1, 0.5],
        [2**63 + 1, -1],
        np.ma.array([1], mask=[True]),
    ],
    ids=repr,
)
def test_what_no_cell_can_hold(value):
    with pytest.raises((TypeError, ValueError)):
        as_array(value)


@given(st.lists(st.text("a\0é"), min_size=1) | st.lists(st.binary(max_size=3), min_size=1))
def test_text_and_bytes_come_back_unaltered(values):
    assert as_plain(as_array(values)).tolist() == values


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("target", [*INTEGERS, dtype.float32, dtype.float64])
def test_an_integer_is_cast_only_if_it_stays_the_same(source, target):
    for value in (np.iinfo(source).min, np.iinfo(source).max, 1):
        array = np.array([value], source)
        if array.astype(target).item() == value:
            assert cast_exactly(array, target).item() == value
        else:
            with pytest.raises(ValueError, match=str(value)):
                cast_exactly(array, target)


@pytest.mark.parametrize(
    ("value", "kind"),
    [(0.5, "int8"), (np.nan, "int64"), (2.0**63, "int64"), (1e300, "float32"), (2, "bool")],
)
def test_numbers_that_do_not_fit(value, kind):
    with pytest.raises(ValueError, match=f"expected {kind}"):
        cast_exactly(np.array(value), to_dtype(kind))


def test_floats_may_round():
    narrowed = cast_exactly(np.array([0.1, np.inf, np.nan]), dtype.float32)
    np.testing.assert_array_equal(narrowed, np.float32([0.1, np.inf, np.nan]), strict=True)


def test_a_value_takes_its_columns_form():
    def cell(value, *spec, **options):
        return conform(value, ColumnSpec("x", dtype.int8, *spec, **options))

    assert cell(None, (2,), default=7).tolist() == [7, 7]
    assert (cell([], (-1, 3)).shape, cell([]).dtype) == ((0, 3), np.int8)
    assert cell([[1], [], [2, 3]], (), ragged_rank=2) == Ragged.from_rows([[1], [], [2, 3]])
    assert cell([0, 4], (2,), sparse=True) == Sparse([4], [1], (2,))
    for value, words in [(None, "no default"), ([300], "found 300"), ([1, 2], r"shape \[2\]")]:
        with pytest.raises(SchemaError, match=f"column 'x'.*{words}"):
            cell(value, (1,))


def test_a_mismatch_says_what_was_expected_and_found():
    spec = ColumnSpec("x", dtype.int8, (-1, 2))
    assert mismatch(np.ones((5, 2), np.int8), spec) is None
    for cell in (np.ones((5, 3), np.int8), np.ones(2, np.int8), {}, Sparse([], [], (2,))):
        assert mismatch(cell, spec)
    assert str(mismatch(np.ones((1, 2), np.int16), spec)) == (
        "column 'x': expected int8 of shape [-1, 2], found int16 of shape [1, 2]"
    )
