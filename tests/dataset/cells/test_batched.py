import collections

import numpy as np
import pytest

import feedline.dataset as ds
from tests.engine.formats.record.samples import rows_of, schema_with

WORDS = ["a", "bb", "", "dddd\0", "é"]


def slices(**columns):
    return ds.NumpySlicesDataset(columns, shuffle=False)


def generated(cells, **options):
    return ds.GeneratorDataset([(cell,) for cell in cells], ["x"], shuffle=False, **options)


def plain(data):
    return [tuple(getattr(c, "tolist", lambda c=c: c)() for c in row) for row in data()]


def arguments_of(data, block_rows=8):
    seen = []
    with ds.config._changed(block_rows=block_rows):
        list(data.map(lambda x: seen.append(x) or [0] * len(x), batched=True))
    return seen


@pytest.mark.parametrize("block_rows", [1, 8])
@pytest.mark.parametrize(
    ("data", "kind", "item"),
    [
        (generated([1, 2]), np.ndarray, np.int64),
        (slices(x=np.zeros((2, 3))), np.ndarray, np.ndarray),
        (generated([[1, 2], [3, 4]]), list, np.ndarray),
        (generated([[1, 2], [3]]), list, np.ndarray),
        (slices(x=WORDS), list, str),
        (generated([b"a", b"b"]), list, bytes),
        (generated([["a"], ["b", "c"]]), list, list),
        (generated([[{"a": 1}], [None]]), list, list),
        (generated([{"a": "b"}] * 2), list, dict),
        (
            generated([1, 2], schema=schema_with(x=("int64", [], {"nullable": True}))),
            list,
            np.int64,
        ),
    ],
)
def test_the_form_of_a_column_does_not_depend_on_the_block(data, kind, item, block_rows):
    seen = arguments_of(data, block_rows)
    assert {(type(column), type(cell)) for column in seen for cell in column} == {(kind, item)}


def test_numbers_of_unlike_types_are_not_promoted():
    data = generated([2**60 + 1, 0.5, 3, 4])
    with ds.config._changed(block_rows=8):
        assert rows_of(data.map(lambda x: x, batched=True)) == rows_of(data)


def test_it_equals_the_map_and_filter_by_row():
    data = slices(text=WORDS * 4, n=range(20))
    by_row = data.filter(lambda n: n % 3 > 0, "n").map(
        lambda text, n: (text.item().upper(), [n] * (n % 4 + 1)), ["text", "n"]
    )
    batched = data.filter(lambda n: n % 3 > 0, "n", batched=True).map(
        lambda texts, ns: ([t.upper() for t in texts], [[n] * (n % 4 + 1) for n in ns]),
        ["text", "n"],
        batched=True,
    )
    assert rows_of(batched) == rows_of(by_row)
    ds.testing.check_same_output(batched, workers=[2], epochs=1)
    ds.testing.check_resume(batched, epochs=1)


def test_a_tokenizers_mapping_gives_dict_cells_or_with_as_dict_columns():
    def tokenize(texts):
        return collections.UserDict(ids=[list(map(ord, t)) for t in texts], n=list(map(len, texts)))

    data = slices(text=["ab", "c"])
    first = data.map(tokenize, batched=True).head(1)[0]["text"]
    assert {key: cell.tolist() for key, cell in first.items()} == {"ids": [97, 98], "n": 2}
    columns = data.map(
        lambda batch: tokenize(batch["text"]), None, ["ids", "n"], as_dict=True, batched=True
    )
    assert plain(columns) == [([97, 98], 2), ([99], 1)]


def test_a_function_may_write_to_its_argument():
    source = np.arange(4)
    data = slices(x=source).cache().map(lambda x: np.add(x, 1, out=x), batched=True)
    assert plain(data) == plain(data) == [(1,), (2,), (3,), (4,)]


@pytest.mark.filterwarnings("ignore:skip_errors")
@pytest.mark.parametrize("method", ["map", "filter"])
def test_only_the_bad_row_fails(method):
    data = getattr(slices(x=range(9)), method)(
        lambda xs: [1 // (x - 5) < 2 for x in xs.tolist()], batched=True
    )
    with ds.config._changed(block_rows=9):
        with pytest.raises(ds.PipelineError, match=r"row 5.*ZeroDivisionError"):
            list(data)
        assert len(plain(data.skip_errors())) == 8


@pytest.mark.parametrize(
    ("method", "function", "words"),
    [
        ("map", lambda x: x[:1], "each of 4 rows, but found 1"),
        ("map", lambda x: x.sum(), "found a single int64"),
        ("map", lambda x: None, "found a single NoneType"),
        ("map", lambda x: (x, x), "output_columns must name each"),
        ("map", lambda x: x + ds.rng().random(len(x)), "cannot draw"),
        ("filter", lambda x: np.flatnonzero(x >= 0), "expected a bool for each row"),
        ("filter", lambda x: True, "expected a bool for each row"),
        ("filter", lambda x: [True], "each of 4 rows, but found 1"),
    ],
)
def test_a_wrong_result_is_explained(method, function, words):
    data = getattr(slices(x=range(4)), method)(function, batched=True)
    with ds.config._changed(block_rows=4), pytest.raises(ds.PipelineError, match=words):
        list(data)


def test_draws_can_come_as_a_column():
    data = slices(x=range(9)).map(lambda x: (x, ds.rng().random()), "x", ["x", "u"])
    ds.testing.check_same_output(data.map(np.add, ["x", "u"], "x", batched=True), workers=[2])


@pytest.mark.parametrize(
    "build",
    [
        lambda data: data.map(lambda x: x - x.mean(), batched=True),
        lambda data: data.filter(lambda x: x >= x.max(), batched=True),
    ],
)
def test_a_result_that_depends_on_other_rows_is_found(build):
    with pytest.raises(AssertionError, match="differs"):
        ds.testing.check_same_output(build(slices(x=range(3))), workers=[1])
