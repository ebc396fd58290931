import numpy as np
import pytest

import feedline.dataset as ds
from tests.engine.formats.record.samples import rows_of, schema_with

HOSTILE = "<script>\x1b[2J"


def forbidden(*_):
    pytest.fail("showing a dataset ran user code")


def test_head_is_the_start_of_the_first_epoch_and_uses_none_up():
    ds.config.set_seed(1)
    data, twin = (ds.NumpySlicesDataset({"x": range(20)}) for _ in range(2))
    assert (
        [row["x"] for row in data.head()]
        == [x for (x,) in twin()][:5]
        == [x for (x,) in data()][:5]
    )
    assert (data.head(0), len(data.head(99)), len(data.repeat().head(30))) == ([], 20, 30)


def test_head_leaves_a_single_pass_whole():
    data = ds.GeneratorDataset(iter(range(4)), ["x"])
    assert data.head(2) == [{"x": 0}, {"x": 1}]
    assert len(rows_of(data)) == 4


def test_repr_has_the_columns_and_the_types_that_are_known():
    data = ds.NumpySlicesDataset({"x": np.zeros((2, 3), "int8"), HOSTILE: ["a", "b"], "n": [1, 2]})
    assert repr(data.map(forbidden, "n")).endswith(r"with x: int8[3], <script>\x1b[2J: string, n>")
    schema = schema_with(a=("int8", [], {"nullable": True}), b="float32")
    assert repr(ds.GeneratorDataset(forbidden, schema=schema).take(1)).endswith(
        "with a: int8 or None, b: float32>"
    )


@pytest.mark.parametrize(
    "data",
    [
        ds.GeneratorDataset(forbidden, as_dict=True).batch(2),
        ds.NumpySlicesDataset([1]).flat_map(forbidden).map(forbidden),
        ds.NumpySlicesDataset([1]).filter(forbidden),
        ds.NumpySlicesDataset([1]).project("absent"),
    ],
    ids=range(4),
)
def test_showing_runs_no_user_code_and_raises_nothing(data):
    assert repr(data).startswith("<Dataset ") and "<td>" not in data._repr_html_()


def test_a_notebook_gets_a_table_of_escaped_text():
    data = ds.NumpySlicesDataset({HOSTILE: [HOSTILE], "chat": [[{HOSTILE: "x" * 10**6}]]})
    for page in (data._repr_html_(), data.head()._repr_html_()):
        assert page.count("&lt;script&gt;") == 3 and len(page) < 1000
        assert "<script" not in page and "\x1b" not in page
