import collections
import io
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.dataset import testing, transforms
from feedline.engine.blocks import cells
from feedline.engine.blocks.fitting import fit_column
from tests.engine.formats.record.samples import exact, rows_of, schema_with, written

CHAT = [{"role": "user", "content": "hi"}, {"role": "tool", "content": None}]
VALUES = [CHAT, None, 1, "text", [1, 2.5], {"a": [1, "b"]}, [], 2**70]
OBJECT = schema_with(x="object")
NULLABLE = schema_with(x=("int64", [], {"nullable": True}))


def generated(values, schema=None):
    return ds.GeneratorDataset([(value,) for value in values], ["x"], schema=schema, shuffle=False)


def delivered(data):
    return [row[0] for row in data]


def same(x):
    return x


OPERATORS = {
    "map": lambda data, _: data.map(same).map(same),
    "batched map": lambda data, _: data.map(same, batched=True),
    "dict map": lambda data, _: data.rename("x", "y").map(same, as_dict=True),
    "processes": lambda data, _: data.map(same, None, None, 2, python_multiprocessing=True),
    "filter": lambda data, _: data.filter(lambda x: True).prefetch(2),
    "concat": lambda data, _: data.take(1) + data.skip(1),
    "flat_map": lambda data, _: generated([0]).flat_map(lambda _: data),
    "memory cache": lambda data, _: data.cache(),
    "disk cache": lambda data, folder: data.map(same).cache(folder),
}


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_objects_and_nulls_pass_unchanged(operator, tmp_path):
    found = delivered(operator(generated(VALUES, OBJECT), tmp_path / "objects"))
    assert repr(found) == repr(VALUES)
    found = delivered(operator(generated([None, 1, None], NULLABLE), tmp_path / "nulls"))
    assert [cell and cell.item() for cell in found] == [None, 1, None]


@settings(max_examples=12)
@given(st.data())
def test_any_pipeline_over_the_new_kinds_is_repeatable(data):
    schema = data.draw(testing.schemas(nullable=True, objects=True, times=True))
    pipeline = testing.pipelines(testing.datasets(schema, max_rows=4), max_operations=2)
    drawn = data.draw(pipeline)
    testing.check_schema(drawn, schema)
    testing.check_same_output(drawn, workers=[1], epochs=1)


@pytest.mark.parametrize(
    "batch",
    [
        lambda data: data.batch(4),
        lambda data: data.padded_batch(4, pad_info={}),
        lambda data: data.batch(4, per_batch_map=lambda xs, info: (xs,)),
        lambda data: data.batch(4).map(same).distribute(1, 0),
    ],
)
def test_a_batch_of_objects_is_a_list(batch):
    data = batch(generated(VALUES, OBJECT))
    assert repr(delivered(data)) == repr([VALUES[:4], VALUES[4:]])
    assert repr(delivered(data.unbatch())) == repr(VALUES)


def test_a_list_with_dicts_or_none_is_an_object_by_itself():
    values = [CHAT, [], [1, None], [2, 3], [[collections.UserDict(a=np.int8(1))]]]
    assert delivered(generated(values).batch(5)) == [[CHAT, [], [1, None], [2, 3], [[{"a": 1}]]]]
    assert delivered(ds.NumpySlicesDataset({"x": [CHAT, CHAT]})) == [CHAT, CHAT]
    assert delivered(generated([CHAT]).unbatch()) == CHAT


def test_a_function_leaves_an_object_column_with_an_array_or_a_new_name():
    data = generated([CHAT], OBJECT)
    assert type(data.map(len).head()[0]["x"]) is int
    assert data.map(len, "x", "n").head()[0]["n"].dtype == np.int64
    assert data.map(lambda x: {"ids": np.int8([1])}).head()[0]["x"]["ids"].dtype == np.int8


def test_objects_are_copied_both_ways():
    source = [{"turns": [1]}]
    data = generated([source], OBJECT).cache()
    delivered(data)[0][0]["turns"].append(2)
    source[0]["turns"].append(3)
    assert delivered(data) == [[{"turns": [1]}]]


def nested(levels, wrap):
    return wrap(nested(levels - 1, wrap)) if levels else None


@pytest.mark.parametrize("schema", [OBJECT, None])
@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"a": inner}])
def test_nesting_has_a_limit(schema, wrap, tmp_path):
    generated([nested(128, wrap)], schema).save(tmp_path / "file")
    assert delivered(ds.RecordDataset(tmp_path / "file")) == [nested(128, wrap)]
    endless = wrap(None)
    endless[0 if isinstance(endless, list) else "a"] = endless
    for value in (nested(129, wrap), endless):
        with pytest.raises(ds.SchemaError, match="more than 128 deep"):
            list(generated([value], schema))


@pytest.mark.parametrize("value", [None, [1, None]])
@pytest.mark.parametrize("options", [{}, {"pad_info": {}}, {"ragged": "x"}])
def test_stacking_a_null_points_to_defaults(value, options, tmp_path):
    schema = schema_with(x=("int8", [2], {"nullable": True}))
    path = written(tmp_path / "file", schema, [[[5, 6]], [value]])
    with pytest.raises(ds.SchemaError, match=r"record 1, column 'x'.*defaults="):
        list(ds.RecordDataset(path, shuffle=False).batch(2, **options))
    [batch] = delivered(
        ds.RecordDataset(path, shuffle=False, defaults={"x": 1}).batch(2, **options)
    )
    assert batch.tolist() == [[5, 6], [1, 1]]


def test_nulls_can_be_filtered_or_mapped_away():
    data = generated([1, None, 3], NULLABLE)
    with pytest.raises(ds.SchemaError, match=r"row 1.*cannot take None.*filter"):
        list(data.map(transforms.TypeCast("int8")))
    kept = data.filter(lambda x: x is not None).map(transforms.TypeCast("int8"))
    assert delivered(kept.batch(3))[0].tolist() == [1, 3]
    assert delivered(data.map(lambda x: x or 0).batch(3))[0].tolist() == [1, 0, 3]


def test_only_a_nullable_column_takes_none_from_a_function():
    with pytest.raises(ds.SchemaError, match=r"found None.*validate"):
        list(generated([1]).map(lambda x: None))
    assert delivered(generated([1]).validate(NULLABLE).map(lambda x: None)) == [None]


def test_a_generator_fills_or_keeps_what_a_dict_row_lacks():
    schema = schema_with(a=("int64", [], {"default": 7}), b=("string", [], {"nullable": True}))
    data = ds.GeneratorDataset([{}], schema=schema, as_dict=True)
    assert rows_of(data) == exact([{"a": np.array(7), "b": None}])


def test_a_generator_warns_once_of_a_wrong_shape():
    data = generated([[1], [1, 2], [1, 2, 3]], schema_with(x=("int64", [1])))
    with pytest.warns(UserWarning, match=r"\[1\], found int64 of shape \[2\]") as caught:
        assert len(delivered(data)) == 3
    assert len(caught) == 1
    with pytest.raises(ds.SchemaError, match="row 1"):
        list(data.validate(schema_with(x=("int64", [1]))))


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        (("int8", [], {"default": -1}), [1, None, 2.0], [1, -1, 2]),
        (("int8", [2], {"default": 0}), [None, [None, 1]], [[0, 0], [0, 1]]),
        (("int8", [], {"default": 0, "ragged_rank": 2}), [[[1, None], None]], [[[1, 0], [0]]]),
        (("float32", [-1], {"nullable": True}), [[1, None], None, []], [[1.0, None], None, []]),
        (("object", None, {"default": {"a": 1}}), [None, [None]], [{"a": 1}, [None]]),
        (("timedelta64[ns]", [], {"default": 5}), [None, np.timedelta64(1, "us")], [5, 1000]),
    ],
)
def test_python_values_are_fitted_alone_as_in_company(column, values, expected):
    def fitted(values):
        found, problems = fit_column(values, schema_with(x=column)["x"])
        assert not problems
        return [cell.tolist() if hasattr(cell, "shape") else cell for cell in cells.export(found)]

    assert fitted(values) == [fitted([value])[0] for value in values] == expected


@pytest.mark.parametrize("value", [300, [300, None], "a", {"a": 1}, 1.5])
def test_a_misfit_in_a_nullable_column_is_still_a_problem(value):
    spec = schema_with(x=("int8", None, {"nullable": True}))["x"]
    assert list(fit_column([None, value, 1], spec)[1]) == [1]


@pytest.mark.parametrize(
    ("shape", "value"),
    [([], [1, None]), ([3], [1, None]), ([-1], [[1], None]), ([2, 1], [1, None])],
)
def test_a_list_with_nulls_must_have_the_columns_shape(shape, value):
    spec = schema_with(x=("int8", shape, {"nullable": True}))["x"]
    assert list(fit_column([value], spec)[1]) == [0]


def test_a_saved_column_gets_the_type_of_its_first_value_without_nulls(tmp_path):
    data = generated([None, [1, None], [2]], schema_with(x=("int64", [-1], {"nullable": True})))
    assert data.map(same).schema == data.schema
    data.map(same).save(tmp_path / "file")
    assert rows_of(ds.RecordDataset(tmp_path / "file", shuffle=False)) == rows_of(data)


def test_cells_of_mixed_types_are_saved_as_objects_once_declared(tmp_path):
    data = generated([[1, 2], [1, None]])
    with pytest.raises(ds.SchemaError, match=r'validate\(\) declares it "object"'):
        data.save(tmp_path / "file")
    data.validate(OBJECT).save(tmp_path / "file")
    assert delivered(ds.RecordDataset(tmp_path / "file", shuffle=False)) == [[1, 2], [1, None]]


def test_a_default_that_is_amiss_is_explained(tmp_path):
    path = written(tmp_path / "file", NULLABLE, [[None]])
    with pytest.raises(ds.SchemaError, match=r"column 'y'.*no such column.*\['x'\]"):
        list(ds.RecordDataset(path, defaults={"y": 1}))
    with pytest.raises(ds.SchemaError, match=r"found 0\.5; a schema can set the type"):
        list(ds.RecordDataset(path, defaults={"x": 0.5}))
    assert delivered(ds.RecordDataset(path, schema_with(x="float32"), defaults={"x": 0.5})) == [0.5]
    for options in (
        {"nulls": "drop"},
        {"nulls": None},
        {"defaults": [1]},
        {"defaults": {"x": set()}},
    ):
        with pytest.raises((TypeError, ValueError), match=f"Argument {next(iter(options))}"):
            ds.RecordDataset(path, **options)


def test_a_batch_of_text_takes_memory_in_proportion_to_its_text():
    short, uneven = ["a", "bcd"] * 64, ["a"] * 127 + ["b" * 100_000]
    first, second = delivered(
        ds.NumpySlicesDataset({"x": short + uneven}, shuffle=False).batch(128)
    )
    assert (first.dtype, first.tolist()) == ("U3", short)
    assert (second.dtype, second.tolist()) == (object, uneven)


@given(st.text(st.characters(exclude_categories=[])))
def test_a_text_cell_is_what_numpy_would_make(text):
    [cell] = cells.export(cells.column_of([text], "x"))
    assert (cell.item(), cell.dtype) == (
        text,
        object if text[-1:] == "\0" else np.array(text).dtype,
    )


def test_the_buffer_of_a_bytes_cell_is_its_content():
    content = b"\1\2\0"
    [cell] = delivered(generated([content]))
    for copy in (cell, pickle.loads(pickle.dumps(cell))):
        assert np.frombuffer(copy, np.uint8).tolist() == [1, 2, 0]
        assert io.BytesIO(copy).read() == copy.tobytes() == copy.item() == content
    [batch] = delivered(generated([content] * 2).batch(2))
    with pytest.raises(TypeError, match=r"cell\[0\]"):
        np.frombuffer(batch, np.uint8)
    assert np.frombuffer(batch[0], np.uint8).tobytes() == content


def test_in_tfrecord_a_null_is_an_absent_feature(tmp_path):
    schema = schema_with(x=("int64", [-1], {"nullable": True}))
    with ds.TFRecordWriter(tmp_path / "file", schema) as writer:
        writer.write([None])
        writer.write([[1, 2]])
        with pytest.raises(ds.SchemaError, match="null in a list"):
            writer.write([[1, None]])
    found = rows_of(ds.TFRecordDataset(tmp_path / "file", schema, shuffle=False))
    assert found == exact([{"x": None}, {"x": np.array([1, 2])}])


@pytest.mark.parametrize("kind", ["object", "datetime64[s]"])
def test_tfrecord_refuses_types_that_it_lacks(kind, tmp_path):
    with pytest.raises(ValueError, match="column 'x' has the type"):
        ds.TFRecordWriter(tmp_path / "file", schema_with(x=kind))


@pytest.mark.parametrize(
    "read",
    [
        lambda path, **options: ds.JsonlDataset(path, columns_list="messages", **options),
        lambda path, **options: ds.JsonlDataset(path, **options).map(list, "messages"),
        lambda path, **options: ds.JsonlDataset(path, **options).batch(1, as_list="messages"),
    ],
)
def test_asking_for_a_flattened_column_says_how_to_keep_it_whole(tmp_path, read):
    path = tmp_path / "chats.jsonl"
    path.write_text('{"messages": [{"role": "user", "content": "Hi"}]}\n')
    with pytest.raises(ds.SchemaError, match=r"messages\.role.*pass flatten=False"):
        read(path).head()
    assert "'content': 'Hi'" in repr(read(path, flatten=False).head()[0]["messages"])
