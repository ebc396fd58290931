"""File sources in one lane at a time, through contexts that are made by hand."""

import gzip
from contextlib import closing
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from feedline.dataset.nodes.planning import plan_of
from feedline.engine.files.dealing import Deal
from feedline.engine.files.format import SpanFormat
from feedline.engine.formats.parquet.format import ParquetFormat
from feedline.engine.operators.base import ENDLESS
from feedline.engine.runtime.context import Lane, PassContext
from feedline.engine.runtime.runtime import Runtime
from feedline.engine.runtime.settings import Settings
from tests.file_checks import MODES


def lines(ids):
    return "".join(f'{{"n": {id}}}\n' for id in ids).encode()


def parquet(path, ids):
    pq.write_table(pa.table({"n": ids}), path, 25, compression=None, use_dictionary=False)


def record(path, ids):
    ds.NumpySlicesDataset({"n": ids}, shuffle=False).save(path)


FORMATS = {
    "plain": (ds.JsonlDataset, lambda path, ids: path.write_bytes(lines(ids))),
    "gzip": (ds.JsonlDataset, lambda path, ids: path.write_bytes(gzip.compress(lines(ids), 0))),
    "parquet": (ds.ParquetDataset, parquet),
    "record": (ds.RecordDataset, record),
}


def written(folder, format, sizes):
    """A function from arguments to the plan of files that hold the numbers from 1000 on."""
    source, write = FORMATS[format]
    for number, ids in enumerate(np.split(1000 + np.arange(sum(sizes)), np.cumsum(sizes)[:-1])):
        write(folder / f"{number:03}", ids)
    return lambda **arguments: plan_of(source(str(folder / "*"), **arguments)).root


@pytest.fixture
def context():
    with closing(Runtime(Settings(executor="inline"))) as runtime:
        yield PassContext(runtime, 3)


def ids(root, context, state=None):
    return [n for p in root.open(context, state or {}) for n in p.block.columns["n"].tolist()]


def lanes(context, count):
    return [context._replace(lane=Lane(index, count)) for index in range(count)]


@pytest.mark.parametrize("sizes", [[600], [300, 40, 260], [30] * 20], ids=len)
@pytest.mark.parametrize("format", FORMATS)
def test_parts_are_disjoint_complete_even_and_dealt_anew(format, sizes, context, tmp_path):
    source = written(tmp_path, format, sizes)
    for shuffle in MODES:
        root = source(shuffle=shuffle)
        parts = [ids(root, lane) for lane in lanes(context, 6)]
        assert sorted(chain(*parts)) == list(range(1000, 1600))
        assert all(60 <= len(part) <= 140 for part in parts)
        assert [root.reach(ENDLESS, lane) for lane in lanes(context, 6)] == list(map(len, parts))
        assert root.reach(7, lanes(context, 6)[2]) == 7
        assert shuffle is not False or parts == list(map(sorted, parts))
        for later in (context._replace(epoch=1), context.branch(0, 1)):
            assert [set(ids(root, lane)) for lane in lanes(later, 6)] != list(map(set, parts))


@pytest.mark.parametrize("format", FORMATS)
def test_a_lane_resumes_at_any_row(format, context, tmp_path):
    source, lane = written(tmp_path, format, [150, 90]), lanes(context, 5)[1]
    for shuffle in (False, ds.Shuffle.CHUNKS):
        root = source(shuffle=shuffle)
        whole = ids(root, lane)
        for piece in list(root.open(lane, {})):
            for rows in range(1, len(piece.block) + 1, 7):
                assert ids(root, lane, piece.after(rows)) == whole[piece.start + rows :]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "arguments",
    [{"num_samples": 70}, {"num_shards": 2, "shard_id": 1, "shard_equal_rows": True}],
    ids=["limit", "shard"],
)
def test_lanes_share_out_what_a_limit_or_shard_leaves(format, arguments, context, tmp_path):
    root = written(tmp_path, format, [50, 60, 30])(shuffle=False, **arguments)
    parts = [ids(root, lane) for lane in lanes(context, 3)]
    assert sorted(chain(*parts)) == ids(root, context)
    assert all(17 <= len(part) <= 30 for part in parts)


def test_every_lane_gets_a_row_of_a_stream_that_has_enough(context, tmp_path):
    root = written(tmp_path, "gzip", [16])()
    assert [len(ids(root, lane)) for lane in lanes(context, 16)] == [1] * 16


def test_row_groups_of_unknown_length_are_dealt_whole(context, tmp_path, monkeypatch):
    listed = ParquetFormat.parts

    def parts(self, file):
        return [p._replace(rows=None, first=25 * n) for n, p in enumerate(listed(self, file))]

    def read(self, file, part, read=ParquetFormat.read):
        return read(self, file, part._replace(rows=25))

    monkeypatch.setattr(ParquetFormat, "parts", parts)
    monkeypatch.setattr(ParquetFormat, "read", read)
    root = written(tmp_path, "parquet", [400])(shuffle=False)
    assert sorted(ids(root, lane) for lane in lanes(context, 2)) == [
        list(range(1000, 1200)),
        list(range(1200, 1400)),
    ]


@pytest.mark.parametrize("format", ["plain", "gzip"])
@pytest.mark.parametrize("shuffle", MODES)
def test_a_lane_opens_only_its_own_files(format, shuffle, context, tmp_path, monkeypatch):
    root, opened = written(tmp_path, format, [5] * 64)(shuffle=shuffle), set()

    def spy(self, file, open=SpanFormat.open):
        opened.add(int(file.name[-3:]))
        return open(self, file)

    monkeypatch.setattr(SpanFormat, "open", spy)
    found = ids(root, lanes(context, 32)[9])
    assert len(found) == 10 and opened == {(id - 1000) // 5 for id in found}


@pytest.mark.parametrize("seed", range(30))
def test_any_sizes_are_dealt_within_a_quarter(seed):
    draws = np.random.default_rng(seed)
    count = int(draws.choice([1, 2, 7, 64]))
    sizes = draws.lognormal(12, draws.choice([0, 0.1, 2]), draws.integers(1, 200)).astype(int)
    deal, shares, loads = Deal(sizes, count, seed), np.zeros(len(sizes)), []
    for lane in range(count):
        mine = np.zeros(len(sizes))
        for item, edges, place in deal.portions(lane):
            mine[item] = edges[place + 1] - edges[place]
        shares, loads = shares + mine, [*loads, mine @ sizes]
    assert np.allclose(shares, 1)
    assert np.abs(np.array(loads) * count / sizes.sum() - 1).max() <= 0.2501


def test_files_of_about_one_size_stay_whole():
    deal = Deal(np.random.default_rng(0).integers(90, 110, 1024), 1024, 1)
    assert all([p.is_whole for p in deal.portions(lane)] == [True] for lane in range(1024))


@pytest.mark.parametrize("shuffle", MODES)
def test_a_subset_has_the_order_of_a_source_of_those_files(shuffle, context, tmp_path):
    written(tmp_path, "gzip", [20, 30, 40])
    some = ds.JsonlDataset([tmp_path / "000", tmp_path / "002"], shuffle=shuffle)
    root = plan_of(ds.JsonlDataset(tmp_path / "*", shuffle=shuffle)).root
    assert ids(root.replan([0, 2], ["n"]), context) == ids(plan_of(some).root, context)
