"""Every command that only looks needs no options for a sound file."""

import bz2
import datetime
import io
import json
import lzma
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from tests.engine.formats.record.samples import GOLDEN_2, schema_with

ROWS = [
    {"text": "hello", "age": None, "tags": ["a", None], "chat": [{"say": "hi"}, {"say": None}]},
    {"text": "there", "age": 3, "tags": None, "chat": []},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS).encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def tar():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        members = {"0.txt": b"hello", "0.json": json.dumps(ROWS[0]).encode(), "1.txt": b"there"}
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def table(path):
    times = pa.array([datetime.datetime(2024, 1, 1), None], pa.timestamp("ns"))
    rows = pa.Table.from_pylist(ROWS).append_column("at", times)
    pq.write_to_dataset(rows.append_column("day", [["a", "b"]]), path, partition_cols=["day"])
    (path / "_SUCCESS").touch()


def byte_strings(path):
    with ds.TFRecordWriter(path, schema_with(names=("bytes", [-1]))) as writer:
        writer.write([[b"hello", b"there"]])
        writer.write([[b"x"]])


FILES = {
    "a.jsonl.zst": lambda path: path.write_bytes(zstd(LINES)),
    "a.json.bz2": lambda path: path.write_bytes(bz2.compress(json.dumps(ROWS).encode())),
    "mixed.jsonl": lambda path: path.write_text('{"a": ["hello", 1, {"b": 2}]}\n{"a": {"c": 1}}'),
    "hashes.jsonl": lambda path: path.write_text(f'{{"a": {2**70}, "b": "hello"}}\n{{"a": 1}}'),
    "a.csv.xz": lambda path: path.write_bytes(lzma.compress(b"text,age\nhello,\nthere,3\n")),
    "shard": lambda path: path.write_bytes(zstd(tar())),
    "table": table,
    "a.tfrecord": byte_strings,
}


@pytest.mark.parametrize("name", FILES)
def test_a_sound_file_needs_no_options(run, name):
    FILES[name](Path(name))
    status, shown, errors = run("head", name)
    assert (status, errors) == (0, "") and "hello" in shown
    assert len(run("head", "--json", name)[1]) == run("info", "--json", name)[1]["rows"] == 2
    assert run("verify", name) == (0, "OK: 2 rows read, 0 bad\n", "")


@pytest.mark.parametrize("last", ['{"a": 1, "b": 2}', '{"a": "one"}'])
def test_a_late_change_in_json_is_no_damage_unless_asked(run, last):
    Path("a.jsonl").write_text('{"a": 1}\n' * 1000 + last)
    assert run("verify", "a.jsonl")[0] == 0
    assert run("verify", "a.jsonl", "--flatten", "--nulls", "error")[0] == 1


def test_the_pattern_suggested_for_a_folder_finds_its_data(run):
    Path("repo/data").mkdir(parents=True)
    Path("repo/README.md").write_text("About")
    pq.write_table(pa.table({"x": [1]}), "repo/data/train.parquet")
    assert "'repo/**/*.parquet'" in run("info", "repo")[2]
    assert run("verify", "repo/**/*.parquet")[0] == 0


def test_every_kind_of_object_is_shown(run):
    status, rows, _ = run("head", "-n", GOLDEN_2.ROWS, "--json", GOLDEN_2.PATH)
    assert (status, rows[2]["anything"]["7"], rows[1]["age"]) == (0, [], None)
    assert "[{'role': 'user', 'content': 'é\\ud800'}, " in run("head", "-n", 9, GOLDEN_2.PATH)[1]


def test_convert_takes_the_options_that_its_error_names(run):
    Path("a.jsonl").write_bytes(LINES)
    status, _, errors = run("convert", "-q", "a.jsonl", "out")
    assert status == 1 and "nulls" in errors and "defaults" in errors
    assert run("convert", "-q", "a.jsonl", "kept", "--nulls", "keep", "--no-flatten")[0] == 0
    assert run("head", "--json", "kept")[1] == ROWS
    run("convert", "-q", "a.jsonl", "filled", "--columns", "age", "--defaults", '{"age": -1}')
    assert run("head", "--json", "filled")[1] == [{"age": -1}, {"age": 3}]
