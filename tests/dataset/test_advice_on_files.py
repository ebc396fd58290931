"""Each test provokes a reader's advice, follows it, and checks the rows."""

import re
import subprocess
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline.dataset as ds
from tests.tables import rows_of, schema_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AB = {"column_names": ["a", "b"]}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, content):
    """Writes text, or a dict of columns as Parquet."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        pq.write_table(pa.table(content), name)
    else:
        Path(name).write_text(content)
    return name


def x_as(kind, shape=(), **options):
    return {"schema": schema_of(x=(kind, list(shape), options))}


def read(source, paths, **arguments):
    """Rows as tuples, or as their only cell."""
    rows = [tuple(row.values()) for row in rows_of(source(paths, shuffle=False, **arguments))]
    return [row[0] if len(row) == 1 else row for row in rows]


def advised(advice):
    return pytest.raises((ds.PipelineError, ValueError), match=re.escape(advice))


def cases(*table):
    """Each is the advice, the content, the arguments that fail, what to change, and the rows."""
    ids = [f"{advice}: {' '.join(change)}" for advice, _, _, change, _ in table]
    return pytest.mark.parametrize(("advice", "content", "given", "change", "rows"), table, ids=ids)


@cases(
    ("False to keep them", "a,b\n,\n", {}, {"skip_empty_rows": False}, [("", "")]),
    ("others as string", "x\n1.3.2024\n", x_as("datetime64[s]"), x_as("string"), ["1.3.2024"]),
    ("must be read as text", 'x\n"1,234,567"\n', x_as("int64"), x_as("string"), ["1,234,567"]),
    (
        "pass it in null_values, and a value in defaults",
        "x\nNA\n2\n",
        x_as("int64"),
        {"null_values": ["NA"], "defaults": {"x": -1}},
        [-1, 2],
    ),
    ("skip it too and pass column_names", "a,a\n1,2\n", {}, AB | {"skip_rows": 1}, [("1", "2")]),
    ("check field_delim and column_names", "1:2\n", AB, {"field_delim": ":"}, [("1", "2")]),
    ("pass skip_rows to leave out", "Title\n1,2\n", AB, {"skip_rows": 1}, [("1", "2")]),
    (
        "a quote joins it to the next line; pass quote_char=None",
        'a,b\n1,"x\ny",2\n',
        {},
        {"quote_char": None},
        [("1", '"x'), ('y"', "2")],
    ),
    (
        "or column_names to make it a row",
        "id,n\n1,2\nid,n\n",
        {},
        AB | {"skip_rows": 1},
        [("1", "2"), ("id", "n")],
    ),
)
def test_csv_errors(advice, content, given, change, rows):
    with advised(advice):
        read(ds.CSVDataset, put("data", content), **given)
    assert read(ds.CSVDataset, "data", **given | change) == rows


@cases(
    ("no header, pass column_names", "1,x\n2,y\n", {}, AB, [("1", "x"), ("2", "y")]),
    ("Leave column_names out", "a,b\n1,x\n", AB, {"column_names": None}, [("1", "x")]),
    ("or pass skip_rows=1", "a,b\n1,x\n", AB, {"skip_rows": 1}, [("1", "x")]),
)
def test_csv_warnings(advice, content, given, change, rows):
    with pytest.warns(UserWarning, match=advice):
        read(ds.CSVDataset, put("data", content), **given)
    assert read(ds.CSVDataset, "data", **given | change) == rows


def test_joined_csv_files_are_read_apart():
    parts = ["id,n\n1,2\n", "id,n\n3,4\n"]
    with advised("pass those files instead"):
        read(ds.CSVDataset, put("joined", "".join(parts)))
    paths = [put("first", parts[0]), put("second", parts[1])]
    assert read(ds.CSVDataset, paths) == [("1", "2"), ("3", "4")]


MIXED = '{"n": 0, "x": 1}\n{"n": 1, "x": "a"}\n'
HOLED = '{"x": [1, null]}\n'


@cases(
    ("pass a schema", "{}\n", {}, x_as("int64", default=7), [7]),
    ("skip_rows leaves out a title", 'Title\n{"x": 1}\n', {}, {"skip_rows": 1}, [1]),
    ("a schema can declare its type", MIXED, {}, x_as("string"), ["1", "a"]),
    ("or columns_list leave it out", MIXED, {}, {"columns_list": ["n"]}, [0, 1]),
    ("pass defaults=", HOLED, {}, {"defaults": {"x": 0}}, [[1, 0]]),
    ('or nulls="keep"', HOLED, {}, {"nulls": "keep"}, [[1, None]]),
    (
        "a default that is a single value would fill it",
        HOLED,
        x_as("int64", [-1], default=[]),
        x_as("int64", [-1], default=0),
        [[1, 0]],
    ),
    ("Name its fields", '{"x": {"a": 1}}', {"columns_list": "x"}, {"columns_list": "x.a"}, [1]),
    (
        "or columns_list to leave it out",
        '{"x": 1}\n' * 1000 + '{"x": 2, "late": 3}\n',
        {},
        {"columns_list": ["x"]},
        [1] * 1000 + [2],
    ),
)
def test_json_errors(advice, content, given, change, rows):
    with advised(advice):
        read(ds.JsonlDataset, put("data", content), **given)
    assert read(ds.JsonlDataset, "data", **given | change) == rows


@cases(
    ("a schema can set another", {"0": [1], "1": ["a"]}, {}, x_as("object"), [1, "a"]),
    ("declare it as bytes", {"0": ["a"], "1": [b"\xff"]}, {}, x_as("bytes"), [b"a", b"\xff"]),
    (
        "need a higher ragged_rank",
        {"0": [[[1], [2, 3]]]},
        x_as("int64", ragged_rank=1),
        x_as("int64", ragged_rank=2),
        [[[1], [2, 3]]],
    ),
    ("pass defaults=", {"0": [[1, None]]}, {}, {"defaults": {"x": 0}}, [[1, 0]]),
    ('or nulls="keep"', {"0": [[1, None]]}, {}, {"nulls": "keep"}, [[1, None]]),
    (
        "give a value of the column's type",
        {"0": [1, 2]},
        {"filters": [("x", "==", "2")]},
        {"filters": [("x", "==", 2)]},
        [2],
    ),
    (
        "takes a list of values",
        {"0": ["a", "ab"]},
        {"filters": [("x", "in", "ab")]},
        {"filters": [("x", "in", ["ab"])]},
        ["ab"],
    ),
)
def test_parquet_errors(advice, content, given, change, rows):
    paths = [put(name, {"x": cells}) for name, cells in content.items()]
    with advised(advice):
        read(ds.ParquetDataset, paths, **given)
    assert read(ds.ParquetDataset, paths, **given | change) == rows


def test_a_column_that_a_later_parquet_file_lacks():
    paths = [put("0", {"n": [0], "x": [5]}), put("1", {"n": [1]})]
    with advised("the file has no such column, only ['n']; pass defaults="):
        read(ds.ParquetDataset, paths)
    assert read(ds.ParquetDataset, paths, defaults={"x": -1}) == [(0, 5), (1, -1)]
    assert read(ds.ParquetDataset, paths, nulls="keep") == [(0, 5), (1, None)]


def test_a_partition_that_is_no_number():
    put("table/x=north/0", {"n": [1]})
    with advised("a schema can declare it as string"):
        read(ds.ParquetDataset, "table", **x_as("int32"))
    assert read(ds.ParquetDataset, "table", **x_as("string")) == ["north"]


def test_a_table_with_other_files_keeps_its_partitions():
    put("table/year=2024/0.parquet", {"x": [1]})
    put("table/README.md", "About")
    with advised("'folder/**/*.parquet' leaves out other files, and then columns_list must name"):
        read(ds.ParquetDataset, "table")
    assert read(ds.ParquetDataset, "table/**/*.parquet", columns_list=["x", "year"]) == [(1, 2024)]


def test_a_delta_table_keeps_its_partitions():
    put("table/_delta_log/0.json", "{}")
    put("table/year=2024/replaced.parquet", {"x": [0]})
    current = [put("table/year=2024/current.parquet", {"x": [1]})]
    with pytest.warns(UserWarning, match="list of its current files.*keys in columns_list"):
        ds.ParquetDataset("table")
    assert read(ds.ParquetDataset, current, columns_list=["x", "year"]) == [(1, 2024)]


def test_what_is_no_text_is_unpacked_or_read_as_parquet():
    with advised("read it with ParquetDataset"):
        read(ds.CSVDataset, put("table", {"x": [1]}))
    assert read(ds.ParquetDataset, "table") == [1]

    with zipfile.ZipFile("packed", "w") as archive:
        archive.writestr("inner", "x\n1\n")
    with advised("unpack it"):
        read(ds.CSVDataset, "packed")
    with zipfile.ZipFile("packed") as archive:
        assert read(ds.CSVDataset, archive.extract("inner")) == ["1"]


def tar(*arguments):
    subprocess.run(["tar", "-cf", "data.tar", *arguments], check=True)
    return "data.tar"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to], ids=["symbolic", "hard"])
def test_links_in_an_archive(link):
    link(Path("b.txt"), put("a.txt", "one"))
    with advised("`tar --dereference --hard-dereference`"):
        read(ds.WebDataset, tar("a.txt", "b.txt"))
    archive = tar("--dereference", "--hard-dereference", "a.txt", "b.txt")
    assert read(ds.WebDataset, archive) == [("a", "one"), ("b", "one")]


def test_samples_that_are_scattered_in_an_archive():
    names = [
        put(f"d/{name}", "1") for name in ("a.cls", "a.txt", "b.cls", "c.cls", "b.txt", "c.txt")
    ]
    with advised("as `tar --sort=name` makes them"):
        read(ds.WebDataset, tar(*names))
    assert read(ds.WebDataset, tar("--sort=name", "d")) == [(f"d/{key}", 1, "1") for key in "abc"]


def test_a_json_field_that_a_sample_lacks():
    archive = tar(put("a.json", '{"x": 1}'), put("b.json", "{}"))
    schema = schema_of(**{"json.x": ("int64", [])})
    with advised("null or missing, and there is no default; pass defaults="):
        read(ds.WebDataset, archive, schema=schema)
    assert read(ds.WebDataset, archive, schema=schema, defaults={"json.x": -1}) == [1, -1]
    assert read(ds.WebDataset, archive, schema=schema, nulls="keep") == [1, None]


@pytest.mark.parametrize("folder", ["data", "data/", "data[1]"])
def test_the_patterns_for_a_folder(folder):
    put(f"{folder}/a", "top")
    put(f"{folder}/more/b", "below")
    with advised("Name its files") as raised:
        ds.TextFileDataset(folder)
    _, shallow, deep = re.findall("'(.*?)'", str(raised.value))
    assert read(ds.TextFileDataset, shallow) == ["top"]
    assert read(ds.TextFileDataset, deep) == ["top", "below"]


def test_more_shards_than_files():
    put("data", "".join(f'{{"x": {n}}}\n' for n in range(4)))
    with advised("pass shard_equal_rows=True"):
        read(ds.JsonlDataset, "data", num_shards=2, shard_id=0)
    shares = [
        read(ds.JsonlDataset, "data", num_shards=2, shard_id=n, shard_equal_rows=True)
        for n in range(2)
    ]
    assert shares == [[0, 1], [2, 3]]


def test_a_schema_that_counts_too_few_rows():
    columns = '"columns": {"x": {"type": "int64", "rank": 0}}'
    put("data", '{"x": 1}\n{"x": 2}\n')
    with pytest.warns(UserWarning, match="Remove numRows"):
        assert read(ds.JsonlDataset, "data", schema=put("a", f'{{"numRows": 1, {columns}}}')) == [1]
    assert read(ds.JsonlDataset, "data", schema=put("b", f"{{{columns}}}")) == [1, 2]


def test_a_file_that_changed_is_read_by_a_new_iterator():
    data = ds.TextFileDataset(put("data", "old\n" * 100))
    with ds.config._changed(executor="inline", block_rows=1):
        rows = iter(data)
    next(rows)
    put("data", "newer\n")
    with advised("a new iterator reads it afresh"):
        list(rows)
    assert rows_of(data) == [{"text": "newer"}]


def test_an_index_folder_needs_an_indexed_archive():
    archive = tar(put("a.txt", "one"))
    with advised("index_dir needs indexed=True"):
        ds.WebDataset(archive, index_dir="indexes")
    assert read(ds.WebDataset, archive, index_dir="indexes", indexed=True) == [("a", "one")]
