"""Nested values, nulls, loose types, and files that are one array."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.engine.formats.text import lines
from tests.dataset.sources.test_jsonl import dataset
from tests.file_checks import rows_before_error, values

pytestmark = pytest.mark.filterwarnings("ignore:skip_errors")

CALL = {"id": "c1", "function": {"name": "tide", "arguments": None}}
CHATS = [
    {
        "id": 1,
        "messages": [{"role": "user", "content": "Low tide?"}, {"role": "bot", "call": CALL}],
    },
    {"id": 2, "messages": [{"role": "bot", "content": None}, None]},
    {"id": 3, "messages": [{"role": "bot"}, {"role": "bot"}]},
    {"id": 4, "messages": []},
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=6,
)


def plain(data):
    rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{k: v.tolist() if hasattr(v, "tolist") else v for k, v in row.items()} for row in rows]


def schema_of(name, *type_and_shape, **more):
    schema = ds.Schema()
    schema.add_column(name, *type_and_shape, **more)
    return schema


def test_without_flattening_the_columns_are_the_top_level_keys(tmp_path):
    rows = [
        {"n": 1, "a.b": [1], "meta": {"x": 1}, "mixed": 1, "unset": None, "hash": 2**63},
        {"n": 2, "a.b": [], "meta": None, "mixed": "1a", "unset": None, "hash": 1},
    ]
    data = dataset(tmp_path, rows, flatten=False)
    assert [spec.dtype.name for spec in data.schema] == ["int64"] * 2 + ["object"] * 4
    assert plain(data) == rows


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(JSON_VALUES, JSON_VALUES), min_size=1, max_size=4), st.booleans())
def test_any_json_comes_out_as_it_went_in(tmp_path_factory, pairs, as_array):
    rows = [{"a": a, "b.c": {"d": b}} for a, b in pairs]
    content = json.dumps(rows, indent=1, ensure_ascii=False) if as_array else rows
    data = dataset(tmp_path_factory.mktemp("json"), content, flatten=False, nulls="keep")
    assert plain(data) == rows


def test_chats_pass_through_workers_a_record_file_and_a_resume(tmp_path):
    data = dataset(tmp_path, CHATS, flatten=False)
    mapped = data.map(lambda m: m, "messages", num_parallel_workers=2, python_multiprocessing=True)
    mapped.save(str(tmp_path / "chats.record"))
    assert plain(ds.RecordDataset(tmp_path / "chats.record", shuffle=False)) == CHATS
    ds.testing.check_resume(data)


def test_the_advice_about_a_null_works(tmp_path):
    rows = [{"age": 3, "tags": ["a", None]}, {"age": None, "tags": []}, {"tags": ["b"]}]
    error = str(rows_before_error(dataset(tmp_path, rows))[1])
    assert "defaults=" in error and 'nulls="keep"' in error
    filled = dataset(tmp_path, rows, defaults={"age": -1, "tags": "?"})
    assert values(filled) == [(3, ["a", "?"]), (-1, []), (-1, ["b"])]
    assert plain(dataset(tmp_path, rows, nulls="keep")) == [{"age": None} | row for row in rows]


def test_a_default_gives_its_type_to_a_column_of_nulls(tmp_path):
    rows = [{"age": None, "ids": None}] * 1000 + [{"age": 7, "ids": [8]}]
    data = dataset(tmp_path, rows, defaults={"age": -1, "ids": [0]})
    assert values(data)[-2:] == [(-1, [0]), (7, [8])]


def test_the_columns_of_a_list_of_objects_stay_in_step(tmp_path):
    names = ["messages.role", "messages.content", "messages.call.id"]
    data = dataset(tmp_path, CHATS, columns_list=names, defaults=dict.fromkeys(names, "-"))
    assert values(data) == [
        (["user", "bot"], ["Low tide?", "-"], ["-", "c1"]),
        (["bot", "-"], ["-", "-"], ["-", "-"]),
        (["bot", "bot"], ["-", "-"], ["-", "-"]),
        ([], [], []),
    ]


def test_a_list_as_default_stands_for_a_key_that_no_object_has(tmp_path):
    schema = schema_of("items.n", "int32", ragged_rank=1, default=[])
    assert values(dataset(tmp_path, [{"items": [{"m": 1}]}], schema=schema)) == [([],)]


def test_the_advice_about_an_object_works(tmp_path):
    rows = [{"meta": {"cells": [[{"x": 1}]]}}]
    error = str(rows_before_error(dataset(tmp_path, rows))[1])
    assert 'type "object"' in error and "flatten=False" in error
    assert plain(dataset(tmp_path, rows, flatten=False)) == rows
    declared = dataset(tmp_path, rows, schema=schema_of("meta.cells", "object"))
    assert plain(declared) == [{"meta.cells": [[{"x": 1}]]}]


@pytest.mark.parametrize("start", ["", '"unusual": "\\ud800", '])
def test_a_declared_string_takes_numbers_as_they_are_spelled(start, tmp_path):
    content = "".join(f'{{{start}"v": {v}}}\n' for v in ['"1a"', "2", "1.10", "1e3", "NaN"])
    assert "a schema can declare" in str(
        rows_before_error(dataset(tmp_path, content, columns_list="v"))[1]
    )
    rows, error = rows_before_error(dataset(tmp_path, content, schema=schema_of("v", "string", [])))
    assert rows == [("1a",), ("2",), ("1.10",), ("1e3",)] and error.record == 4


def test_a_declared_list_takes_a_lone_value(tmp_path):
    rows = [{"v": ["a", "b"]}, {"v": "c"}]
    assert rows_before_error(dataset(tmp_path, rows))[1].record == 1
    data = dataset(tmp_path, rows, schema=schema_of("v", "string", [-1]))
    assert values(data) == [(["a", "b"],), (["c"],)]


@pytest.mark.parametrize("optimize", [False, True])
def test_a_project_excuses_a_late_key_only_if_all_rows_pass_it(optimize, tmp_path):
    data = dataset(tmp_path, [{"a": 1}] * 1000 + [{"a": 2, "late": 3}])
    with ds.config._changed(optimize=optimize):
        assert len(values(data.shuffle().map(abs, "a").project("a"))) == 1001
        for unexcused in data.project("a").rename("a", "b").zip(data), data.cache().project("a"):
            assert "the key 'late'" in str(rows_before_error(unexcused)[1])


def test_an_object_cell_that_is_too_deep_can_be_left_out(tmp_path):
    content = '{"n": 1, "v": ' + '{"v": ' * 129 + "1" + "}" * 130
    error = rows_before_error(dataset(tmp_path, content, flatten=False))[1]
    assert "128 deep; columns_list" in str(error)
    assert values(dataset(tmp_path, content, flatten=False, columns_list="n")) == [(1,)]


def test_objects_that_span_lines_are_told_to_be_an_array(tmp_path):
    pretty = json.dumps({"a": 1}, indent=2)
    assert "one array" in str(rows_before_error(dataset(tmp_path, pretty))[1])
    assert values(dataset(tmp_path, f"[{pretty}]")) == [(1,)]


def test_nesting_has_a_limit(tmp_path):
    content = "".join(f'{{"n": {n}, "v": {"[" * n}{"]" * n}}}\n' for n in (255, 256, 10**6, 1))
    data = dataset(tmp_path, content, schema=schema_of("n", "int32", []))
    assert "limit of 256 levels" in str(rows_before_error(data)[1])
    assert values(data.skip_errors()) == [(255,), (1,)]


def test_the_origin_names_each_row(tmp_path):
    data = dataset(tmp_path, '{"n": 1}\n\n{"n": 2}\n', origin="from")
    assert [origin.rpartition(":")[2] for _, origin in values(data)] == ["0", "1"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: gzip.compress(text.encode("utf-8-sig"))]
)
def test_a_file_may_be_one_array_of_objects(indent, encode, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "_FIRST_READ_BYTES", 4)
    monkeypatch.setattr(lines, "_MOST_READ_BYTES", 7)
    rows = [{"n": n, "text": '],"{\\' * n, "ids": [n] * n} for n in range(9)]
    data = dataset(tmp_path, encode(f"\n {json.dumps(rows, indent=indent)}\r\n"))
    assert plain(data) == rows and len(data) == 9
    assert values(dataset(tmp_path, "[ ]", schema=schema_of("n", "int32", []))) == []


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ('{"n": 2', "line 2: the file ends before its JSON array is closed"),
        ('{"n": 2}', "the file ends before its JSON array is closed"),
        ('{"n":\n 2,}]', "line 3: each item must be one JSON object"),
        ("7]", "line 3: .*one JSON object"),
        (']\n[{"n": 2}]', "line 3: text follows the JSON array"),
    ],
)
def test_damage_in_an_array_is_named_after_the_rows_before_it(ending, words, tmp_path):
    rows, error = rows_before_error(dataset(tmp_path, '[\n{"n": 1},\n' + ending))
    assert rows == [(1,)]
    with pytest.raises(ds.PipelineError, match=words):
        raise error


@pytest.mark.parametrize("arguments", [{}, {"columns_list": "messages"}])
def test_errors_about_nested_values_lead_to_whole_ones(tmp_path, arguments):
    text = json.dumps(CHATS[0]) + "\n"
    with pytest.raises(ds.SchemaError, match="flatten=False"):
        plain(dataset(tmp_path, text, **arguments))
    (row,) = plain(dataset(tmp_path, text, flatten=False, **arguments))
    assert row["messages"] == CHATS[0]["messages"]


def test_object_cells_are_what_json_gives(tmp_path):
    words = [str(number) for number in range(2000)]
    spelled = [
        '{"a": 1, "b": [], "a": {}, "": "", "\\u00e9\\ud83d\\ude00": "\\u0000"}',
        "[-0, -0.0, 1e400, 1E-2, NaN, -Infinity, true, false, null]",
        f"[{2**63 - 1}, {-(2**63)}, {2**64}, {-(10**40)}]",
        '["\\ud83d"]',
        "[" * 40 + "]" * 40,
        json.dumps([words, words[::-1]]),
    ]
    text = "".join(f'{{"x": {value}}}\n' for value in spelled)
    rows = plain(dataset(tmp_path, text, flatten=False))
    assert [repr(row["x"]) for row in rows] == [repr(json.loads(value)) for value in spelled]


def test_a_late_key_is_read_once_a_schema_declares_it(tmp_path):
    rows = [{"a": 1}] * 1000 + [{"a": 2, "tools": [CALL]}]
    with pytest.raises(ds.SchemaError, match="a schema that declares it"):
        plain(dataset(tmp_path, rows))
    found = plain(dataset(tmp_path, rows, schema=schema_of("tools", "object")))
    assert found[-2:] == [{"tools": None}, {"tools": [CALL]}]
