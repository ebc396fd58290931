"""Each test provokes the command's advice, follows it, and checks the output."""

import gzip
import re
from pathlib import Path

import pytest

import feedline.dataset as ds
from tests.rows import indexed, values
from tests.tables import rows_of, schema_of


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


@pytest.mark.parametrize(
    ("folder", "shards", "others"),
    [
        ("data", ["a.jsonl", "b.jsonl"], ["README.md"]),
        ("data", ["a.jsonl", "b.jsonl"], ["0.json", "LICENSE.txt"]),
        ("data", ["en/a.jsonl-00000-of-00002", "en/a.jsonl-00001-of-00002"], []),
        ("data", ["en/a.jsonl", "en/b.jsonl.gz"], ["README.md"]),
        ("data", ["A.JSONL", "B.JSONL"], []),
        ("data[1]", ["a.jsonl", "b.jsonl"], []),
    ],
    ids=["notes", "notes of known formats", "numbered", "some compressed", "capitals", "brackets"],
)
def test_the_pattern_for_a_folder_finds_all_shards_and_nothing_else(run, folder, shards, others):
    for number, name in enumerate(shards):
        put(f"{folder}/{name}", f'{{"x": {number}}}\n')
    for name in others:
        put(f"{folder}/{name}", "About\n")
    (pattern,) = re.findall("Name its files, as in '(.*)'", run("head", folder)[2])
    assert run("head", pattern, "--json")[:2] == (0, [{"x": 0}, {"x": 1}])


def test_an_unknown_format_is_given(run):
    put("notes", "one\n")
    assert "Pass --format" in run("head", "notes")[2]
    assert run("head", "notes", "--format", "text", "--json")[1] == [{"text": "one"}]


def test_two_folders_are_given_as_files(run):
    put("a/0.txt", "one\n")
    put("b/0.txt", "two\n")
    assert "or else files" in run("head", "a", "b")[2]
    assert run("head", "a/*", "b/*", "--json")[1] == [{"text": "one"}, {"text": "two"}]


def test_an_output_may_have_any_name(run):
    indexed(2).save("in")
    assert "--to allows any name" in run("convert", "in", "out.csv")[2]
    assert run("convert", "in", "out.csv", "--to", "record")[0] == 0
    assert values(ds.RecordDataset("out.csv", shuffle=False)) == [0, 1]


def test_a_higher_limit_shows_all_problems(run):
    put("a.csv", "a,b\n1\n2\n3\n")
    assert "and 2 more; --limit shows them" in run("verify", "a.csv", "--limit", 1)[1]
    assert re.findall(r"line (\d)", run("verify", "a.csv", "--limit", 3)[1]) == ["2", "3", "4"]


def test_head_shows_the_features_that_a_schema_may_name(run):
    indexed(1, "label").save("file", file_type="tfrecord")
    with pytest.raises(ds.SchemaError, match="`feedline head FILE` shows a file's features"):
        rows_of(ds.TFRecordDataset("file", schema_of(x=("int64", []))))
    assert run("head", "file")[1].split()[2] == "label"
