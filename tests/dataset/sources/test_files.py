"""What `FileDataset` and the engine's base do for all formats, shown on text files."""

import gzip
import os
import pickle

import numpy as np
import pytest

import feedline.dataset as ds
from tests.file_checks import MODES, Subject, rows_before_error, saved, spare_descriptors


@pytest.fixture(params=[bytes, gzip.compress], ids=["plain", "gzip"])
def subject(request, tmp_path):
    def write(path, ids):
        path.write_bytes(request.param("".join(f"{id}\n" for id in ids).encode()))

    return Subject(tmp_path, write, ds.TextFileDataset, lambda row: int(row["text"]))


def numbers(data):
    batches = data.batch(1 << 14).create_tuple_iterator(num_epochs=1, output_numpy=True)
    return np.concatenate([batch for (batch,) in batches]).astype(int)


def test_every_spelling_of_paths(tmp_path, monkeypatch):
    (tmp_path / "deep").mkdir()
    odd = saved(tmp_path, "1\n", "a[1]*.txt")
    saved(tmp_path, "2\n", "deep/b.txt")
    saved(tmp_path, "3\n", "deep/.hidden.txt")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    spellings = ["**/*.txt", "~/**/*.txt", (odd, b"deep/b.txt"), tmp_path.rglob("[ab]*")]
    spellings += [np.array([odd.name, "deep/*"]), f"file://{tmp_path}/**/*.txt"]
    datasets = [ds.TextFileDataset(paths, shuffle=False) for paths in spellings]
    monkeypatch.chdir("/")
    assert [numbers(data).tolist() for data in datasets] == [[1, 2]] * len(spellings)


def test_paths_can_come_from_another_dataset(subject):
    names = ds.NumpySlicesDataset(list(map(str, subject.files(2, 3))), shuffle=False)
    data = names.flat_map(lambda name: ds.TextFileDataset(name, shuffle=False))
    assert subject.ids(data) == list(range(5))


def test_what_is_no_regular_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link.txt").symlink_to("absent")
    with pytest.raises(ValueError, match="pipe or a device"):
        ds.TextFileDataset(tmp_path / "pipe")
    with pytest.raises(ValueError, match=r"link\.txt.*does not exist"):
        ds.TextFileDataset(tmp_path / "*.txt")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"dataset_files": 3}, TypeError),
        ({"dataset_files": [None]}, TypeError),
        ({"dataset_files": []}, ValueError),
        ({"schema": {}}, TypeError),
        ({"columns_list": ["a", "a"]}, ValueError),
        ({"num_samples": -1}, ValueError),
        ({"num_parallel_workers": 0}, ValueError),
        ({"shuffle": "global"}, TypeError),
        ({"num_shards": 2}, RuntimeError),
        ({"shard_id": 2, "num_shards": 2}, ValueError),
        ({"shard_equal_rows": 1}, TypeError),
        ({"storage_options": "secret"}, TypeError),
        ({"cache": True}, ValueError),
    ],
)
def test_bad_arguments_are_named_at_the_call(arguments, error, tmp_path):
    with pytest.raises(error, match=next(iter(arguments))) as caught:
        ds.JsonlDataset(**{"dataset_files": saved(tmp_path, "{}")} | arguments)
    assert "secret" not in str(caught.value)


def test_an_unknown_column_raises_on_iteration(tmp_path):
    data = ds.JsonlDataset(saved(tmp_path, '{"a": 1}'), columns_list="b")
    rows, error = rows_before_error(data)
    assert not rows and error.column == "b" and "['a']" in str(error)


def test_num_rows_of_a_schema_cuts_rows_off_with_a_warning(subject, tmp_path):
    schema = saved(tmp_path, '{"numRows": 3, "columns": {"text": {"type": "string"}}}')
    paths = subject.files(2, 2)
    for mode in MODES:
        with pytest.warns(UserWarning, match="numRows"):
            assert len(subject.ids(subject.source(paths, schema=schema, shuffle=mode))) == 3
    assert len(subject.ids(subject.source(paths, schema=schema, num_samples=4))) == 4


def test_equal_shards_are_stretches_that_wrap_round(subject):
    paths = subject.files(1, 5, 0, 4)
    shards = [subject.source(paths, shuffle=False, num_shards=3, shard_id=i) for i in range(3)]
    assert list(map(subject.ids, shards)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 1]]
    assert subject.ids(subject.source(paths[0], num_shards=5, shard_id=4)) == [0]


def test_files_are_dealt_out_to_shards(tmp_path):
    paths = [saved(tmp_path, f'{{"n": {n}}}', str(n)) for n in range(5)]
    assert sorted(numbers(ds.JsonlDataset(paths, num_shards=2, shard_id=1))) == [1, 3]
    _, error = rows_before_error(ds.JsonlDataset(paths, num_shards=6, shard_id=0))
    assert "too few" in str(error) and "shard_equal_rows" in str(error)


def test_the_default_shuffle_mixes_files_that_are_sorted_by_label(subject):
    ds.config.set_seed(0)
    labels = numbers(subject.source(subject.files(*[5000] * 4)))[:256] // 5000
    assert np.bincount(labels).min() > 30


def test_explain_says_when_global_means_chunks(subject, capsys):
    (path,) = subject.files(3)
    subject.source(path).explain()
    is_compressed = path.read_bytes().startswith(b"\x1f\x8b")
    assert ("Shuffle.GLOBAL means Shuffle.CHUNKS" in capsys.readouterr().out) == is_compressed


@pytest.mark.parametrize("sizes", [(30_000, 9_000), (300,) * 130], ids=["few", "many"])
def test_chunks_resume_across_windows_and_groups_of_files(subject, sizes):
    data = subject.source(subject.files(*sizes), shuffle=ds.Shuffle.CHUNKS).batch(3000)
    batches = data.create_tuple_iterator(output_numpy=True)
    steps = [(batch.tolist(), batches.state_dict()) for (batch,) in batches]
    assert sorted(int(id) for batch, _ in steps for id in batch) == list(range(39_000))
    for step in (0, 5, 6, 11):
        resumed = data.create_tuple_iterator(output_numpy=True)
        resumed.load_state_dict(steps[step][1])
        assert [batch.tolist() for (batch,) in resumed] == [batch for batch, _ in steps[step + 1 :]]


@pytest.mark.parametrize("shuffle", [False, ds.Shuffle.FILES, ds.Shuffle.CHUNKS])
def test_the_first_rows_do_not_wait_for_the_other_files(shuffle, tmp_path):
    """A scan of all files would meet the broken quote in the one that comes last."""
    paths = [saved(tmp_path, f"{n}\n" * 2000, f"{n:03}") for n in range(200)]
    ds.config.set_seed(4)
    last = numbers(ds.CSVDataset(paths, column_names="n", shuffle=shuffle))[-1]
    paths[last].write_text('"' + paths[last].read_text())
    data = ds.CSVDataset(paths, column_names="n", shuffle=shuffle)
    assert len(next(iter(data.batch(64)))[0]) == 64
    with pytest.raises(ds.CorruptRecordError, match=paths[last].name):
        numbers(data)


def test_thousands_of_files_need_few_descriptors(subject):
    (path,) = subject.files(1)
    for number in range(1, 2000):
        os.link(path, f"{path}-{number}")
    with spare_descriptors(16):
        assert len(numbers(subject.source(f"{path}*"))) == 2000


def test_a_file_that_changes_during_a_pass_raises(tmp_path):
    path = saved(tmp_path, "1\n" * 100)
    with ds.config._changed(executor="inline", block_rows=1):
        rows = iter(ds.TextFileDataset(path).skip_errors())
    next(rows)
    path.write_text("22\n" * 100)
    with pytest.raises(ds.PipelineError, match="changed while it was being read"):
        list(rows)


def test_a_state_from_other_arguments_is_refused(subject):
    paths = subject.files(3, 3)
    state = iter(subject.source(paths)).state_dict()
    others = [{"shuffle": False}, {"num_samples": 2}, {"num_shards": 2, "shard_id": 0}]
    for arguments in [*others, {"skip_rows": 1}]:
        with pytest.raises(ValueError, match="another pipeline"):
            iter(subject.source(paths, **arguments)).load_state_dict(state)


def test_the_checks_of_every_operator_hold(subject):
    paths = subject.files(5, 3, 4)
    data = subject.source(paths)
    ds.testing.check_same_output(data)
    ds.testing.check_resume(data)
    ds.testing.check_shards(lambda n, k: subject.source(paths, num_shards=n, shard_id=k), 3)
    ds.testing.check_schema(data, data.schema)
    ds.testing.check_no_leaks(data)


def test_a_source_can_be_pickled_after_use(subject):
    ds.config.set_seed(5)
    data = subject.source(subject.files(4, 4))
    expected = subject.ids(data)
    assert subject.ids(pickle.loads(pickle.dumps(data))) == expected


def test_seeded_orders_and_saved_states_stay_the_same_in_every_release(tmp_path):
    def write(path, ids):
        path.write_text("".join(f"{id}\n" for id in ids))

    subject = Subject(tmp_path, write, ds.TextFileDataset, lambda row: int(row["text"]))
    paths = subject.files(*[1500] * 20)
    ds.config.set_seed(7)
    found = {
        (mode.name, count): numbers(subject.source(paths[:count], shuffle=mode))[:4].tolist()
        for mode in ds.Shuffle
        for count in (12, 20)
    }
    assert found == {
        ("GLOBAL", 12): [16296, 750, 7142, 3818],
        ("GLOBAL", 20): [16296, 21577, 7142, 3818],
        ("FILES", 12): [6000, 6001, 6002, 6003],
        ("FILES", 20): [21000, 21001, 21002, 21003],
        ("CHUNKS", 12): [6927, 6711, 817, 6053],
        ("CHUNKS", 20): [28007, 24455, 28997, 6901],
    }

    rows = iter(subject.source(paths, shuffle=ds.Shuffle.CHUNKS))
    line = (
        'TextFileDataset(shuffle="chunks", skip_rows=0)'
        " reading 20 files of 168890 bytes with digest 0bd035df06bc73f0"
    )
    assert rows.state_dict()["pipeline"] == [line]
    lanes = [[0, n, 1024] for n in (15, *range(15))]
    cursor = {"at": 17_000, "input": {"at": 16_384, "lanes": lanes, "next": [0, 16], "turn": 1024}}
    rows.load_state_dict(rows.state_dict() | {"cursor": cursor})
    assert int(next(rows)[0]) == 11930


def test_a_state_that_is_saved_after_a_file_has_gone_resumes_when_it_is_back(subject):
    paths = subject.files(3, 3)
    rows = iter(subject.source(paths, shuffle=False))
    next(rows)
    content = paths[1].read_bytes()
    paths[1].unlink()
    state = rows.state_dict()
    with pytest.raises(ValueError, match="other data"):
        iter(subject.source(paths[:1], shuffle=False)).load_state_dict(state)
    paths[1].write_bytes(content)
    rows = iter(subject.source(paths, shuffle=False))
    rows.load_state_dict(state)
    assert [int(text) for (text,) in rows] == [1, 2, 3, 4, 5]
