import datetime
import itertools
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import testing
from tests.engine.formats.record import specification
from tests.engine.formats.record.samples import (
    GOLDEN,
    GOLDEN_2,
    exact,
    read,
    rows_of,
    schema_with,
    written,
)


@given(st.data(), st.sampled_from([None, "zlib"]))
def test_any_rows_of_any_schema_come_back(tmp_path_factory, data, compression):
    schema = data.draw(testing.schemas(nullable=True, objects=True, times=True))
    rows = data.draw(st.lists(testing.rows(schema), max_size=5))
    # Copies make the rows compress, and spread them over several pages.
    rows *= data.draw(st.sampled_from([1, 20]))
    folder = tmp_path_factory.mktemp("rows")
    path = written(folder / "file", schema, rows, compression)

    source = ds.RecordDataset(path, shuffle=False)
    assert source.schema == schema
    assert rows_of(source) == exact(rows) == exact(list(specification.read_rows(path.read_bytes())))
    assert rows_of(source.shard(3, 1)) == exact(rows[1::3])
    name = data.draw(st.sampled_from(schema.names))
    assert rows_of(source.project([name])) == exact([{name: row[name]} for row in rows])
    source.save(folder / "again")
    assert read(folder / "again") == exact(rows)


ONES = np.ones((3, 2), np.int8)
UNEVEN_CELLS = {
    "any rank": (("int8", None), [ONES[0, 0], ONES, ONES[0], ONES[:0], ONES[None]]),
    "any sizes": (("int8", [-1, -1]), [ONES, ONES.T, ONES[:0], ONES[:, :0]]),
    "no values": (("int8", [0]), [ONES[0, :0]] * 2),
    "items of no values": (("int8", [0], {"ragged_rank": 1}), [ONES[:, :0], ONES[:1, :0]]),
    "items of any shape": (("int8", None, {"ragged_rank": 1}), [ONES, ONES[0], ONES[None]]),
    "nested items of any shape": (
        ("int8", None, {"ragged_rank": 2}),
        [ds.Ragged(ONES, [0, 1, 3]), ds.Ragged(ONES[0], [0, 0, 2]), ds.Ragged(ONES[:0], [0])],
    ),
    "three levels": (
        ("int8", [], {"ragged_rank": 3}),
        [
            ds.Ragged(ds.Ragged(ONES[0], [0, 0, 2]), [0, 2, 2]),
            ds.Ragged(ds.Ragged(ONES[0, :0], [0]), [0]),
        ],
    ),
    "odd text": (
        ("string", []),
        [np.array(text, object) for text in ("a\0", "", "\ud800", "\ufeff")],
    ),
    "odd bytes": (
        ("bytes", None),
        [np.array(x, object) for x in (b"\0\0", [b"", b"\xff\0"], [[b"a"]])],
    ),
    "repeated indices": (("int8", [9], {"sparse": True}), [ds.Sparse(ONES[:, 0], [8, 0, 8], [9])]),
}


@pytest.mark.parametrize(("column", "cells"), UNEVEN_CELLS.values(), ids=UNEVEN_CELLS)
def test_uneven_cells_come_back_in_any_company(tmp_path, column, cells):
    rows = [{"x": cell} for cell in cells]
    path = written(tmp_path / "file", schema_with(x=column), rows)
    assert exact(list(specification.read_rows(path.read_bytes()))) == exact(rows)
    for block_rows in (1, 2, 10):
        with ds.config._changed(block_rows=block_rows):
            assert read(path) == exact(rows)


def test_the_golden_file_is_read():
    expected = exact(list(map(GOLDEN.row, range(GOLDEN.ROWS))))
    assert ds.RecordDataset(GOLDEN.PATH).schema == GOLDEN.schema()
    assert read(GOLDEN.PATH) == expected
    assert exact(list(specification.read_rows(GOLDEN.PATH.read_bytes()))) == expected

    footer, _ = specification.take_apart(GOLDEN.PATH.read_bytes())
    codecs = {segment[3] for chunk in footer["chunks"] for segment in chunk[2]}
    assert (len(footer["layouts"]), codecs) == (2, {None, "zlib"})


def test_the_bytes_of_a_small_file_are_as_specified(tmp_path):
    schema = schema_with(x=("int8", [], {"ragged_rank": 2}))
    content = written(tmp_path / "file", schema, [[[[1, 2], [], [3]]], [[[4]]]]).read_bytes()
    nesting = "0c000000 04000000  02000000 00000000 01000000 01000000"
    shape, values = "03000000 01000000", "03000000 01000000  010203 04"
    assert specification.take_apart(content)[1] == [[[bytes.fromhex(nesting + shape + values)]]]


def test_a_file_does_not_depend_on_how_its_rows_arrived(tmp_path):
    lengths = np.where(np.arange(5000) < 4500, 2, np.arange(5000) % 7)
    tokens = ds.Ragged(np.arange(lengths.sum()), [0, *itertools.accumulate(lengths)])
    data = ds.NumpySlicesDataset({"id": np.arange(5000), "tokens": tokens}, shuffle=False)
    paths = [written(tmp_path / "by row", data.schema, enumerate(tokens))]
    for block_rows in (333, 5000):
        paths.append(tmp_path / str(block_rows))
        with ds.config._changed(block_rows=block_rows):
            data.save(paths[-1])
    assert len({path.read_bytes() for path in paths}) == 1


def test_only_what_shrinks_is_compressed(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(50, 1000), dtype=np.uint8)
    schema = schema_with(noise=("uint8", [1000]), zeros=("uint8", [1000]))
    path = written(tmp_path / "file", schema, zip(noise, 0 * noise, strict=True), "zlib")
    [(_, _, segments)] = specification.take_apart(path.read_bytes())[0]["chunks"]
    assert [segment[3] for segment in segments] == [None, "zlib"]
    assert path.stat().st_size < 52_000


def test_the_golden_file_of_version_2_is_read():
    expected = exact(list(map(GOLDEN_2.row, range(GOLDEN_2.ROWS))))
    assert ds.RecordDataset(GOLDEN_2.PATH).schema == GOLDEN_2.schema()
    assert read(GOLDEN_2.PATH) == expected
    assert exact(list(specification.read_rows(GOLDEN_2.PATH.read_bytes()))) == expected


@pytest.mark.parametrize(
    ("column", "version"),
    [
        (("int8", [-1], {"default": 0}), 1),
        (("int8", [], {"nullable": True}), 2),
        (("int8", [], {"ragged_rank": 1, "default": 0}), 2),
        ("object", 2),
        ("datetime64[s]", 2),
    ],
)
def test_only_a_file_that_needs_it_has_version_2(tmp_path, column, version):
    content = written(tmp_path / "file", schema_with(x=column), []).read_bytes()
    assert content[:16] == specification.header(version)


def test_dict_cells_keep_their_arrays(tmp_path):
    cell = {"ids": np.int16([[1, 2]]), "inner": {"name": "é", "raw": b"\0"}, "turns": [{"a": None}]}
    data = ds.GeneratorDataset([(cell,), ({"gone": None},), ({},)], ["x"], shuffle=False)
    data.save(tmp_path / "file")
    assert read(tmp_path / "file") == rows_of(data)
    assert read(tmp_path / "file")[0]["x"]["ids"] == exact(cell["ids"])


def test_a_time_keeps_its_zone(tmp_path):
    moment = datetime.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    [(found,)] = ds.RecordDataset(written(tmp_path / "file", schema_with(x="object"), [[moment]]))
    assert (found.tzinfo, found.isoformat()) == (moment.tzinfo, "2024-10-27T02:30:00+01:00")


def test_stored_nulls_are_filled_kept_or_refused(tmp_path):
    schema = schema_with(x=("int8", [-1], {"nullable": True}))
    path = written(tmp_path / "file", schema, [[[1]], [None], [[2, None]]])
    filled = ds.RecordDataset(path, shuffle=False, defaults={"x": -1})
    assert [x.tolist() for (x,) in filled] == [[1], [-1], [2, -1]]
    with pytest.raises(ds.SchemaError, match="record 1"):
        read(path, schema=schema_with(x=("int8", [-1])))
    assert read(path, schema=schema_with(y="int8"), nulls="keep") == [{"y": exact(None)}] * 3
