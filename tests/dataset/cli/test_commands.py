import gzip
import io
import json
import shutil
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image

import feedline.dataset as ds
from tests.engine.formats.record.samples import GOLDEN, read, rows_of, schema_with, written
from tests.rows import indexed

DIGITS = GOLDEN.PATH.parents[1] / "digits"


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)


def png():
    stream = io.BytesIO()
    Image.effect_noise((16, 16), 50).save(stream, "png")
    return stream.getvalue()


def write_tar(name):
    with tarfile.open(name, "w:gz") as archive:
        for key in "ab":
            member = tarfile.TarInfo(f"{key}.cls")
            member.size = 1
            archive.addfile(member, io.BytesIO(b"7"))


def write_mnist(name):
    put(f"{name}/t10k-images-idx3-ubyte", struct.pack(">4I", 2051, 2, 28, 28) + bytes(2 * 784))
    put(f"{name}/t10k-labels-idx1-ubyte", struct.pack(">2I", 2049, 2) + b"\1\2")


# For each name: its format, its dataset, and what writes two rows there.
SOURCES = {
    "a": ("record", ds.RecordDataset, lambda name: indexed(2).save(name)),
    "b.csv": ("tfrecord", ds.TFRecordDataset, lambda name: indexed(2).save(name, 1, "tfrecord")),
    "c": (
        "parquet",
        ds.ParquetDataset,
        lambda name: pyarrow.parquet.write_table(pyarrow.table({"x": [[1], []]}), name),
    ),
    "d": ("webdataset", ds.WebDataset, write_tar),
    "e.CSV.gz": ("csv", ds.CSVDataset, lambda name: put(name, gzip.compress(b"x,y\n1,a\n2,b\n"))),
    "f.jsonl": ("jsonl", ds.JsonlDataset, lambda name: put(name, b'{"x": [1]}\n{"x": [2, 3]}')),
    "g.txt-00-of-01": ("text", ds.TextFileDataset, lambda name: put(name, b"x^ one\ntwo\n")),
    "h": (
        "images",
        ds.ImageFolderDataset,
        lambda name: [put(f"{name}/{c}/a.png", png()) for c in "xy"],
    ),
    "i": ("mnist", ds.MnistDataset, write_mnist),
    "j": (
        "cifar10",
        ds.Cifar10Dataset,
        lambda name: put(f"{name}/test_batch.bin", bytes(2 * 3073)),
    ),
    "k": ("cifar100", ds.Cifar100Dataset, lambda name: put(f"{name}/train.bin", bytes(2 * 3074))),
}


@pytest.mark.parametrize("name", SOURCES, ids=[source[0] for source in SOURCES.values()])
def test_every_command_reads_every_format(run, name):
    format, source, write = SOURCES[name]
    write(name)
    data = source(name, shuffle=False)

    status, facts, _ = run("info", name, "--json")
    assert (status, facts["format"], facts["rows"]) == (0, format, 2)
    assert facts["schema"] == json.loads(data.schema.to_json())
    last = data.get_col_names()[-1]
    cells = [row[-1].tolist() for row in data.with_output("numpy")]
    assert run("head", name, "--columns", last, "--json")[1] == [{last: cell} for cell in cells]
    assert run("head", name)[1].count("row ") == 2
    assert run("verify", name) == (0, "OK: 2 rows read, 0 bad\n", "")
    assert run("convert", name, "out")[0] == 0
    assert read("out") == rows_of(data)
    assert run("convert", name, "out.tfrecord.gz", "--json")[1]["rows"] == 2
    assert Path("out.tfrecord.gz").read_bytes().startswith(b"\x1f\x8b")
    assert run("verify", "out.tfrecord.gz")[0] == 0


def test_the_manuals_session(run):
    Path("testdata").symlink_to(DIGITS.parent)
    manual = (DIGITS.parents[1] / "docs/command-line.md").read_text()
    steps = manual.split("```console")[1].split("\n```")[0].split("\n$ feedline ")[1:]
    assert len(steps) == 4
    for step in steps:
        command, output = step.split("\n", 1)
        assert run(*command.split())[:2] == (0, output + "\n")


def test_convert_shares_out_compresses_and_shows_progress(run):
    status, made, progress = run(
        "convert", GOLDEN.PATH, "part", "--num-files", 2, "--compression", "zlib", "--json"
    )
    assert (status, made["paths"], made["rows"]) == (0, ["part0", "part1"], GOLDEN.ROWS)
    assert made["bytes"] < 30_000
    assert "rows/s" in progress
    assert run("convert", "part0", "quiet", "-q")[2] == ""


def test_the_schema_from_info_can_be_edited_and_given_back(run):
    put("a.tsv", "title\nid\tcafé\n1,5\tx\n".encode("latin-1"))
    reading = ["a.tsv", "--skip-rows", 1, "--encoding", "latin-1", "--json"]
    schema = run("info", *reading)[1]["schema"]
    schema["columns"][0]["type"] = "float32"
    Path("schema.json").write_text(json.dumps(schema))
    rows = run("head", *reading, "--schema", "schema.json", "--decimal-point", ",")[1]
    assert rows == [{"id": 1.5, "café": "x"}]


def test_head_shows_every_kind_of_cell(run):
    [_, _, row] = run("head", GOLDEN.PATH, "-n", 3, "--json")[1]
    assert row["blobs"] == [{"base64": ""}, {"base64": "AA=="}]
    assert row["paragraph"] == [[1, 2], [], [2]]
    assert row["bags"] == {
        "shape": [2, 5],
        "indptr": [0, 1, 2],
        "indices": [0, 1],
        "data": [-7, -7],
    }
    lines = run("head", GOLDEN.PATH, "-n", 3)[1].splitlines()
    assert "  paragraph  [[1, 2], [], [2]]" in lines
    assert "  bags       sparse [2, 5]: [-7, -7] at [0, 1]" in lines
    written("odd", schema_with(x="float32", y="string"), [(float("nan"), "long" * 100)])
    assert run("head", "odd", "--json")[1][0]["x"] == "nan"
    assert run("head", "odd")[1].endswith("'... (400 long)\n")
    assert run("head", "odd", "-n", 0, "--json")[1] == []


def test_no_data_or_name_drives_the_terminal(run):
    evil = "\x1b[2J\x07\r\n\x9b\u202e"
    written(evil, schema_with(**{evil: "string"}), [[evil]])
    put(f"{evil}.record", evil.encode())
    for arguments in (
        ["info", evil],
        ["head", evil],
        ["head", evil, "--columns", "other"],
        ["verify", f"{evil}.record"],
        ["convert", evil, f"{evil}.out", "-q"],
        ["info", evil, f"--{evil}"],
    ):
        text = "".join(run(*arguments)[1:])
        assert r"\x1b[2J\x07\r\n\x9b\u202e" in text
        assert text.replace("\n", "").isprintable()


def test_verify_lists_each_bad_record_and_goes_on_past_broken_files(run):
    for name in "abcd":
        shutil.copy(DIGITS / "test-0.tfrecord", name)
    content = Path("a").read_bytes()
    size = struct.unpack_from("<Q", content)[0] + 16
    flipped = bytearray(content)
    flipped[2 * size + 30] ^= 1
    put("a", b"not a TFRecord file")
    put("b", flipped)
    put("c", content[: 5 * size + 20])
    put("d", flipped)

    status, report, _ = run("verify", "[a-d]", "--schema", DIGITS / "schema.json", "--json")
    assert (status, report["ok"], report["bad_rows"]) == (1, False, 2)
    assert report["rows"] == 2 * len(ds.TFRecordDataset("b")) + 5
    found = [(item["path"], item["record"], item["offset"]) for item in report["problems"]]
    assert found == [("a", 0, 0), ("b", 2, 2 * size), ("c", 5, 5 * size), ("d", 2, 2 * size)]
    lines = run("verify", "[a-d]", "--limit", 3)[1].splitlines()
    assert lines[1].startswith(f"file 'b', record 2, byte offset {2 * size}: ")
    assert lines[3] == "and 1 more; --limit shows them"
    assert lines[4].endswith("2 bad; 2 files could not be read to the end")


def test_verify_holds_all_files_to_the_first_even_if_that_is_broken(run):
    put("a.csv", b'x,y\n"1,2\n')
    put("b.csv", b"x,z\n1,2\n")
    put("c.csv", b"x,y\n1,2\nTotal,2\n")
    report = run("verify", "?.csv", "--skip-footer", 1, "--json")[1]
    assert [problem["path"] for problem in report["problems"]] == ["a.csv", "b.csv"]
    assert report["rows"] == 1


def test_verify_checks_values_and_decodes_images(run):
    put("a.csv", b"x\n1\n70000\n3\n12ab\n")
    Path("schema.json").write_text(schema_with(x="int16").to_json())
    problems = run("verify", "a.csv", "--schema", "schema.json", "--json")[1]["problems"]
    assert [(item["kind"], item["record"], item["column"]) for item in problems] == [
        ("SchemaError", 1, "x"),
        ("SchemaError", 3, "x"),
    ]
    put("photos/cats/cut.png", png()[:-40])
    put("photos/cats/whole.png", png())
    status, report, _ = run("verify", "photos", "--json")
    assert (status, [item["path"] for item in report["problems"]]) == (1, ["photos/cats/cut.png"])


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("", 2, "required: COMMAND"),
        ("info absent", 2, "'absent' did not match any files"),
        ("info .", 2, "is a folder, but not of images"),
        ("info unknown", 2, "Pass --format"),
        ("info unknown --format record", 1, "not a Record file"),
        ("info cut", 1, "cut short"),
        ("info good --field-delim ;", 2, "--field-delim does not apply to record data"),
        ("info good --schema unknown", 2, "not valid JSON"),
        ("head good -n many", 2, "'many' is not a whole number"),
        ("head good --columns y", 1, "no such column"),
        ("convert good good", 2, "never overwritten"),
        ("convert good out.csv", 2, "named like csv data"),
        ("convert good out --compression gzip", 2, "compression"),
        ("convert good absent/out", 2, "folder does not exist"),
        ("convert good cut out", 1, "cut short"),
    ],
)
def test_a_mistake_gets_a_message_and_a_status(run, command, status, words):
    indexed(2).save("good")
    put("cut", Path("good").read_bytes()[:-1])
    put("unknown", b"some words")
    found, output, errors = run(*command.split())
    assert (found, output) == (status, "")
    assert words in errors.splitlines()[-1]
    assert not Path("out").exists()


def test_help_lists_the_commands_and_their_options(run):
    assert all(command in run("--help")[1] for command in ("info", "head", "verify", "convert"))
    assert "--num-files" in run("convert", "--help")[1]


def test_a_closed_pipe_ends_the_command_quietly():
    command = [sys.executable, "-m", "feedline.dataset.cli", "head", "-n", "1000", GOLDEN.PATH]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"row 0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
