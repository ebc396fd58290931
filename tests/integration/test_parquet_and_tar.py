"""Files that pandas, `datasets`, `webdataset` and tar write read as their own readers read them."""

import shutil
import subprocess

import datasets
import numpy as np
import pandas as pd
import pytest
import webdataset

import feedline.dataset as ds
from tests.tables import rows_of, schema_of


def columns_of(data):
    return next(data.batch(10_000).create_dict_iterator(output_numpy=True))


def test_a_frame_from_pandas(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array(range(100), "Int16"),
            "score": np.linspace(0, 1, 100, dtype=np.float32),
            "flag": np.arange(100) % 3 == 0,
            "city": pd.Categorical(["Zürich", "東京"] * 50),
            "code": [f"{n:03}" for n in range(100)],
            "when": pd.date_range("2024-01-01", periods=100, freq="h", unit="ns"),
        },
        index=pd.Index(np.arange(100) ** 2, name="key"),
    )
    frame.to_parquet(tmp_path / "data", row_group_size=30, compression="zstd")
    expected = pd.read_parquet(tmp_path / "data").reset_index()
    found = columns_of(ds.ParquetDataset(tmp_path / "data", shuffle=False))
    assert set(found) == set(expected)
    for name, values in found.items():
        assert (values == expected[name].to_numpy()).all()


def test_a_default_gives_back_the_nan_that_pandas_stored_as_null(tmp_path):
    pd.DataFrame({"x": [1.5, np.nan]}).to_parquet(tmp_path / "data")
    schema = schema_of(x=("float64", [], {"default": np.nan}))
    found = columns_of(ds.ParquetDataset(tmp_path / "data", schema, shuffle=False))
    np.testing.assert_array_equal(found["x"], pd.read_parquet(tmp_path / "data")["x"])


def test_a_table_from_hugging_face_datasets(tmp_path):
    rows = [
        {"tokens": list(range(n)), "answer": {"text": ["a"] * n, "start": n}, "grid": [[n], [1]]}
        for n in range(1, 20)
    ]
    table = datasets.Dataset.from_list(rows).cast_column("grid", datasets.Array2D((2, 1), "int32"))
    table.to_parquet(tmp_path / "data", batch_size=7)
    assert rows_of(ds.ParquetDataset(tmp_path / "data", shuffle=False)) == table.flatten().to_list()


def as_webdataset_reads(pattern, names):
    samples = webdataset.WebDataset(pattern, shardshuffle=False).decode()
    return [{name: np.array(sample[name], object).tolist() for name in names} for sample in samples]


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_shards_from_webdataset(tmp_path, suffix):
    for shard in range(3):
        with webdataset.TarWriter(f"{tmp_path}/{shard:02}.{suffix}") as writer:
            for n in range(shard * 10, shard * 10 + 10):
                cells = {"cls": n, "txt": f"née {n}", "npy": np.ones((n, 2)), "bin": bytes(n)}
                writer.write({"__key__": f"train/{n:04}", **cells})
    pattern = f"{tmp_path}/{{00..02}}.{suffix}"
    found = rows_of(ds.WebDataset(pattern, shuffle=False))
    assert len(found) == 30
    assert found == as_webdataset_reads(pattern, ["__key__", "bin", "cls", "npy", "txt"])


@pytest.mark.skipif(not shutil.which("tar"), reason="tar is not installed")
def test_a_folder_packed_by_tar(tmp_path):
    names = [f"{n}.{extension}" for n in range(5) for extension in ("cls", "seg.txt")]
    for name in names:
        (tmp_path / name).write_text(f"{name[0]}\n")
    subprocess.run(["tar", "-cf", "data.tar", *names], cwd=tmp_path, check=True)
    path = str(tmp_path / "data.tar")
    found = rows_of(ds.WebDataset(path, shuffle=False))
    assert len(found) == 5
    assert found == as_webdataset_reads(path, ["__key__", "cls", "seg.txt"])
