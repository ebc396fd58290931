"""`MindDataset` beside MindSpore's own, on files that MindSpore writes."""

import runpy

import numpy as np
import pytest

import feedline.dataset as ds

theirs = pytest.importorskip("mindspore.dataset")
mindrecord = pytest.importorskip("mindspore.mindrecord")

SAMPLES = runpy.run_path("testdata/mindrecord/write.py")
SCHEMA, row, write = SAMPLES["SCHEMA"], SAMPLES["row"], SAMPLES["write"]


def described(cell):
    if cell.dtype.kind in "OS" and isinstance(cell.item(), bytes):
        return np.frombuffer(cell, np.uint8).tobytes()
    return cell.dtype.kind == "U" or cell.dtype, cell.shape, cell.tolist()


def read(library, *arguments, **options):
    data = library.MindDataset(*arguments, **options)
    rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [[(name, described(cell)) for name, cell in row.items()] for row in rows]


def same(*arguments, **options):
    ours = read(ds, *arguments, shuffle=False, **options)
    assert ours == read(theirs, *arguments, shuffle=False, **options)
    return len(ours)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    path = tmp_path_factory.mktemp("mindrecord") / "a.mindrecord"
    calls = [map(row, range(start, start + 250)) for start in range(0, 2000, 250)]
    write(path, SCHEMA, calls, files=3)
    return [f"{path}{number}" for number in range(3)]


def test_every_field_type_in_many_pages_of_several_files(three):
    assert same(three[1]) == 2000
    assert same([three[2], three[0]]) < 2000
    assert same(three[0], ["tokens", "id", "data"], num_samples=700) == 700


@pytest.mark.parametrize(
    "names", [["id"], ["data"], ["tokens"], ["grid", "pairs"], ["boxes", "name"]]
)
def test_rows_with_one_part_or_one_blob_field(tmp_path, names):
    write(tmp_path / "a", {name: SCHEMA[name] for name in names}, [map(row, range(1500))])
    assert same(str(tmp_path / "a")) == 1500


def test_large_rows_in_pages_of_the_default_size(tmp_path):
    random = np.random.default_rng(0)
    rows = [row(n) | {"data": random.bytes(60_000 + n), "name": "x" * 70_000} for n in range(600)]
    write(tmp_path / "a", SCHEMA, [rows], page_size=1 << 25)
    assert same(str(tmp_path / "a")) == 600


def test_appended_rows(tmp_path):
    write(tmp_path / "a", SCHEMA, [map(row, range(100))])
    for start in range(100, 400, 100):
        writer = mindrecord.FileWriter.open_for_append(str(tmp_path / "a"))
        writer.write_raw_data([row(number) for number in range(start, start + 100)])
        writer.commit()
    assert same(str(tmp_path / "a")) == 400


def test_a_set_with_an_empty_member(tmp_path):
    write(tmp_path / "a", SCHEMA, [map(row, range(2))], files=4)
    assert same(str(tmp_path / "a3")) == 2


def test_a_saved_dataset(tmp_path):
    columns = {"image": np.arange(24, dtype=np.uint8).reshape(4, 6), "is_odd": [False, True] * 2}
    theirs.NumpySlicesDataset(columns).save(str(tmp_path / "a"))
    assert same(str(tmp_path / "a")) == 4


def test_empty_values_which_mindspore_reads_as_a_zero(tmp_path):
    empty = {"data": b"", "boxes": np.zeros((0, 4), np.float32), "name": ""}
    write(tmp_path / "a", SCHEMA, [[row(0) | empty, row(1)]])
    boxes, data, name = ds.MindDataset(tmp_path / "a", sorted(empty), shuffle=False)[0]
    assert (boxes.shape, data.item(), name.item()) == ((0, 4), b"", "")


@pytest.mark.parametrize("shard_id", range(3))
def test_shards_and_padding(three, shard_id):
    share = {"num_shards": 3, "shard_id": shard_id}
    assert same(three[0], ["id"], **share) == 667
    filler = {"id": -1, "grid": np.zeros((2, 3)), "name": "none"}
    assert same(three[0], list(filler), padded_sample=filler, num_padded=4, **share) == 668


def test_samplers(three):
    def ids(library, sampler):
        return read(library, three[0], ["id"], sampler=sampler(library))

    for sampler in (lambda m: m.SubsetSampler([1999, 3, 700]), lambda m: m.SequentialSampler(5, 9)):
        assert ids(ds, sampler) == ids(theirs, sampler)


@pytest.mark.parametrize("member", theirs.Shuffle)
def test_mindspores_own_shuffle(three, member):
    in_order = read(ds, three[0], ["id"], shuffle=False)
    ds.config.set_seed(1)
    found = read(ds, three[0], ["id"], shuffle=member)
    assert sorted(found) == sorted(in_order)
    assert (found == in_order) == (member.name == "FALSE")
