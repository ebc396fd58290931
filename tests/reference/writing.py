"""Writes the interpreter's rows in every file format, and opens them with the same columns."""

import functools
import gzip
import hashlib
import io
import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import feedline.dataset as ds

from .sources import ROW_GROUP_ROWS


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="feedline-reference-")


def folder_for(description):
    """The same for the same description, until the tests end."""
    return Path(_scratch().name, hashlib.sha256(description.encode()).hexdigest()[:20])


def schema():
    columns = ds.Schema()
    columns.add_column("a", "int64", [])
    columns.add_column("v", "int64", [-1])
    columns.add_column("t", "string", [])
    return columns


def with_writer(writer, path, rows):
    with writer(path, schema()) as opened:
        for row in rows:
            opened.write(row | {"v": np.array(row["v"], np.int64)})


def jsonl(path, rows):
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def parquet(path, rows):
    types = pa.schema({"a": pa.int64(), "v": pa.list_(pa.int64()), "t": pa.string()})
    pq.write_table(pa.Table.from_pylist(rows, types), path, row_group_size=ROW_GROUP_ROWS)


def tar(path, rows):
    with tarfile.open(path, "w") as archive:
        for row in rows:
            np.save(array := io.BytesIO(), np.array(row["v"], np.int64))
            members = {"cls": b"%d" % row["a"], "npy": array.getvalue(), "txt": row["t"].encode()}
            for suffix, content in members.items():
                member = tarfile.TarInfo(f"{row['a']}.{suffix}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


FORMS = {
    "record": (functools.partial(with_writer, ds.RecordWriter), ds.RecordDataset),
    "tfrecord": (functools.partial(with_writer, ds.TFRecordWriter), ds.TFRecordDataset),
    "jsonl": (jsonl, ds.JsonlDataset),
    "jsonl.gz": (jsonl, ds.JsonlDataset),
    "parquet": (parquet, ds.ParquetDataset),
    "tar": (tar, ds.WebDataset),
}


def files(files, form, shuffle, shards, equal_rows, num_samples):
    (write, source), folder = FORMS[form], folder_for(repr((form, files)))
    if not folder.exists():
        folder.mkdir()
        for number, rows in enumerate(files):
            write(folder / f"{number:02}.{form}", rows)
    options = dict(zip(["num_shards", "shard_id"], shards or (), strict=False)) | {
        "shuffle": shuffle and ds.Shuffle(shuffle),
        "shard_equal_rows": equal_rows,
        "num_samples": num_samples,
    }
    if form != "tar":
        return source(folder / "*", schema(), **options)
    members = ["cls", "npy", "txt"]
    return source(folder / "*", columns_list=members, **options).rename(members, schema().names)
