"""`MindDataset` on the files in testdata/mindrecord, which MindSpore wrote."""

import runpy
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest

import feedline.dataset as ds
from feedline.dataset.cli import main
from feedline.engine.formats.mindrecord import format as mindrecord
from tests.fuzz.mindrecord import fuzz, with_header
from tests.rows import until_error, values

FOLDER = Path("testdata/mindrecord")
SET, FEW = FOLDER / "set.mindrecord1", FOLDER / "few.mindrecord"
row = runpy.run_path(FOLDER / "write.py")["row"]


def expected(numbers):
    rows = ([np.asarray(v, object).tolist() for v in row(n).values()] for n in numbers)
    return list(map(tuple, rows))


def ids(files=SET, **options):
    return values(ds.MindDataset(files, ["id"], **options))


def changed(tmp_path, old, new):
    content = FEW.read_bytes()
    assert old in content
    (tmp_path / "a").write_bytes(content.replace(old, new, 1))
    return tmp_path / "a"


def edited(tmp_path, edit):
    (tmp_path / "a").write_bytes(with_header(FEW.read_bytes(), edit))
    return tmp_path / "a"


@pytest.mark.parametrize("large_row_bytes", [1, 1 << 15])
def test_values_and_types(monkeypatch, large_row_bytes):
    monkeypatch.setattr(mindrecord, "_LARGE_ROW_BYTES", large_row_bytes)
    data = ds.MindDataset(SET, shuffle=False)
    assert data.get_col_names() == list(row(0)) and len(data) == 240
    assert values(data) == expected(range(240))
    kinds = dict(zip(data.get_col_names(), data.output_types(), strict=True))
    assert [kinds[name] for name in ("label", "pairs", "score")] == ["int32", "int64", "float32"]
    assert sorted(values(ds.MindDataset(SET)), key=lambda cells: cells[3]) == expected(range(240))


def test_a_path_reads_its_set_a_list_its_files_and_a_pattern_no_index(tmp_path):
    for number in range(2):
        shutil.copy(FOLDER / f"set.mindrecord{number}", tmp_path)
        (tmp_path / f"set.mindrecord{number}.db").write_bytes(b"SQLite format 3\0")
    first, second = sorted(tmp_path.glob("*[01]"))
    assert ids([second, first], shuffle=False) == [*range(120, 240), *range(120)]
    assert ids(f"{tmp_path}/set*", shuffle=False) == ids(f"file://{second}", shuffle=False)
    assert ids(f"{tmp_path}/*1", shuffle=False) == [*range(120, 240)]

    renamed = first.rename(tmp_path / "other")
    for path, cause in [(renamed, "has been renamed"), (second, "set.mindrecord0' did not match")]:
        with pytest.raises(ValueError, match=f"{cause}.*pass a list"):
            ds.MindDataset(path)
    assert len(ids([renamed, second])) == 240
    assert len(ids(shutil.copy(FEW, tmp_path / "alone"))) == 6


@pytest.mark.parametrize("shuffle", [False, True, *ds.Shuffle])
def test_shards_are_equal_and_cover_the_rows(monkeypatch, shuffle):
    monkeypatch.setattr(mindrecord, "_PART_ROWS", 16)
    shards = [ids(shuffle=shuffle, num_shards=3, shard_id=number) for number in range(3)]
    assert list(map(len, shards)) == [80] * 3 and set().union(*shards) == set(range(240))


def test_shards_and_samples_of_one_file_are_drawn_anew_in_each_epoch():
    ds.config.set_seed(0)
    for options in ({"num_shards": 2, "shard_id": 0}, {"num_samples": 20}):
        data = ds.MindDataset([SET], ["id"], **options)
        assert set(values(data)) != set(values(data))


def test_padding():
    filler = {"id": -1, "data": np.zeros(2, np.uint8), "label": 0}
    options = {"shuffle": False, "num_shards": 4, "shard_id": 3, "num_padded": 2}
    data = ds.MindDataset(FEW, list(filler), padded_sample=filler, origin="at", **options)
    real, padded = values(data)
    assert (real[0], padded) == (3, (-1, b"\0\0", 0, ""))
    with pytest.raises(ValueError, match=r"padded_sample.*'name'"):
        ds.MindDataset(FEW, ["name"], padded_sample=filler, **options)
    with pytest.raises(RuntimeError, match="together"):
        ds.MindDataset(FEW, num_padded=1)


def test_a_class_sampler_reads_the_column_that_it_names():
    data = ds.MindDataset(SET, ["label"], sampler=ds.PKSampler(2, class_column="label"))
    assert values(data) == sorted([*{row(n)["label"] for n in range(240)}] * 2)
    assert len(ids(sampler=ds.PKSampler(1, class_column="name"))) == 240


@pytest.mark.parametrize("options", [{}, {"shuffle": ds.Shuffle.CHUNKS}, {"num_samples": 50}])
def test_the_guarantees(options):
    data = ds.MindDataset(SET, **options).batch(40, ragged=["boxes", "tokens"], drop_remainder=True)
    ds.testing.check_resume(data.project(["id", "tokens"]))
    ds.testing.check_same_output(ds.MindDataset(FEW, **options))


@pytest.mark.parametrize(
    "options",
    [
        {"num_samples": 96, "shuffle": False},
        {"sampler": ds.SubsetRandomSampler(list(range(200, 240)))},
        {"padded_sample": {"id": -1}, "num_padded": 8},
    ],
)
def test_lanes_and_adapted_states_keep_the_sampled_rows(options):
    def flat(batches):
        return [number for batch in values(batches) for number in batch]

    data = ds.MindDataset(SET, ["id"], **options)
    in_lanes = data.repeat().batch(8).distribute(1, 0, lanes=2).take(len(data) // 8)
    assert sorted(flat(in_lanes)) == sorted(values(data))

    before, after = iter(data.batch(4)), iter(data.batch(7))
    seen = flat([next(before), next(before)])
    after.load_state_dict(before.state_dict(), adapt=True)
    assert sorted(seen + flat(after)) == sorted(values(data))


def test_a_blob_of_one_bytes_field_is_the_same_from_local_and_remote_files(tmp_path):
    def edit(header):
        (schema,) = header["schema"]
        schema["blob_fields"] = ["data"]
        schema["schema"] = {name: schema["schema"][name] for name in ("data", "id")}

    path = edited(tmp_path, edit)
    fsspec.filesystem("memory").pipe(str(path), path.read_bytes())
    order = [4, 0, 7, 4, 5, 11]
    local, remote = (
        values(ds.MindDataset([name, name], sampler=ds.SubsetSampler(order)))
        for name in (path, f"memory://{path}")
    )
    assert local == remote and [number for _, number in local] == [n % 6 for n in order]
    assert all(row(number)["data"] in blob for blob, number in local)


def test_version_2_stores_integers_plainly(tmp_path):
    def edit(header):
        header["version"] = "2.0"
        header["schema"][0]["schema"]["grid"]["type"] = "int64"

    data = ds.MindDataset(edited(tmp_path, edit), ["grid"], shuffle=False)
    assert values(data) == [row(n)["grid"].view(np.int64).tolist() for n in range(6)]


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"weight": {"type": "int32"}}, "expected int32.*found a float"),
        ({"pairs": {"type": "int32", "shape": [-1]}}, "not an array of int32"),
        ({"grid": {"type": "float64", "shape": [-1, 4]}}, "found 6 values"),
        ({"extra": {"type": "string"}}, "found nothing"),
    ],
)
def test_a_cell_that_does_not_fit_its_field(tmp_path, field, message):
    path = edited(tmp_path, lambda header: header["schema"][0]["schema"].update(field))
    with pytest.raises(ds.PipelineError, match=message) as raised:
        list(ds.MindDataset(path, shuffle=False))
    assert (raised.value.path, raised.value.column) == (str(path), *field)


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [(b"2 n\xc3\xa9", b"2 n\xff\xa9", "name"), (b"\xa2id\x02", b"\xa2id\xc1", None)],
)
def test_a_damaged_row_is_named_and_can_be_skipped(tmp_path, old, new, column):
    data = ds.MindDataset(changed(tmp_path, old, new), shuffle=False)
    rows, error = until_error(data)
    assert (rows, error.record, error.column) == (expected(range(2)), 2, column)
    with pytest.warns(RuntimeWarning):
        assert values(data.skip_errors()) == expected([0, 1, 3, 4, 5])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "the file ends at"),
        (lambda content: content[:100], "the file ends at"),
        (lambda content: b"", "does not start as"),
        (lambda content: content[::-1] + b"ENCRYPT", "encrypted"),
        (lambda content: content.replace(b'"end_row_id":6', b'"end_row_id":5'), "do not add up"),
        (lambda content: content.replace(b'"version"', b'"versian"'), "lacks 'version'"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    (tmp_path / "a").write_bytes(damage(FEW.read_bytes()))
    with pytest.raises(ds.PipelineError, match=message) as raised:
        list(ds.MindDataset(tmp_path / "a"))
    assert raised.value.path == str(tmp_path / "a")


def test_files_must_have_the_same_fields(tmp_path):
    other = edited(tmp_path, lambda header: header["schema"][0]["schema"].pop("score"))
    with pytest.raises(ds.SchemaError, match=r"'score'.*do not agree"):
        ids([FEW, other])


def test_the_command_line_reads_and_converts_it(tmp_path, capsys):
    shutil.copy(FEW, tmp_path / "train0")
    (tmp_path / "train0.db").write_bytes(b"SQLite format 3\0")
    assert main(["verify", f"{tmp_path}/train*"]) == 0
    assert "OK: 6 rows" in capsys.readouterr().out
    assert main(["convert", f"{tmp_path}/train*", f"{tmp_path}/a.record"]) == 0
    assert values(ds.RecordDataset(tmp_path / "a.record", shuffle=False)) == expected(range(6))


def test_random_damage(tmp_path):
    assert set(fuzz(tmp_path, 0, range(100))) == {"read", "refused"}
