import tracemalloc

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine.storage.local import LocalFile
from tests import file_checks
from tests.engine.formats.record.samples import GOLDEN, exact, rows_of, schema_with, written
from tests.rows import until_error, values


@pytest.mark.parametrize("check", file_checks.ALL)
def test_shared_file_checks(check, tmp_path):
    def write(path, ids):
        path.unlink(missing_ok=True)
        written(path, schema_with(id="int64", text="string"), [(n, str(n)) for n in ids])

    check(file_checks.Subject(tmp_path, write, ds.RecordDataset, lambda row: int(row["id"])))


@pytest.mark.parametrize("shuffle", [ds.Shuffle.GLOBAL, ds.Shuffle.CHUNKS])
def test_rows_stay_whole_across_files_chunks_and_layouts(shuffle):
    data = ds.RecordDataset([GOLDEN.PATH] * 2, shuffle=shuffle).shard(9, 0)
    rows = list(data.create_dict_iterator(num_epochs=1, output_numpy=True))
    assert len(rows) == 229
    assert exact(rows) == exact([GOLDEN.row(int(row["id"]) + 5) for row in rows])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "file"
    columns = {f"small_{n}": np.arange(20_000) + n for n in range(20)}
    columns["wide"] = ds.Ragged(np.zeros(20_000 * 400, np.uint8), np.arange(20_001) * 400)
    ds.NumpySlicesDataset(columns, shuffle=False).save(path)
    return path


@pytest.fixture
def asked(monkeypatch):
    """The length of every span that is read."""
    lengths, gather = [], LocalFile.gather

    def counting(files, spans, out):
        lengths.extend(spans[:, 2].tolist())
        gather(files, spans, out)

    monkeypatch.setattr(LocalFile, "gather", counting)
    return lengths


def test_the_length_takes_no_page_and_a_row_takes_one_from_each_group(large, asked):
    data = ds.RecordDataset(large, shuffle=False)
    assert (len(data), asked) == (20_000, [])
    assert data[12_345][3].numpy() == 12_348
    assert len(asked) == 2
    assert sum(asked) < 4200


def test_a_projection_passes_over_wide_columns(large, asked):
    data = ds.RecordDataset(large, shuffle=ds.Shuffle.CHUNKS).project(["small_0"]).batch(5000)
    assert sorted(np.ravel(values(data))) == list(range(20_000))
    assert sum(asked) < 0.3 * large.stat().st_size


def test_a_global_shuffle_mixes_at_once_and_reads_little(large, asked):
    [first] = values(ds.RecordDataset(large).project(["small_0"]).take(64).batch(64))
    assert len({number // 2000 for number in first}) > 6
    assert sum(asked) <= 64 * 2052


def test_files_with_other_columns_need_a_schema(tmp_path):
    written(tmp_path / "a", schema_with(x="int8"), [[1]])
    written(tmp_path / "b", schema_with(y="string", x="int64"), [["new", 2]])
    rows, error = until_error(ds.RecordDataset(tmp_path / "*", shuffle=False), ds.SchemaError)
    assert (rows, error.path, error.column) == ([1], str(tmp_path / "b"), "y")
    assert "pass a schema" in str(error)

    schema = schema_with(x="int16", y=("string", [], {"default": "old"}))
    assert rows_of(ds.RecordDataset(tmp_path / "*", schema, shuffle=False)) == exact(
        [{"x": np.int16(1), "y": "old"}, {"x": np.int16(2), "y": "new"}]
    )
    assert values(ds.RecordDataset(tmp_path / "*", schema, "y", shuffle=False)) == ["old", "new"]
    data = ds.RecordDataset(tmp_path / "*", schema_with(y="string"), shuffle=False)
    _, error = until_error(data, ds.SchemaError)
    assert (error.path, error.column) == (str(tmp_path / "a"), "y")


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (("int16", [-1]), "expected int16, found 70000"),
        (("int64", [1]), r"found int64 of shape [2]"),
    ],
)
def test_a_value_that_does_not_fit_the_readers_schema_is_named(tmp_path, column, words):
    path = written(tmp_path / "file", schema_with(x=("int64", [-1])), [[[1]], [[70000, 2]], [[3]]])
    with ds.config._changed(block_rows=10):
        rows, error = until_error(ds.RecordDataset(path, schema_with(x=column), shuffle=False))
    assert (rows, error.path, error.record, error.column) == ([[1]], str(path), 1, "x")
    assert words in str(error)


def test_sequences_batch_as_ragged():
    data = ds.RecordDataset(GOLDEN.PATH, columns_list=["blobs", "bags", "bag"], shuffle=False)
    blobs, bags, bag = data.batch(3).with_output("numpy")[0]
    assert blobs.tolist() == [[], [b""], [b"", b"\0"]]
    assert (bags.lengths.tolist(), bag.shape) == ([0, 1, 2], (3, 2**40))


def test_scattered_rows_do_not_hold_all_their_pages_at_once(tmp_path):
    schema = schema_with(x=("uint8", [4000]))
    rows = ([np.full(4000, number % 251, np.uint8)] for number in range(12_000))
    data = ds.RecordDataset(written(tmp_path / "file", schema, rows, "zlib"), shuffle=False)
    tracemalloc.start()
    try:
        [batch] = data.shard(8, 0).batch(1500).with_output("numpy")[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert batch[:, -1].tolist() == [number % 251 for number in range(0, 12_000, 8)]
    assert peak < 12_000 * 4000
