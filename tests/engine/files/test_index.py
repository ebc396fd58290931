"""Indexes that last in a folder, and indexes that a fork interrupts."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import feedline.dataset as ds
from feedline.engine.formats.text.lines import LineFormat
from tests.dataset.sources.test_webdataset import numbered
from tests.file_checks import rows_before_error
from tests.tables import rows_of, schema_of

ROWS = 40_000


def write(path, header="a,b"):
    path.write_text(header + "\n" + "".join(f"{n},x\n" for n in range(ROWS)))
    return path


@pytest.fixture
def scans(monkeypatch):
    """The names of the files that were scanned to their ends."""
    ended, frames = [], LineFormat.frames

    def spy(self, file):
        yield from frames(self, file)
        ended.append(os.path.basename(file.name))

    monkeypatch.setattr(LineFormat, "frames", spy)
    return ended


@pytest.fixture
def source(tmp_path):
    def dataset(pattern="*.csv", **arguments):
        folder = tmp_path / "deep/indexes"
        return ds.CSVDataset(tmp_path / pattern, shuffle=False, index_dir=folder, **arguments)

    write(tmp_path / "a.csv")
    return dataset


def test_ranks_and_later_runs_share_one_scan(source, scans, tmp_path):
    with ThreadPoolExecutor(4) as ranks:
        assert list(ranks.map(lambda _: len(source()), range(4))) == [ROWS] * 4
    assert source()[ROWS - 1][0].item() == str(ROWS - 1)
    assert scans == ["a.csv"] and len(os.listdir(tmp_path / "deep/indexes")) == 1


def test_another_version_or_other_arguments_get_another_index(source, tmp_path):
    path = tmp_path / "a.csv"
    assert len(source()) == ROWS and len(source(column_names=["a", "b"], skip_rows=3)) == ROWS - 2
    before = path.stat()
    path.write_text(path.read_text().replace("\n20000,x\n", "\n2,x\n0,x\n"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size and len(source()) == ROWS + 1


@pytest.mark.parametrize("damage", [lambda b: b[:-16], lambda b: b"\1" + b[1:], lambda b: b""])
def test_a_damaged_index_is_made_again(source, damage, tmp_path):
    len(source())
    (index,) = (tmp_path / "deep/indexes").iterdir()
    sound = index.read_bytes()
    index.write_bytes(damage(sound))
    assert source()[0][0].item() == "0" and index.read_bytes() == sound


def test_an_indexed_file_is_still_held_to_the_first_header(source, tmp_path):
    write(tmp_path / "b.csv", "c,d")
    len(source("b.csv"))
    with pytest.raises(ds.SchemaError, match="header"):
        len(source())


def test_a_damaged_file_gives_its_good_rows_and_no_index(source, tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n1,2\n"3,4\n')
    rows, error = rows_before_error(source())
    assert len(rows) == error.record == 1 and not os.listdir(tmp_path / "deep/indexes")


def test_a_folder_that_cannot_be_written_is_only_a_warning(source, tmp_path):
    (tmp_path / "deep").write_text("a file")
    with pytest.warns(UserWarning, match="No index can be kept"):
        assert len(source()) == ROWS


def test_tfrecord_and_tar_have_lasting_indexes(tmp_path):
    with ds.TFRecordWriter(tmp_path / "a", schema_of(cls=("int64", []))) as writer:
        for number in range(5):
            writer.write((number,))
    (tmp_path / "b").write_bytes(numbered(range(5)))
    for _ in range(2):
        arguments = {"shuffle": False, "index_dir": tmp_path / "indexes"}
        records = ds.TFRecordDataset(tmp_path / "a", schema_of(cls=("int64", [])), **arguments)
        for data in (records, ds.WebDataset(tmp_path / "b", indexed=True, **arguments)):
            assert [row["cls"] for row in rows_of(data)] == list(range(5))
        assert len(os.listdir(tmp_path / "indexes")) == 2


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_is_forked_during_a_scan_scans_for_itself(tmp_path, monkeypatch):
    data, parent = ds.CSVDataset(write(tmp_path / "a.csv"), shuffle=False), os.getpid()
    data.get_col_names()
    scanning, forked, frames = threading.Event(), threading.Event(), LineFormat.frames

    def slow(self, file):
        if os.getpid() == parent:
            scanning.set()
            forked.wait()
        yield from frames(self, file)

    monkeypatch.setattr(LineFormat, "frames", slow)
    (thread := threading.Thread(target=len, args=(data,))).start()
    scanning.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(len(data) != ROWS)
        finally:
            os._exit(2)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
