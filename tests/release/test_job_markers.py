"""Spark's empty `_SUCCESS` counts among the files of `out/*`, as it did in the first release."""

import io
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds


def write_tfrecord(path, number):
    schema = ds.Schema()
    schema.add_column("n", "int64", [])
    with ds.TFRecordWriter(path, schema) as writer:
        writer.write({"n": number})


def write_tar(path, number):
    with tarfile.open(path, "w") as archive:
        member = tarfile.TarInfo(f"{number}.cls")
        member.size = 1
        archive.addfile(member, io.BytesIO(b"%d" % number))


WRITERS = {
    ds.TFRecordDataset: write_tfrecord,
    ds.WebDataset: write_tar,
    ds.ParquetDataset: lambda path, n: pq.write_table(pa.table({"n": [n]}), path),
    ds.JsonlDataset: lambda path, n: path.write_text(f'{{"n": {n}}}\n'),
    ds.CSVDataset: lambda path, n: path.write_text(f"n\n{n}\n"),
    ds.TextFileDataset: lambda path, n: path.write_text(f"{n}\n"),
}


@pytest.mark.parametrize("source", WRITERS, ids=lambda source: source.__name__)
def test_the_marker_keeps_its_place_in_the_order_and_in_the_state(source, tmp_path):
    for number in range(6):
        WRITERS[source](tmp_path / f"part-{number}", number)
    (tmp_path / "_SUCCESS").touch()
    ds.config.set_seed(3)
    data = source(str(tmp_path / "*"), shuffle=ds.Shuffle.FILES, num_shards=2, shard_id=0)
    iterator = data.create_tuple_iterator(num_epochs=1, output_numpy=True)
    assert "7 files" in str(iterator.state_dict())
    released = [1, 3, 2] if source in (ds.CSVDataset, ds.TextFileDataset) else [3, 1, 5]
    assert [int(row[-1].item()) for row in iterator] == released
