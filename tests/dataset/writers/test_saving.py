import os

import numpy as np
import pytest

import feedline.dataset as ds
from tests.engine.formats.record.samples import GOLDEN, read, rows_of
from tests.rows import both_paths, indexed, streamed, values


def of_cells(*cells):
    return ds.GeneratorDataset(lambda: ((cell,) for cell in cells), "x")


@both_paths
@pytest.mark.parametrize("file_type", ["record", "tfrecord"])
def test_several_files_hold_equal_runs_in_order(tmp_path, numbers, file_type):
    numbers(25).save(tmp_path / "part", 11, file_type)
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == [f"part{number:02}" for number in range(11)]
    source = ds.RecordDataset if file_type == "record" else ds.TFRecordDataset
    assert np.ravel(values(source(paths, shuffle=False))).tolist() == list(range(25))
    assert {len(source(path)) for path in paths} == {2, 3}


def test_files_outnumber_rows_or_there_are_none(tmp_path):
    indexed(2).save(tmp_path / "few", 3)
    assert [len(ds.RecordDataset(path)) for path in sorted(tmp_path.iterdir())] == [1, 1, 0]
    streamed(0).save(tmp_path / "none")
    empty = ds.RecordDataset(tmp_path / "none")
    assert (empty.get_col_names(), len(empty)) == (["x"], 0)


def test_the_first_epoch_is_saved(tmp_path):
    ds.config.set_seed(3)
    data = indexed(20).shuffle().map(lambda x: x + ds.rng().random())
    data.save(tmp_path / "file")
    assert read(tmp_path / "file") == rows_of(data)


@pytest.mark.parametrize(
    ("cells", "described"),
    [
        ([1, 2], "int64 of shape []"),
        ([[1.5, 2], [3.5, 4]], "float64 of shape [2]"),
        ([np.ones((2, 3), np.uint8), np.ones((4, 3), np.uint8)], "uint8 of shape [-1, 3]"),
        ([1, [2]], "int64"),
        (["a", "bc\0"], "string of shape []"),
        (
            [ds.Ragged([1, 2], [0, 2]), ds.Ragged([3], [0, 0, 1])],
            "a sequence of a sequence of int64 of shape []",
        ),
        ([ds.Sparse([1], [3], [9])] * 2, "sparse int64 of shape [9]"),
    ],
)
def test_all_files_get_the_shape_that_all_rows_share(tmp_path, cells, described):
    data = ds.GeneratorDataset([(cell,) for cell in cells], "x", shuffle=False)
    data.save(tmp_path / "part", 2)
    assert {str(ds.RecordDataset(path).schema["x"]) for path in tmp_path.iterdir()} == {described}
    assert read(tmp_path / "*") == rows_of(data)


def test_a_shape_may_change_after_chunks_have_been_written(tmp_path):
    of_cells(*[[1, 2]] * 5000, [3]).save(tmp_path / "file")
    data = ds.RecordDataset(tmp_path / "file", shuffle=False)
    assert data.schema["x"].shape == (-1,)
    assert values(data.skip(4999)) == [[1, 2], [3]]


def test_an_empty_list_takes_the_type_of_its_column(tmp_path):
    of_cells([], [], ["a"], []).save(tmp_path / "file")
    data = ds.RecordDataset(tmp_path / "file", shuffle=False)
    assert (str(data.schema["x"]), values(data)) == ("string of shape [-1]", [[], [], ["a"], []])


def test_batches_of_every_kind_of_column_are_saved(tmp_path):
    data = ds.RecordDataset(GOLDEN.PATH, shuffle=False).take(7)
    data = data.project(["id", "name", "blobs", "paragraph", "bag", "bags"]).batch(3)
    data.save(tmp_path / "file")
    assert read(tmp_path / "file") == rows_of(data)


@pytest.mark.parametrize(
    ("data", "file_type", "words"),
    [
        (of_cells(1, 2, 2.5), "record", r"row 2, column 'x'.*found float64.*one type"),
        (of_cells(1, {"a": 1}), "record", r"row 1, column 'x'.*dict"),
        (of_cells(0.5, 0.1), "tfrecord", r"row 1, column 'x'.*32 bits"),
        (indexed(9).map(lambda x: 1 // (int(x) - 8)), "record", "row 8.*ZeroDivisionError"),
        (indexed(2).repeat(), "record", "endless"),
    ],
)
def test_a_failure_is_named_and_leaves_no_file(tmp_path, data, file_type, words):
    with pytest.raises(ds.PipelineError, match=words):
        data.save(tmp_path / "file", 1, file_type)
    with pytest.raises(ds.PipelineError):
        data.save(tmp_path / "part", 2, file_type)
    assert os.listdir(tmp_path) == []


def test_a_taken_name_is_found_before_any_row_is_used_up(tmp_path):
    (tmp_path / "part1").write_text("precious")
    data = ds.GeneratorDataset((number for number in range(3)), "x")
    with pytest.raises(FileExistsError, match="part1"):
        data.save(tmp_path / "part", 2)
    assert (os.listdir(tmp_path), (tmp_path / "part1").read_text()) == (["part1"], "precious")
    data.save(tmp_path / "other", 2)
    assert values(ds.RecordDataset(tmp_path / "other*", shuffle=False)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("file_name", None, TypeError),
        ("file_name", "folder/", ValueError),
        ("num_files", 0, ValueError),
        ("num_files", 1001, ValueError),
        ("file_type", "mindrecord", ValueError),
    ],
)
def test_bad_arguments_are_named(tmp_path, name, value, error):
    with pytest.raises(error, match=name):
        indexed(1).save(**{"file_name": tmp_path / "file", name: value})
