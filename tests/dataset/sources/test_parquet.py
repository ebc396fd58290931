import datetime
import decimal
import math
import tracemalloc
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from tests import file_checks
from tests.tables import rows_of, rows_until_error, schema_of

FAILED = "failed"

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors dropped")


@pytest.fixture
def read(tmp_path):
    """The unshuffled dataset of a file that holds these columns."""

    def dataset(columns, *arguments, **options):
        pq.write_table(pa.table(columns), tmp_path / "data", **options)
        return ds.ParquetDataset(tmp_path / "data", *arguments, shuffle=False)

    return dataset


def cells(read, values, *column):
    """Each value as a column so declared gives it, or FAILED."""
    schema = schema_of(x=column, n=("int64", []))
    data = read({"x": values, "n": range(len(values))}, schema).skip_errors()
    found = {row["n"]: row["x"] for row in rows_of(data)}
    return [found.get(n, FAILED) for n in range(len(values))]


@pytest.mark.parametrize("check", file_checks.ALL)
def test_shared_file_checks(check, tmp_path):
    def write(path, ids):
        pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), path, row_group_size=4)

    check(file_checks.Subject(tmp_path, write, ds.ParquetDataset, lambda row: row["id"].item()))


SCALARS = [
    (pa.bool_(), st.booleans()),
    (pa.int8(), st.integers(-128, 127)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float32(), st.floats(width=32, allow_nan=False)),
    (pa.string(), st.text(max_size=4)),
    (pa.large_binary(), st.binary(max_size=4)),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes()),
]


def in_lists(inner):
    def wrapped(item):
        kind, values = item
        return st.sampled_from(
            [
                (pa.list_(kind), st.lists(values, max_size=3)),
                (pa.large_list(kind), st.lists(values, max_size=1)),
                (pa.list_(kind, 2), st.lists(values, min_size=2, max_size=2)),
            ]
        )

    return inner.flatmap(wrapped)


FLAT = st.sampled_from(SCALARS)


@given(st.data(), FLAT | in_lists(FLAT) | in_lists(in_lists(FLAT | in_lists(FLAT))))
def test_any_lists_equal_what_pyarrow_reads(tmp_path_factory, data, column):
    kind, values = column
    path = tmp_path_factory.mktemp("lists") / "data"
    table = pa.table({"x": pa.array(data.draw(st.lists(values, min_size=1, max_size=9)), kind)})
    pq.write_table(table, path, row_group_size=data.draw(st.integers(1, 9)))
    found = ds.ParquetDataset(path, shuffle=False)
    assert rows_of(found.validate(found.schema)) == pq.read_table(path).to_pylist()


def test_types_and_shapes_are_the_files(read):
    images = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    data = read(
        {
            "half": np.array([1, 2], np.float16),
            "image": pa.FixedShapeTensorArray.from_numpy_ndarray(images),
            "tokens": pa.array([[], [1]], pa.list_(pa.int32())),
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "view": pa.array(["a", "b"], pa.string_view()),
            "price": [decimal.Decimal("0.10"), decimal.Decimal("2.25")],
            "wait": [datetime.timedelta(seconds=1)] * 2,
            "time": [datetime.time(1, 2)] * 2,
        }
    )
    assert data.output_types()[:3] == [np.float16, np.uint8, np.int32]
    assert rows_of(data)[0] == {
        "half": 1,
        "image": images[0].tolist(),
        "tokens": [],
        "kind": "a",
        "view": "a",
        "price": "0.10",
        "wait": datetime.timedelta(seconds=1),
        "time": datetime.timedelta(hours=1, minutes=2),
    }


def test_fields_of_structs_and_maps_are_columns(read):
    columns = {
        "image": [{"bytes": b"a\0", "size": {"w": 1, "h": 2}}],
        "objects": [[{"id": 1, "box": [0.5, 1]}, {"id": 2, "box": [2, 3]}]],
        "tags": pa.array([[("k", 7)]], pa.map_(pa.string(), pa.int64())),
        "a.b": [5],
    }
    expected = {
        "image.bytes": b"a\0",
        "image.size.w": 1,
        "image.size.h": 2,
        "objects.id": [1, 2],
        "objects.box": [[0.5, 1], [2, 3]],
        "tags.key": ["k"],
        "tags.value": [7],
        "a.b": 5,
    }
    data = read(columns)
    assert rows_of(data) == [expected]
    for name, value in expected.items():
        assert rows_of(data.project(name)) == [{name: value}]


@pytest.mark.parametrize(
    ("values", "column", "expected"),
    [
        ([1, 70000, None, -2], ("int16", []), [1, FAILED, FAILED, -2]),
        ([2**62 + 1, None], ("int64", [1], {"default": -1}), [[2**62 + 1], [-1]]),
        ([2.0, 0.5], ("int8", []), [2, FAILED]),
        (["1"], ("int64", []), [FAILED]),
        ([1], ("string", []), [FAILED]),
        ([None, None], ("float32", [], {"default": 0.5}), [0.5, 0.5]),
        (["a", None], ("string", [], {"default": "?"}), ["a", "?"]),
        (["é"], ("bytes", []), ["é".encode()]),
        ([b"ok", b"\xff", None], ("string", []), ["ok", FAILED, FAILED]),
        ([b"ab", None, b"", b"c"], ("uint8", [-1]), [[97, 98], FAILED, [], [99]]),
        ([b"abcd", b"abc"], ("uint8", [2, 2]), [[[97, 98], [99, 100]], FAILED]),
        ([decimal.Decimal("1.1")], ("float64", []), [1.1]),
        ([decimal.Decimal("1.5"), decimal.Decimal("2.0")], ("int8", []), [FAILED, 2]),
        ([datetime.date(1970, 1, 3)], ("int32", []), [2]),
        ([datetime.date(1970, 1, 3)], ("string", []), ["1970-01-03"]),
        ([[1], None, [None], [], [300]], ("int8", [-1]), [[1], FAILED, FAILED, [], FAILED]),
        ([[1], None, [None]], ("int8", [-1], {"default": []}), [[1], [], FAILED]),
        ([[1, None], None, [3]], ("int8", [2], {"default": 9}), [[1, 9], [9, 9], FAILED]),
        ([[1, None], None], ("int8", [], {"default": [], "ragged_rank": 1}), [FAILED, []]),
        ([[1, 2, 3, 4], [1], []], ("int64", [-1, 2]), [[[1, 2], [3, 4]], FAILED, []]),
        ([[1], [1, 2]], ("int64", []), [1, FAILED]),
        ([[[1, 2]], [[3]]], ("int64", [2], {"ragged_rank": 1}), [[[1, 2]], FAILED]),
        ([[[1], [2]], [[3, 4]], [[1], []]], ("int64", [-1, -1]), [[[1], [2]], [[3, 4]], FAILED]),
        ([[[1], None], [[1], []]], ("int64", [], {"ragged_rank": 2}), [FAILED, [[1], []]]),
        ([[[1, 2]], [[1], [2]]], ("int64", [1, 2]), [[[1, 2]], FAILED]),
        ([["a"], [], None], ("int64", [-1], {"default": []}), [FAILED, [], []]),
        ([[1], [2, 3]], ("int64", None), [[1], [2, 3]]),
        ([1], ("int64", [], {"ragged_rank": 1}), [FAILED]),
    ],
)
def test_values_take_their_columns_type_and_shape_or_fail(read, values, column, expected):
    assert cells(read, values, *column) == expected


def test_a_null_names_its_place_and_the_remedy(read):
    columns = {"id": range(9), "x": [1.0] * 7 + [None, 2.0]}
    data = read(columns, row_group_size=3)
    rows, error = rows_until_error(data, ds.SchemaError)
    assert (len(rows), error.record, error.column) == (7, 7, "x")
    assert error.path.endswith("data")
    assert "default" in str(error)
    assert len(rows_of(data.project("id"))) == 9
    filled = read(columns, schema_of(x=("float32", [], {"default": math.nan})))
    assert math.isnan(rows_of(filled)[7]["x"])


def test_a_later_file_is_held_to_the_first_ones_columns(tmp_path):
    second = np.array([1], "datetime64[s]")
    tables = [
        {"x": pa.array([1], pa.int8()), "t": second.astype("datetime64[ms]")},
        {"t": second.astype("datetime64[ns]"), "x": [2.0], "extra": [0]},
        {"t": np.array([1], "datetime64[ns]")},
    ]
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), tmp_path / str(number))
    data = ds.ParquetDataset(str(tmp_path / "*"), shuffle=False)
    for name, values, message in [("x", [1, 2], "no such"), ("t", [second.item()] * 2, "not fit")]:
        rows, error = rows_until_error(data.project(name), ds.SchemaError)
        assert [row[name] for row in rows] == values
        assert (error.path, error.record) == (str(tmp_path / "2"), 0)
        assert message in str(error)
    defaulted = ds.ParquetDataset(tmp_path / "2", schema_of(x=("int8", [], {"default": 7})))
    assert rows_of(defaulted) == [{"x": 7}]


def test_later_files_are_not_rounded_or_counted_in_another_unit(tmp_path):
    second = np.array([1], "datetime64[s]")
    pq.write_table(pa.table({"x": np.float32([0.5]), "t": second.astype("M8[ms]")}), tmp_path / "0")
    pq.write_table(pa.table({"x": [0.1], "t": second.astype("M8[ns]")}), tmp_path / "1")
    _, error = rows_until_error(ds.ParquetDataset(tmp_path, shuffle=False), ds.SchemaError)
    assert "a schema can give a wider one" in str(error)
    data = ds.ParquetDataset(tmp_path, schema_of(x=("float64", []), t=("int64", [])), shuffle=False)
    assert rows_of(data) == [{"x": 0.5, "t": 1000}, {"x": 0.1, "t": 1000}]


def test_int96_times_never_wrap(read):
    times = [datetime.datetime(2020, 1, 1), datetime.datetime(9999, 12, 31)]
    columns, options = {"t": times, "s": [{"t": [t]} for t in times]}, {"flavor": "spark"}
    options |= {"store_schema": False}
    for name in ("t", "s.t"):
        rows, error = rows_until_error(read(columns, None, name, **options), ds.SchemaError)
        assert len(rows) == 1 and "datetime64[us]" in str(error)
    schema = schema_of(t=("datetime64[us]", []), s=("object", []))
    assert rows_of(read(columns, schema, **options)) == pa.table(columns).to_pylist()


def test_defaults_fill_nulls_at_any_depth(read, tmp_path):
    read({"x": [[[1, None], None], None], "s": ["a", None]})
    data = ds.ParquetDataset(tmp_path, shuffle=False, defaults={"x": -1, "s": "?"})
    assert rows_of(data) == [{"x": [[1, -1], [-1]], "s": "a"}, {"x": [[-1]], "s": "?"}]


@pytest.mark.parametrize("kind", ["repeated text", "constant lists"])
def test_well_compressed_rows_are_not_all_decoded_at_once(read, kind):
    if kind == "repeated text":  # The long values come after many short ones.
        column = pa.DictionaryArray.from_arrays(np.arange(20_000) // 10_000, ["", "x" * 8000])
    else:
        masks = pa.ListArray.from_arrays(np.arange(101) * 4096, np.ones(100 * 4096, np.int64))
        column = pa.chunked_array([masks] * 25)
    data = read({"x": column}, store_schema=False).batch(100)
    ds.config.set_memory_budget(8 << 20)
    pools = {
        pool.backend_name: pool for pool in (pa.default_memory_pool(), pa.system_memory_pool())
    }

    def in_use():
        return (
            sum(pool.bytes_allocated() for pool in pools.values())
            + tracemalloc.get_traced_memory()[0]
        )

    tracemalloc.start()
    try:
        before = in_use()
        assert max(in_use() for _ in data) - before < 40 << 20
    finally:
        tracemalloc.stop()


def test_a_large_row_group_comes_in_several_blocks(read):
    rows = 150_000
    data = read({"id": np.arange(rows), "pair": pa.array(np.ones((rows, 2)).tolist())})
    ids, pairs = zip(*data.batch(50_000).with_output("numpy"), strict=True)
    assert np.array_equal(np.concatenate(ids), np.arange(rows))
    assert pairs[2].shape == (50_000, 2)


def test_a_flipped_byte_fails_its_pages_checksum_unless_the_column_is_unused(read, tmp_path):
    columns = {"id": range(4), "text": ["a", "b", "c", "needle"]}
    options = {"compression": None, "write_statistics": False, "use_dictionary": False}
    data = read(columns, row_group_size=2, write_page_checksum=True, **options)
    path = tmp_path / "data"
    path.write_bytes(path.read_bytes().replace(b"needle", b"noodle"))
    rows, error = rows_until_error(data.skip_errors(), ds.CorruptRecordError)
    assert (len(rows), error.path, error.record) == (2, str(path), 2)
    assert len(rows_of(data.project("id"))) == 4


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "cut short"),
        (lambda content: content[:4], "cut short"),
        (lambda content: b"", "no bytes"),
        (lambda content: content[:-8] + b"\xff\xff\xff\x7fPAR1", "footer is damaged"),
        (lambda content: content[:4] + bytes(30) + content[34:], "row group 0"),
        (lambda content: b"id\n1\n", "not a plain Parquet file"),
    ],
)
def test_a_broken_file_is_named(read, tmp_path, damage, message):
    read({"id": range(100)})
    path = tmp_path / "data"
    path.write_bytes(damage(path.read_bytes()))
    _, error = rows_until_error(ds.ParquetDataset(path), ds.CorruptRecordError)
    assert error.path == str(path)
    assert message in str(error)


def test_a_change_anywhere_in_the_footer_raises_or_is_harmless(read, tmp_path):
    """A change to a column's type or to a histogram's length can make pyarrow abort the process."""
    lists, filters = [[1], [], [2, 3]], [("n", "!=", 0)]
    read({"x": lists, "n": [1, 2, 3]}, store_schema=False)
    content = (tmp_path / "data").read_bytes()
    for place in range(len(content) - 8 - int.from_bytes(content[-8:-4], "little"), len(content)):
        path, damaged = tmp_path / str(place), bytearray(content)
        damaged[place] ^= 0x10
        path.write_bytes(damaged)
        with suppress(ds.CorruptRecordError, ds.SchemaError):
            data = ds.ParquetDataset(
                path, schema_of(x=("int64", [-1])), shuffle=False, filters=filters
            )
            assert [row["x"] for row in rows_of(data)] == lists


def test_a_file_that_changes_under_a_reader_is_not_called_corrupt(read):
    rows = iter(read({"id": range(4)}, row_group_size=2))
    next(rows)
    read({"id": range(40)})
    with pytest.raises(ds.PipelineError, match="changed") as caught:
        list(rows)
    assert not isinstance(caught.value, ds.CorruptRecordError)


def test_two_columns_of_one_name_are_refused(read):
    _, error = rows_until_error(read({"a.b": [1], "a": [{"b": 2}]}), ds.SchemaError)
    assert error.column == "a.b"


def test_a_sparse_column_is_refused_at_the_call(read):
    with pytest.raises(ValueError, match="Argument schema has sparse"):
        read({"x": [1]}, schema_of(x=("int64", [3], {"sparse": True})))
