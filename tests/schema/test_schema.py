import codecs
import copy
import json
import pickle

import numpy as np
import pytest

from feedline.schema import Schema, SchemaError, dtype


def from_json(document):
    schema = Schema()
    schema.from_json(document)
    return schema


@pytest.fixture
def everything():
    schema = Schema()
    schema.add_column("z", dtype.int64, [])
    schema.add_column("image", "uint8", [-1, None, 3])
    schema.add_column("any", np.float32, default=0.5)
    schema.add_column("name", dtype.string, [], default="né")
    schema.add_column("blobs", dtype.bytes, [2], default=[b"\xff\0", b""])
    schema.add_column("words", dtype.int32, [], ragged_rank=2)
    schema.add_column("frames", dtype.float16, [-1, -1, 2], ragged_rank=1)
    schema.add_column("bag", dtype.float64, [100], sparse=True)
    return schema


def test_columns_keep_the_order_of_their_declaration(everything):
    assert everything.names[:3] == ["z", "image", "any"]
    assert [spec.name for spec in everything] == everything.names
    assert len(everything) == 8
    assert "bag" in everything and "other" not in everything
    assert everything["image"].shape == (-1, -1, 3)
    assert "'words': a sequence of a sequence of int32" in repr(everything)


def test_json_pickle_and_copy_lose_nothing(everything):
    assert from_json(everything.to_json()) == everything
    assert pickle.loads(pickle.dumps(everything)) == everything
    assert everything != Schema()


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_is_independent(everything, clone):
    clone(everything).add_column("more", dtype.int8)
    assert "more" not in everything


def test_a_default_is_not_shared_with_the_caller():
    schema, default = Schema(), [1, 2]
    schema.add_column("x", dtype.int8, [2], default=default)
    default[0] = 1000
    assert schema["x"].default == [1, 2]


@pytest.mark.parametrize(
    "default", [(1, 2), np.array([1, 2]), [np.int64(1), np.int64(2)]], ids=repr
)
def test_any_spelling_of_a_default_survives_json(default):
    schema = Schema()
    schema.add_column("x", dtype.int8, [2], default=default)
    assert from_json(schema.to_json()) == schema


def test_ragged_dimensions_may_be_written_or_implied():
    schema = Schema()
    schema.add_column("written", dtype.int8, [-1, 3], ragged_rank=1)
    schema.add_column("implied", dtype.int8, [3], ragged_rank=1)
    assert schema["written"].shape == schema["implied"].shape == (3,)


def test_an_object_is_read_by_name_and_a_list_in_order():
    entries = {"b": {"type": "int8", "rank": 1}, "a": {"type": "string", "rank": 0}}
    assert from_json({"columns": entries}).names == ["a", "b"]
    listed = [{"name": name, **entry} for name, entry in entries.items()]
    assert from_json({"columns": listed}).names == ["b", "a"]


@pytest.mark.parametrize(("written", "read"), [(3, 3), (0, None), (-1, None)])
def test_num_rows_is_read_but_never_written(written, read):
    schema = from_json(
        {"datasetType": "TF", "numRows": written, "columns": {"a": {"type": "int8"}}}
    )
    assert schema.num_rows == read
    assert list(json.loads(schema.to_json())) == ["datasetType", "columns"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    text = '{\r\n"columns": {"é": {"type": "int8"}}\r\n}'
    (tmp_path / "s.json").write_bytes(codecs.encode(text, encoding))
    assert Schema(tmp_path / "s.json").names == ["é"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "JSON object with 'columns'"),
        ('{"columns": 3}', "list or an object"),
        ('{"columns": {"a": {"type": "int8"}}, "rows": 1}', "unknown key 'rows'"),
        ('{"columns": {"a": {"type": "int8"}}, "numRows": "1"}', "'numRows' must be an integer"),
        ('{"columns": {"a": {"type": "int8"}, "a": {"type": "int8"}}}', "'a' appears twice"),
        ('{"columns": {"a": {"type": "int8", "shap": []}}}', "column 'a'.*unknown key 'shap'"),
        ('{"columns": {"a": {"type": "int7"}}}', "column 'a'.*int7"),
        ('{"columns": {"a": {"rank": 1}}}', "column 'a'.*type"),
        ('{"columns": {"a": {"type": "int8", "rank": "1"}}}', "column 'a'.*rank"),
        ('{"columns": {"a": {"type": "int8", "ragged_rank": 1000000000000}}}', "ragged_rank"),
        ('{"columns": {"a": {"type": "int8", "default": 300}}}', "column 'a'.*300"),
        ('{"columns": {"a": {"type": "bytes", "default": {"base64": "?"}}}}', "column 'a'"),
        ('{"columns": [{"type": "int8"}]}', "name"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, words):
    path = tmp_path / "schema.json"
    path.write_text(text)
    with pytest.raises(SchemaError, match=words) as caught:
        Schema(path)
    assert caught.value.path == str(path)


def test_a_failed_parse_changes_nothing(everything):
    before = everything.to_json()
    with pytest.raises(SchemaError):
        everything.parse_columns([{"name": "a", "type": "int8"}, {"name": "a", "type": "int8"}])
    assert everything.to_json() == before


def test_a_path_must_be_a_file(tmp_path):
    with pytest.raises(ValueError, match="absent"):
        Schema(tmp_path / "absent.json")
    with pytest.raises(TypeError, match="schema_file"):
        Schema(3)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"name": ""}, TypeError),
        ({"name": "z"}, ValueError),
        ({"de_type": "complex64"}, ValueError),
        ({"de_type": None}, TypeError),
        ({"shape": 3}, TypeError),
        ({"shape": [True]}, TypeError),
        ({"shape": [-2]}, ValueError),
        ({"ragged_rank": -1}, ValueError),
        ({"sparse": 1}, TypeError),
        ({"shape": [2, 2], "sparse": True}, ValueError),
        ({"default": 0.5}, ValueError),
        ({"default": "1"}, ValueError),
        ({"default": [1, 2, 3]}, ValueError),
    ],
    ids=repr,
)
def test_a_bad_argument_is_named(everything, change, error):
    with pytest.raises(error, match=f"Argument {next(iter(change))}"):
        everything.add_column(**{"name": "x", "de_type": "int8", "shape": [2], **change})
    assert "x" not in everything
