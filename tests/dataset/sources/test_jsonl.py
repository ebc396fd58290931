import gzip
import json

import pyarrow.json
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from tests import file_checks
from tests.file_checks import rows_before_error, saved, values

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors")

CLEAN = '{"id": 1, "name": "Zoë"}\n{"name": "a\u2028b", "id": 2}\n'


def dataset(folder, content, **arguments):
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    return ds.JsonlDataset(saved(folder, content), shuffle=False, **arguments)


@pytest.mark.parametrize("check", file_checks.ALL)
def test_shared_file_checks(check, tmp_path):
    def write(path, ids):
        path.write_text(
            "".join(json.dumps({"id": id, "ids": [id] * (id % 3)}) + "\n" for id in ids)
        )

    def source(paths, **arguments):
        return ds.JsonlDataset(paths, columns_list=["id"], **arguments)

    check(file_checks.Subject(tmp_path, write, source, lambda row: int(row["id"])))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "\n  " + CLEAN.replace("\n", " \n\n \t\n"),
        gzip.compress(CLEAN.encode()),
    ],
    ids=["clean", "bom", "crlf", "no final newline", "blank rows", "gzip"],
)
def test_harmless_variants_give_the_clean_result(content, tmp_path):
    assert values(dataset(tmp_path, content)) == [(1, "Zoë"), (2, "a\u2028b")]


def test_the_schema_is_inferred(tmp_path):
    rows = [
        {"n": 1, "x": 1, "ok": True, "ids": [], "grid": [[1, 2]], "parts": [[1], [2, 3]]},
        {"n": 2, "x": 0.5, "ok": False, "ids": [7], "grid": [[3, 4], [5, 6]], "parts": []},
    ]
    data = dataset(tmp_path, rows)
    assert {spec.name: str(spec) for spec in data.schema} == {
        "n": "int64 of shape []",
        "x": "float64 of shape []",
        "ok": "bool of shape []",
        "ids": "int64 of shape [-1]",
        "grid": "int64 of shape [-1, -1]",
        "parts": "a sequence of a sequence of int64 of shape []",
    }
    assert values(data) == [tuple(row.values()) for row in rows]


def test_nested_objects_become_dotted_columns(tmp_path):
    turns = [{"role": "user", "text": "hi"}, {"role": "bot", "text": "yes"}]
    data = dataset(
        tmp_path, [{"meta": {"id": 1}, "turns": turns}, {"meta": {"id": 2}, "turns": []}]
    )
    assert data.get_col_names() == ["meta.id", "turns.role", "turns.text"]
    assert values(data) == [(1, ["user", "bot"], ["hi", "yes"]), (2, [], [])]


@pytest.mark.parametrize(
    ("line", "column", "cause"),
    [
        ('{"n": 70000}', "n", "expected int16, found 70000"),
        ('{"n": 1.5}', "n", "expected int16, found 1.5"),
        ('{"n": "7"}', "n", "expected int16, found string"),
        ('{"n": [1, 2]}', "n", "shape"),
        ('{"n": ' + "9" * 30 + "}", "n", "64 bits"),
        ('{"n": null}', "n", "no default"),
        ("{}", "n", "no default"),
        ('{"n": 1', None, "one JSON object"),
        ('{"n": 1} {"n": 2}', None, "one JSON object"),
        ("[1]", None, "one JSON object"),
        pytest.param("[" * 100_000, None, "one JSON object", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_fails_alone(line, column, cause, tmp_path):
    schema = ds.Schema()
    schema.add_column("n", "int16", [])
    data = dataset(tmp_path, f'{{"n": 1}}\n\n{line}\n{{"n": 3}}\n', schema=schema)
    rows, error = rows_before_error(data)
    assert rows == [(1,)] and isinstance(error, ds.SchemaError)
    assert (error.record, error.column) == (1, column) and tmp_path.name in error.path
    assert "line 3" in str(error) and cause in str(error)
    assert values(data.skip_errors()) == [(1,), (3,)]


def test_a_schema_casts_and_fills_in_defaults(tmp_path):
    schema = ds.Schema()
    schema.add_column("x", "float32", [2], default=0)
    schema.add_column("raw", "bytes", [], default=b"?")
    schema.add_column("ids", "int32", ragged_rank=1, default=[])
    rows = [{"x": [1, 0.5], "raw": "é\0", "ids": [4, 5], "other": 1}, {"x": None}]
    data = dataset(tmp_path, rows, schema=schema)
    assert values(data) == [([1.0, 0.5], "é\0".encode(), [4, 5]), ([0.0, 0.0], b"?", [])]
    assert data.output_types()[0] == "float32"


def test_an_object_in_place_of_a_value_does_not_take_the_default(tmp_path):
    schema = ds.Schema()
    schema.add_column("a", "int32", [], default=0)
    schema.add_column("b.c", "int32", [], default=0)
    for row, column in [({"a": {"x": 1}}, "a"), ({"b": {"c": 1}, "b.c": 2}, "b.c")]:
        assert rows_before_error(dataset(tmp_path, [row], schema=schema))[1].column == column


def test_a_key_that_appears_late_is_not_dropped_silently(tmp_path):
    rows = [{"a": 1}] * 1000 + [{"a": 2, "b": 3}]
    found, error = rows_before_error(dataset(tmp_path, rows))
    assert len(found) == 1000 and "line 1001: the key 'b'" in str(error)
    assert len(values(dataset(tmp_path, rows, columns_list=["a"]))) == 1001


def test_rows_without_keys_need_a_schema(tmp_path):
    with pytest.raises(ds.SchemaError, match="no keys"):
        values(dataset(tmp_path, [{}, {}]))


def test_a_key_that_some_objects_of_a_list_lack_fails_its_column(tmp_path):
    data = dataset(tmp_path, [{"items": [{"a": 1, "b": 2}, {"a": 3}, {"a": 4, "b": 5}]}])
    assert rows_before_error(data)[1].column == "items.b"
    assert values(data.project("items.a")) == [([1, 3, 4],)]


def test_rows_equal_those_of_pyarrows_reader(tmp_path):
    rows = [{"n": -(3**i), "x": 1 / 3**i, "s": '"\\é😀' * i, "v": [i] * (i % 4)} for i in range(39)]
    data = dataset(tmp_path, rows)
    theirs = pyarrow.json.read_json(next(tmp_path.iterdir())).to_pylist()
    assert values(data) == [tuple(row.values()) for row in theirs]


SCALARS = st.sampled_from([None, True, 0, 3, -1, 2**53 + 1, 2**63, 0.5, 2.0, 1e300, "", "a"])


@given(
    st.lists(SCALARS | st.lists(SCALARS, max_size=2), min_size=1, max_size=6),
    st.sampled_from(["bool", "uint8", "int64", "float32", "float64", "string", "bytes"]),
    st.sampled_from([None, [], [-1], [2]]),
)
def test_a_value_converts_alike_whatever_its_neighbours(tmp_path_factory, found, kind, shape):
    schema = ds.Schema()
    schema.add_column("v", kind, shape)
    data = dataset(tmp_path_factory.mktemp("json"), [{"v": v} for v in found], schema=schema)
    outcomes = set()
    for block_rows in (1, 2, 100):
        with ds.config._changed(block_rows=block_rows, executor="inline"):
            outcomes.add(repr(values(data.skip_errors())))
    assert len(outcomes) == 1


def test_empty_objects_and_the_marks_of_joined_files_are_passed_over(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('\ufeff{"a": 1, "meta": {}}\n' * 2, "utf-8")
    assert values(ds.JsonlDataset(path)) == [(1,), (1,)]
