"""Each test provokes advice about values in memory or saving them, follows it, and checks them."""

import re

import numpy as np
import pyarrow as pa
import pytest

import feedline.dataset as ds
from feedline.dataset import transforms
from feedline.schema.sparse import Sparse
from tests.rows import indexed, streamed, values
from tests.tables import rows_of, schema_of

MASKED = np.ma.array([1, 2], mask=[False, True])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def advised(advice):
    kinds = (ds.PipelineError, ValueError, TypeError, AttributeError)
    return pytest.raises(kinds, match=re.escape(advice))


def x_as(kind, shape=(), **options):
    return schema_of(x=(kind, list(shape), options))


def generated(*cells, **arguments):
    return ds.GeneratorDataset(lambda: ((cell,) for cell in cells), ["x"], **arguments)


def xs(data):
    return [row["x"] for row in rows_of(data)]


def tfrecord(schema, *cells):
    with ds.TFRecordWriter("file", schema) as writer:
        for cell in cells:
            writer.write({"x": cell})


def from_tfrecord(schema=None):
    return ds.TFRecordDataset("file", schema, shuffle=False)


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (generated, [[1, -1]]),
        (lambda array: generated(*array), [1, -1]),
        (lambda array: generated([array, array]), [[[1, -1], [1, -1]]]),
        (lambda array: ds.NumpySlicesDataset({"x": array}, shuffle=False), [1, -1]),
        (lambda array: ds.NumpySlicesDataset({"x": [array]}), [[1, -1]]),
    ],
    ids=["a cell", "its items", "in a list", "a column", "a column of them"],
)
def test_a_masked_array_is_filled(make, rows):
    with advised("call filled() on it"):
        xs(make(MASKED))
    assert xs(make(MASKED.filled(-1))) == rows


@pytest.mark.parametrize(
    "schema", [x_as("int64", nullable=True), x_as("object")], ids=["nullable", "object"]
)
def test_none_needs_a_declaration_before_it(schema):
    with advised("by its source's schema"):
        xs(generated(1, None))
    assert xs(generated(1, None, schema=schema)) == [1, None]
    with advised("for a function's input, by validate() before this step"):
        xs(generated(1).map(lambda x: None).validate(schema))
    assert xs(generated(1).validate(schema).map(lambda x: None)) == [None]


def test_arrow_columns_with_nulls_go_to_from_arrow():
    columns = {"x": pa.array([1, None])}
    with advised("from_arrow can fill or keep them, if it is given the columns as one table"):
        ds.NumpySlicesDataset(columns)
    assert xs(ds.from_arrow(pa.table(columns), defaults={"x": -1})) == [1, -1]


def test_a_dict_is_no_source_of_rows():
    columns = {"x": [1, 2]}
    with advised("Pass one of its values, or use NumpySlicesDataset"):
        ds.GeneratorDataset(columns, ["x"])
    assert xs(ds.GeneratorDataset(columns["x"], ["x"], shuffle=False)) == [1, 2]
    assert xs(ds.NumpySlicesDataset(columns, shuffle=False)) == [1, 2]


def test_a_source_with_items_gets_a_length():
    class Squares:
        def __getitem__(self, index):
            return index * index

    class ThreeSquares(Squares):
        def __len__(self):
            return 3

    with advised("it also needs __len__"):
        ds.GeneratorDataset(Squares(), ["x"])
    assert xs(ds.GeneratorDataset(ThreeSquares(), ["x"], shuffle=False)) == [0, 1, 4]


def test_a_generator_gets_names_in_one_of_three_ways():
    with advised("column_names is needed, unless schema or as_dict is given"):
        ds.GeneratorDataset([1])
    assert xs(ds.GeneratorDataset([1], column_names=["x"])) == [1]
    assert xs(ds.GeneratorDataset([1], schema=x_as("int64"))) == [1]
    assert xs(ds.GeneratorDataset([{"x": 1}], as_dict=True)) == [1]


def test_a_stream_is_sharded_and_shuffled_by_steps():
    ds.config.set_seed(0)
    with advised("A stream can use shard() and shuffle(n)"):
        generated(*range(20), num_shards=2, shard_id=1)
    rows = values(streamed(20).shard(2, 1).shuffle(10))
    assert rows != sorted(rows) == list(range(1, 20, 2))


def test_a_sampled_source_is_sharded_by_a_step():
    with pytest.warns(UserWarning, match=r"shard\(\) on the dataset instead"):
        ds.NumpySlicesDataset({"x": range(4)}, sampler=[3, 1], num_shards=2, shard_id=1)
    assert xs(ds.NumpySlicesDataset({"x": range(4)}, sampler=[3, 1]).shard(2, 1)) == [1]


def test_a_tensor_gives_arrays():
    ((tensor,),) = indexed(2).batch(2)
    with advised(
        'Call asnumpy() on it, or choose what the dataset yields with with_output("numpy")'
    ):
        tensor.cumsum()
    ((array,),) = indexed(2).batch(2).with_output("numpy")
    assert tensor.asnumpy().cumsum().tolist() == array.cumsum().tolist() == [0, 1]


def test_a_sparse_vector_has_no_rows():
    vector = Sparse.from_dense(np.array([0, 7]))
    with advised("use to_dense(), or indices and data"):
        vector[1]
    assert vector.to_dense()[1] == 7
    assert (vector.indices.tolist(), vector.data.tolist()) == ([1], [7])


def test_one_of_several_byte_strings_is_taken():
    data = generated([b"ab", b"c"])
    with advised("Take one, as in cell[0]"):
        xs(data.map(lambda cell: np.frombuffer(cell.tobytes(), np.uint8)))
    assert xs(data.map(lambda cell: np.frombuffer(cell[0], np.uint8))) == [list(b"ab")]


def test_an_endless_dataset_is_cached_and_saved():
    with advised("call cache() before repeat()"):
        xs(indexed(2).repeat().cache().take(3))
    endless = indexed(2).cache().repeat()
    with advised("bound it with take()"):
        endless.save("file")
    endless.take(3).save("file")
    assert xs(ds.RecordDataset("file", shuffle=False)) == [0, 1, 0]


def test_cells_of_several_types_are_saved_as_objects():
    with advised('unless validate() declares it "object"'):
        generated(1, "a").save("file")
    generated(1, "a").validate(x_as("object")).save("file")
    assert xs(ds.RecordDataset("file", shuffle=False)) == [1, "a"]


def test_record_files_with_other_columns_are_read_by_a_schema():
    ds.NumpySlicesDataset({"n": [0], "x": [5]}).save("0")
    ds.NumpySlicesDataset({"n": [1]}).save("1")
    with advised("pass a schema with the columns to read, and defaults"):
        xs(ds.RecordDataset(["0", "1"]))
    assert xs(ds.RecordDataset(["0", "1"], x_as("int64"), shuffle=False, defaults={"x": -1})) == [
        5,
        -1,
    ]


def test_a_saved_double_is_cast_for_tfrecord():
    with advised("map the column with TypeCast('float32')"):
        generated(0.1).save("file", file_type="tfrecord")
    generated(0.1).map(transforms.TypeCast("float32")).save("file", file_type="tfrecord")
    assert xs(from_tfrecord()) == [[float(np.float32(0.1))]]


@pytest.mark.parametrize(
    ("advice", "wrong", "right", "cell", "stored"),
    [
        ("float32 in a TFRecordWriter's", x_as("float64"), x_as("float32"), 0.5 + 2**-40, 0.5),
        (
            "need ragged_rank=2",
            x_as("int64", [-1, -1]),
            x_as("int64", ragged_rank=2),
            [[1], [2, 3]],
            [[1], [2, 3]],
        ),
    ],
    ids=["doubles", "steps"],
)
def test_a_tfrecord_writer_gets_another_schema(advice, wrong, right, cell, stored):
    with advised(advice):
        tfrecord(wrong, cell)
    tfrecord(right, cell)
    assert xs(from_tfrecord(right)) == [stored]


def test_a_sparse_column_goes_to_tfrecord_in_parts():
    data = generated(Sparse.from_dense(np.array([0, 7])))
    with advised("store its indices and values as columns"):
        data.save("file", file_type="tfrecord")
    parts = data.map(lambda x: (x.indices, x.data), "x", ["indices", "values"])
    parts.save("file", file_type="tfrecord")
    assert rows_of(from_tfrecord()) == [{"indices": [1], "values": [7]}]


@pytest.mark.parametrize(
    ("kind", "advice"),
    [("uint8", "can declare the column as bytes"), ("string", "declare it as bytes")],
)
def test_byte_strings_in_tfrecord_are_declared(kind, advice):
    tfrecord(x_as("bytes", [-1]), [b"a", b"\xff"])
    with advised(advice):
        xs(from_tfrecord(x_as(kind, [-1])))
    assert xs(from_tfrecord(x_as("bytes", [-1]))) == [[b"a", b"\xff"]]


def test_an_empty_first_example_needs_a_schema():
    tfrecord(x_as("int64", nullable=True), None, 1)
    with advised("no features to take the columns from; pass a schema"):
        xs(from_tfrecord())
    assert xs(from_tfrecord(x_as("int64", default=-1))) == [-1, 1]
