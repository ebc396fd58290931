"""Folders, partitions and filters, held against what pyarrow reads."""

import datetime

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from tests.engine.storage.web import serving
from tests.tables import rows_of, rows_until_error, schema_of

ROWS = 60
TABLE = pa.table(
    {
        "n": range(ROWS),
        "score": [None if n % 7 == 0 else n % 10 / 10 for n in range(ROWS)],
        "word": [f"w{n % 3}" for n in range(ROWS)],
        "year": [2023 + n // 30 for n in range(ROWS)],
        "city": [["a b", "c/d=é", None][n // 10 % 3] for n in range(ROWS)],
    }
)
FILTERS = [
    [("year", "=", 2024)],
    [("year", "=", 1999)],
    [("n", ">=", 17), ("n", "<", 33)],
    [("score", ">", 0.5), ("city", "in", {"a b", "x"})],
    [[("year", "<", 2024), ("word", "==", "w1")], [("n", "in", [np.int64(58)])]],
    [("city", "not in", ["a b"])],
    pc.field("city").is_null(),
    pc.field("score").is_null() | (pc.field("year") == 2023),
    (pc.field("n") * 2 > 50) & pc.match_substring(pc.field("word"), "2"),
]


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "run=3" / "table"
    options = {"row_group_size": 4, "use_threads": False, "basename_template": "{i}.parquet"}
    pq.write_to_dataset(TABLE, root, ["year", "city"], **options)
    for name in ("_SUCCESS", ".0.parquet.crc", "_temporary/year=1/0.parquet", "year=2023/_x"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("no table")
    return root


def by_n(rows):
    return sorted(rows, key=lambda row: row["n"])


def test_a_folder_is_a_table_here_and_at_a_url(folder):
    url = f"memory://{folder.parent.parent.name}"
    fsspec.filesystem("memory").put(str(folder), url, recursive=True)
    for place in (folder, url):
        data = ds.ParquetDataset(place, nulls="keep")
        assert by_n(rows_of(data)) == TABLE.to_pylist()
        assert data.schema["year"].dtype == np.int32
        kept = ds.ParquetDataset(place, filters=FILTERS[2], columns_list="n", shuffle=False)
        assert sorted(row["n"] for row in rows_of(kept)) == list(range(17, 33))


def test_a_pattern_gives_the_partition_columns_that_are_named(folder):
    pattern = str(folder / "**" / "*.parquet")
    assert ds.ParquetDataset(pattern).get_col_names() == ["n", "score", "word"]
    schema = schema_of(n=("int8", []), year=("string", []), city=("string", [], {"default": "?"}))
    assert by_n(rows_of(ds.ParquetDataset(pattern, schema)))[29] == {
        "n": 29,
        "year": "2023",
        "city": "?",
    }
    named = ds.ParquetDataset(pattern, columns_list=["year", "run"], shuffle=False)
    assert rows_of(named)[-1] == {"year": 2024, "run": 3}


@pytest.mark.parametrize("filters", FILTERS)
def test_filters_keep_the_rows_that_pyarrow_keeps(folder, filters):
    condition = pq.filters_to_expression(filters)
    expected = TABLE.filter(condition).to_pylist()
    data = ds.ParquetDataset(folder, filters=filters, nulls="keep")
    assert (by_n(rows_of(data)), len(data)) == (expected, len(expected))
    options = {"filters": filters, "columns_list": "n", "shard_equal_rows": True}
    shards = [
        rows_of(ds.ParquetDataset(folder, num_shards=2, shard_id=n, **options)) for n in (0, 1)
    ]
    assert {row["n"] for row in shards[0] + shards[1]} == {row["n"] for row in expected}
    assert len(shards[0]) == len(shards[1]) == -(-len(expected) // 2)


def test_a_filtered_pass_resumes_but_not_under_another_filter(folder):
    data = ds.ParquetDataset(folder, columns_list="n", filters=FILTERS[3])
    ds.testing.check_resume(data)
    state = data.create_dict_iterator().state_dict()
    other = ds.ParquetDataset(
        folder, columns_list="n", filters=[("score", ">", 0.1), FILTERS[3][1]]
    )
    with pytest.raises(ValueError, match="filters"):
        other.create_dict_iterator().load_state_dict(state)


def test_what_a_filter_rules_out_is_not_read(folder):
    for path in folder.glob("year=2023/*/*.parquet"):
        path.write_text("no table")
    path = folder / "year=2024" / "city=a%20b" / "0.parquet"
    content = path.read_bytes()
    path.write_bytes(content[:4] + bytes(40) + content[44:])
    filters = [("year", "=", 2024), ("n", ">", 35)]
    data = ds.ParquetDataset(folder, columns_list="n", filters=filters, origin="at", shuffle=False)
    assert by_n(rows_of(data))[0] == {"n": 36, "at": f"{path}:6"}
    rows_until_error(ds.ParquetDataset(path, columns_list="n"), ds.CorruptRecordError)


def test_a_filter_takes_dates_fields_and_a_column_that_a_file_lacks(tmp_path):
    for day, columns in enumerate([{"user": [{"age": 3}, {"age": 9}], "k": [1, 2]}, {"k": [3]}], 1):
        (tmp_path / f"day=2024-01-0{day}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"day=2024-01-0{day}" / "data")
    schema = schema_of(k=("int8", []), day=("datetime64[D]", []))
    second = datetime.date(2024, 1, 2)
    found = rows_of(ds.ParquetDataset(tmp_path, schema, filters=[("day", ">=", second)]))
    assert found == [{"k": 3, "day": second}]
    assert rows_of(ds.ParquetDataset(tmp_path, None, "k", filters=[("user.age", ">", 5)])) == [
        {"k": 2}
    ]


def test_a_key_that_the_files_hold_too_has_their_type(tmp_path):
    days = [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)]
    for day in days:
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table({"day": [day]}), tmp_path / f"day={day}" / "data")
    assert rows_of(ds.ParquetDataset(tmp_path, filters=[("day", ">", days[0])])) == [
        {"day": days[1]}
    ]


def test_lanes_share_out_the_rows_that_a_filter_keeps(folder):
    data = ds.ParquetDataset(folder, columns_list="n", filters=[("word", "=", "w1")])
    steps = data.repeat().batch(4).distribute(1, 0, lanes=2).take(20)
    assert {n for row in rows_of(steps) for n in row["n"]} == set(range(1, ROWS, 3))


def test_a_large_remote_row_group_is_read_piece_by_piece(tmp_path):
    values, url = np.random.default_rng(0).random(100_000), f"memory://{tmp_path.name}/data"
    with fsspec.open(url, "wb") as file:
        pq.write_table(pa.table({"x": values}), file, data_page_size=1 << 14)
    ds.config.set_memory_budget(1 << 20)
    (batch,) = next(iter(ds.ParquetDataset(url, shuffle=False).batch(100_000).with_output("numpy")))
    assert np.array_equal(batch, values)


@pytest.mark.parametrize("filters", ["n > 1", [], [("n", "~", 1)], [("word", "in", "w1")]])
def test_a_malformed_filter_is_refused_at_the_call(folder, filters):
    with pytest.raises(ValueError, match="Argument filters"):
        ds.ParquetDataset(folder, filters=filters)


@pytest.mark.parametrize("term", [("m", "=", 1), ("n", "=", "one"), ("year", "=", "x")])
def test_a_filter_that_does_not_fit_names_the_columns(folder, term):
    with pytest.raises(ds.SchemaError, match=r"filters does not fit the columns.*year"):
        rows_of(ds.ParquetDataset(folder, filters=[term]))


def test_a_comparison_with_none_is_refused_with_a_remedy(folder):
    with pytest.raises(ValueError, match=r"field\('score'\).is_null\(\) or .is_valid"):
        ds.ParquetDataset(folder, filters=[("score", "!=", None)])
    data = ds.ParquetDataset(folder, filters=pc.field("score").is_valid())
    assert len(data) == ROWS - TABLE["score"].null_count


@pytest.mark.parametrize("filters", ["n > 17", ("n", ">", 17)])
def test_a_lone_condition_is_shown_its_form(folder, filters):
    with pytest.raises(ValueError, match=r"write one condition as \[\("):
        ds.ParquetDataset(folder, filters=filters)
    assert len(ds.ParquetDataset(folder, filters=[("n", ">", 17)])) == ROWS - 18


TIMES = [datetime.datetime(2025, 1, day, tzinfo=datetime.UTC) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    ("name", "kind", "wrong", "right"),
    [
        ("day", "string", datetime.date(2025, 1, 2), "2025-01-02"),
        ("at", "timestamp.*UTC", datetime.datetime(2025, 1, 2), TIMES[1]),
        ("at", "timestamp.*UTC", "2025-01-02", TIMES[1]),
    ],
)
def test_a_value_of_another_type_is_named_and_is_no_damage(tmp_path, name, kind, wrong, right):
    table = pa.table({"at": TIMES, "day": [time.date() for time in TIMES]})
    pq.write_to_dataset(table, tmp_path, ["day"])
    with pytest.raises(ds.SchemaError, match=f"'{name}' is {kind}.* a value of the column's type"):
        len(ds.ParquetDataset(tmp_path, filters=[(name, ">=", wrong)]))
    assert len(ds.ParquetDataset(tmp_path, filters=[(name, ">=", right)])) == 2


def test_another_file_in_the_folder_is_named_with_a_remedy(folder):
    (folder / "README.md").write_text("# A table")
    with pytest.raises(ds.CorruptRecordError, match=r"README.*\*\*/\*\.parquet"):
        rows_of(ds.ParquetDataset(folder))
    assert len(ds.ParquetDataset(str(folder / "**/*.parquet"))) == ROWS


def test_a_delta_table_warns_of_replaced_files(folder):
    (folder / "_delta_log").mkdir()
    with pytest.warns(UserWarning, match="Delta Lake"):
        ds.ParquetDataset(folder)
    assert len(ds.ParquetDataset(list(folder.glob("year=2024/*/*.parquet")))) == ROWS // 2


def test_a_first_file_of_untyped_nulls_leaves_room_for_any_values(tmp_path):
    rows = [{"age": None, "tools": []}, {"age": 3, "tools": [{"name": "tide"}]}]
    for number, row in enumerate(rows):
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / f"{number}.parquet")
    assert rows_of(ds.ParquetDataset(tmp_path, flatten=False, shuffle=False)) == rows


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_filtered_file_over_http(tmp_path, has_ranges):
    path, filters = tmp_path / "table.parquet", [("n", ">=", 17), ("n", "<", 33)]
    pq.write_table(TABLE, path, row_group_size=4)
    with serving() as site:
        site.ranges, site.files["/table.parquet"] = has_ranges, path.read_bytes()
        data = ds.ParquetDataset(f"{site.url}/table.parquet", filters=filters, nulls="keep")
        assert by_n(rows_of(data)) == pq.read_table(path, filters=filters).to_pylist()
