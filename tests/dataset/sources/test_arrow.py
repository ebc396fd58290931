import datetime
import decimal
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from tests.tables import rows_of, rows_until_error, schema_of

KEPT = {"nulls": "keep", "flatten": False}
SCALARS = [
    (pa.bool_(), st.booleans()),
    (pa.int16(), st.integers(-9, 9)),
    (pa.uint64(), st.integers(0, 2**64 - 1)),
    (pa.float64(), st.floats(allow_nan=False)),
    (pa.string(), st.text(max_size=3)),
    (pa.large_string(), st.text(max_size=3)),
    (pa.dictionary(pa.int8(), pa.string()), st.sampled_from(["a", "bc", ""])),
    (pa.binary(), st.binary(max_size=3)),
    (pa.binary(2), st.binary(min_size=2, max_size=2)),
    (pa.date32(), st.dates()),
    (pa.timestamp("us"), st.datetimes()),
]


@st.composite
def kinds(draw, depth=3):
    """An Arrow type and a strategy for its values, with nulls at every level."""
    form = draw(
        st.sampled_from(["scalar", "list", "large", "struct", "map"] if depth else ["scalar"])
    )
    kind, values = draw(st.sampled_from(SCALARS) if form == "scalar" else kinds(depth - 1))
    if form in ("list", "large"):
        kind = pa.list_(kind) if form == "list" else pa.large_list(kind)
        values = st.lists(values, max_size=3)
    elif form == "map":
        kind = pa.map_(pa.string(), kind)
        values = st.lists(st.tuples(st.sampled_from("kl"), values), max_size=2)
    elif form == "struct":
        other, others = draw(kinds(depth - 1))
        kind = pa.struct({"a": kind, "b": other})
        values = st.fixed_dictionaries({"a": values, "b": others})
    return kind, st.one_of(values, values, st.none())


@given(st.data(), kinds())
def test_nested_values_come_back_from_tables_and_files(tmp_path_factory, data, column):
    kind, strategy = column
    pieces = data.draw(st.lists(st.lists(strategy, min_size=2, max_size=4), min_size=1, max_size=3))
    table = pa.table({"x": pa.chunked_array([pa.array(piece, kind)[1:] for piece in pieces])})
    table = table.append_column("n", pa.array(range(len(table))))
    values = [value for piece in pieces for value in piece[1:]]
    expected = [{"x": value, "n": n} for n, value in enumerate(values)]
    shuffled = rows_of(ds.from_arrow(table, **KEPT).shuffle())
    assert sorted(shuffled, key=lambda row: row["n"]) == expected
    path = tmp_path_factory.mktemp("nested") / "data"
    pq.write_table(table, path, row_group_size=4)
    assert rows_of(ds.ParquetDataset(path, shuffle=False, **KEPT)) == expected
    flat = rows_of(ds.from_arrow(table, nulls="keep"))
    assert flat == rows_of(ds.ParquetDataset(path, shuffle=False, nulls="keep"))


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array(["a", None, "b" * 20], pa.string_view()), None),
        (pa.array([[b"a"], [], None], pa.list_(pa.binary_view())), None),
        (pa.array([[1], None, [2, None]], pa.list_view(pa.int8())), None),
        (pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)), None),
        (pa.nulls(3), None),
        (pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]), None),
        (pa.DictionaryArray.from_arrays([1, 0, None], ["a", None]), None),
        (pa.array([{"d": decimal.Decimal("1.5"), "t": datetime.time(1)}, None]), None),
        (pa.array([decimal.Decimal("1.50"), None]), ["1.50", None]),
        (
            pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[[1, 0], [0, 1]]])),
            [[[1, 0], [0, 1]]],
        ),
        (
            pa.UnionArray.from_sparse(pa.array([0, 1], "int8"), [pa.array([1, 2]), pa.array("ab")]),
            [1, "b"],
        ),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_the_rarer_types_are_read(array, expected):
    data = ds.from_arrow(pa.table({"x": pa.chunked_array([array, array[1:]])}), **KEPT)
    expected = expected or array.to_pylist()
    assert [row["x"] for row in rows_of(data)] == expected + expected[1:]


def test_objects_and_nulls_pass_through_workers_and_a_record_file(tmp_path):
    turn = {"at": datetime.datetime(2024, 1, 1), "cost": decimal.Decimal("0.1"), "ids": [1, None]}
    table = pa.table({"turns": [[turn, None], None, []], "ids": [[None, 2], [3], None]})
    data = ds.from_arrow(table, **KEPT).map(
        same, "turns", num_parallel_workers=2, python_multiprocessing=True
    )
    data.save(tmp_path / "rows.record")
    assert rows_of(ds.RecordDataset(tmp_path / "rows.record", shuffle=False)) == table.to_pylist()
    ds.testing.check_resume(ds.from_arrow(table, **KEPT).shuffle())


def same(value):
    return (value,)


def test_rows_are_indexed_and_resume():
    table = pa.concat_tables(pa.table({"n": [n, n + 1], "t": [[n], []]}) for n in range(0, 10, 2))
    data = ds.from_arrow(table)
    assert (len(data), data[4][1].tolist()) == (10, [4])
    assert rows_of(pickle.loads(pickle.dumps(data))) == table.to_pylist()
    assert rows_of(ds.from_arrow(table.slice(0, 0))) == []
    ds.testing.check_resume(data.shuffle().batch(3, ragged="t"))
    ds.testing.check_same_output(data.shuffle())


def test_a_mapped_table_is_not_copied(tmp_path):
    with pa.ipc.new_file(tmp_path / "data", pa.schema({"text": pa.string()})) as writer:
        for n in range(50):
            writer.write(pa.record_batch({"text": [f"{n:02}" * 500] * 100}))
    table = pa.ipc.open_file(pa.memory_map(str(tmp_path / "data"))).read_all()
    before = pa.total_allocated_bytes()
    data = ds.from_arrow(table)
    assert data[4321][0].item() == "43" * 500
    assert pa.total_allocated_bytes() - before < table.nbytes / 10


def test_a_null_names_its_row_and_the_remedies():
    table = pa.table({"user": [{"age": 3}, {"age": 4}, {"age": None}]})
    _, error = rows_until_error(ds.from_arrow(table).shuffle(), ds.SchemaError)
    assert (error.record, error.column) == (2, "user.age")
    assert "defaults=" in str(error) and 'nulls="keep"' in str(error)
    assert rows_of(ds.from_arrow(table, defaults={"user.age": -1}))[2] == {"user.age": -1}
    assert rows_of(ds.from_arrow(table, nulls="keep"))[2] == {"user.age": None}
    whole = ds.from_arrow(table, schema=schema_of(user=("object", [])))
    assert rows_of(whole) == table.to_pylist()


def test_a_value_that_python_cannot_hold_fails_only_its_row():
    days = pa.array([1, 2**31 - 1, 3], pa.date32())
    data = ds.from_arrow(pa.table({"s": pa.StructArray.from_arrays([days], "d")}), flatten=False)
    rows, error = rows_until_error(data, ds.SchemaError)
    assert (rows, error.record) == ([{"s": {"d": datetime.date(1970, 1, 2)}}], 1)


def test_bad_arguments_are_named_at_the_call():
    table = pa.table({"x": [1]})
    with pytest.raises(TypeError, match="Argument table is not"):
        ds.from_arrow({"x": [1]})
    with pytest.raises(ValueError, match="column 'y'"):
        ds.from_arrow(table, defaults={"y": 0})
    with pytest.raises(ValueError, match="column 'y'"):
        ds.from_arrow(table, schema=schema_of(y=("int8", [])))


def test_slices_of_a_table_keep_its_columns_and_refuse_its_nulls():
    table = pa.table({"id": [2**60 + 1], "score": [0.5]})
    assert rows_of(ds.NumpySlicesDataset(table)) == table.to_pylist()
    with pytest.raises(ValueError, match="nulls in 'id'; from_arrow"):
        ds.NumpySlicesDataset({"id": pa.array([2**60 + 1, None])})
