"""Tables from Polars, DuckDB and Hugging Face `datasets`, as files and as they are in memory."""

import datetime
import io
import pickle

import datasets
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import feedline.dataset as ds
from tests.fuzz.parquet import by_the_kernel
from tests.tables import rows_of

KEPT = {"nulls": "keep", "flatten": False}


@pytest.fixture
def frame():
    columns = {
        "id": [2**60 + 1, None],
        "kind": pl.Series(["a", None], dtype=pl.Enum(["a", "z"])),
        "tags": pl.Series([["a"], ["b", None]], dtype=pl.List(pl.Categorical)),
        "pair": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2)),
        "turns": [[{"role": "user", "text": None}], []],
        "day": [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
    }
    return pl.DataFrame(columns)


def test_a_polars_frame(frame):
    assert rows_of(ds.from_arrow(frame, **KEPT)) == frame.to_dicts()
    with pytest.raises(TypeError, match="collect"):
        ds.from_arrow(frame.lazy())
    with pytest.raises(ValueError, match="nulls in 'id'"):
        ds.NumpySlicesDataset(frame.select("id"))


def test_a_folder_from_polars(frame, tmp_path):
    frame.write_parquet(tmp_path, partition_by="day")
    assert rows_of(ds.ParquetDataset(tmp_path, shuffle=False, **KEPT)) == frame.to_dicts()
    later = ds.ParquetDataset(tmp_path, filters=[("day", ">", frame["day"][0])], **KEPT)
    assert rows_of(later) == frame.to_dicts()[1:]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_folder_from_duckdb(version, tmp_path):
    query = """select range n, range % 2 k, 'w' || range % 3 word, map {'a': [range]} counts,
        {'id': uuid(), 'price': 1.5::decimal(4, 1)} item from range(12)"""
    options = f"format parquet, partition_by (k), parquet_version {version}"
    duckdb.sql(f"copy ({query}) to '{tmp_path}' ({options})")
    filters = [("word", "=", "w1")]
    data = ds.ParquetDataset(tmp_path, shuffle=False, filters=filters, **KEPT)
    assert rows_of(data) == pq.read_table(tmp_path, filters=filters).to_pylist()
    assert len(ds.from_arrow(duckdb.sql(query))) == 12


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "zstd"])
@pytest.mark.parametrize("writer", ["duckdb", "polars"])
def test_our_kernel_reads_the_numbers_of_other_writers(writer, codec, tmp_path):
    table = duckdb.sql("""select range n, nullif(range % 5, 3)::int few, hash(range) / 7 noise,
        case when range % 11 > 0 then [range % 3, null, range][:range % 4] end ids
        from range(30000)""")
    path = str(tmp_path / "data")
    writable = table if writer == "duckdb" else table.pl()
    writable.write_parquet(path, compression=codec)
    assert by_the_kernel(path, 7000, 1000).to_pydict() == pq.read_table(path).to_pydict()


def test_a_hugging_face_dataset_keeps_its_order_and_its_files(tmp_path):
    rows = datasets.Dataset.from_dict({"n": range(3000), "text": ["word " * 20] * 3000})
    rows.save_to_disk(tmp_path)
    table = datasets.load_from_disk(tmp_path).shuffle(1).select(range(0, 3000, 7))
    data = ds.from_arrow(table)
    assert rows_of(data) == rows_of(pickle.loads(pickle.dumps(data))) == list(table)
    assert len(pickle.dumps(data)) < table.data.nbytes / 10
    assert ds.from_arrow(table.with_format("numpy", ["n"])).get_col_names() == ["n"]

    transformed = table.with_transform(dict)
    with pytest.raises(ValueError, match=r"with_format\(None\)"):
        ds.from_arrow(transformed)
    assert len(ds.from_arrow(transformed.with_format(None))) == len(table)
    with pytest.raises(TypeError, match="pick a split"):
        ds.from_arrow(datasets.DatasetDict(train=table))
    with pytest.raises(TypeError, match="GeneratorDataset"):
        ds.from_arrow(table.to_iterable_dataset())
    streamed = ds.GeneratorDataset(table.to_iterable_dataset(), ["n", "text"], shuffle=False)
    assert rows_of(streamed.take(2)) == list(table.select([0, 1]))


def test_hugging_face_images_are_bytes_to_decode(tmp_path):
    Image.new("RGB", (3, 2), "red").save(content := io.BytesIO(), "PNG")
    table = datasets.Dataset.from_dict({"image": [{"bytes": content.getvalue(), "path": None}]})
    table = table.cast_column("image", datasets.Image())
    table.to_parquet(tmp_path / "data")
    for data in (ds.from_arrow(table), ds.ParquetDataset(tmp_path / "data")):
        pixels = data.project("image.bytes").map(ds.vision.Decode())
        assert rows_of(pixels) == [{"image.bytes": [[[255, 0, 0]] * 3] * 2}]


@pytest.mark.parametrize(
    ("make", "column"),
    [
        (pa.table, ["a", None]),
        (pl.DataFrame, [2**60 + 1, None]),
        (lambda columns: pd.DataFrame(columns, dtype="Int64"), [2**60 + 1, None]),
    ],
)
def test_slices_of_a_table_with_nulls_lead_to_from_arrow(make, column):
    table = make({"x": column})
    with pytest.raises(ValueError, match="from_arrow can fill or keep them"):
        ds.NumpySlicesDataset(table)
    assert rows_of(ds.from_arrow(table, nulls="keep")) == [{"x": x} for x in column]
