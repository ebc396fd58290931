"""Text files that pandas writes, beside pandas' own readers."""

import numpy as np
import pandas as pd
import pytest

import feedline.dataset as ds

ROWS = 2000


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "count": random.integers(-(2**62), 2**62, ROWS),
            "size": random.normal(size=ROWS) * 10.0 ** random.integers(-9, 9, ROWS),
            "flag": random.random(ROWS) < 0.5,
            "note": ["n" + "".join(random.choice(list('aé ,;"\n\t'), 6)) for _ in range(ROWS)],
        }
    )


def assert_equal(data, theirs):
    ours = next(data.batch(ROWS).create_dict_iterator(output_numpy=True))
    assert list(ours) == list(theirs)
    for name, column in ours.items():
        np.testing.assert_array_equal(column, np.array(theirs[name].tolist()))


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("a.csv", {}, {}),
        ("a.csv.gz", {}, {}),
        ("a.csv", {"encoding": "utf-8-sig"}, {}),
        ("a.csv", {"sep": ";", "decimal": ","}, {"field_delim": ";", "decimal_point": ","}),
        ("a.csv", {"sep": "\t", "encoding": "utf-16"}, {"field_delim": "\t", "encoding": "utf-16"}),
    ],
)
def test_csv(name, theirs, ours, frame, tmp_path):
    path = tmp_path / name
    frame.assign(gaps=frame["size"].where(frame["flag"])).to_csv(path, **theirs)
    schema = ds.Schema()
    for column, kind in zip(
        ["Unnamed: 0", *frame], ["int64", "int64", "float64", "bool", "string"], strict=True
    ):
        schema.add_column(column, kind)
    schema.add_column("gaps", "float64", default=np.nan)
    data = ds.CSVDataset(path, shuffle=False, schema=schema, **ours)
    assert_equal(data, pd.read_csv(path, **theirs))


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
def test_json_lines(name, frame, tmp_path):
    frame.to_json(tmp_path / name, orient="records", lines=True)
    theirs = pd.read_json(tmp_path / name, lines=True, precise_float=True)
    assert_equal(ds.JsonlDataset(tmp_path / name, shuffle=False), theirs)
