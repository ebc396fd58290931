import gzip
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import feedline.dataset as ds
from tests.engine.formats.tfrecord.messages import Example, SequenceExample, unframe
from tests.tables import rows_of, schema_of

TESTDATA = Path(__file__).parents[3] / "testdata/tfrecord"
KINDS = schema_of(
    id=("int64", []),
    extremes=("int64", [2]),
    grid=("int16", [2, 3]),
    score=("float32", []),
    tokens=("int64", [-1]),
    blob=("uint8", [-1]),
    title=("string", []),
    words=("bytes", [-1]),
)
SEQUENCES = schema_of(
    id=("int64", []),
    frames=("float32", [2], {"ragged_rank": 1}),
    phrases=("int64", [], {"ragged_rank": 2}),
    speakers=("string", [1], {"ragged_rank": 1}),
)


def write(path, schema, rows, **options):
    with ds.TFRecordWriter(path, schema, **options) as writer:
        for row in rows:
            writer.write(row)
    return ds.TFRecordDataset(path, schema, shuffle=False)


def parsed(message, content):
    return [message.FromString(record) for record in unframe(content)]


@pytest.mark.parametrize(
    ("compression", "unpack"), [(None, bytes), ("gzip", gzip.decompress), ("zlib", zlib.decompress)]
)
def test_examples_equal_those_that_tensorflow_wrote(tmp_path, compression, unpack):
    source, path = TESTDATA / "kinds.tfrecord", tmp_path / "copy"
    rows = rows_of(ds.TFRecordDataset(source, KINDS, shuffle=False))
    assert rows_of(write(path, KINDS, rows, compression=compression)) == rows
    expected = parsed(Example, source.read_bytes())
    for message in expected[::2]:
        del message.features.feature["bonus"]
    assert parsed(Example, unpack(path.read_bytes())) == expected


def test_sequence_examples_equal_those_that_tensorflow_wrote(tmp_path):
    source, path = TESTDATA / "sequences.tfrecord", tmp_path / "copy"
    write(path, SEQUENCES, ds.TFRecordDataset(source, SEQUENCES, shuffle=False))
    assert parsed(SequenceExample, path.read_bytes()) == parsed(
        SequenceExample, source.read_bytes()
    )


@given(
    st.data(),
    st.sampled_from(["bool", "int8", "uint8", "int32", "uint32", "int64", "float16", "float32"]),
    st.sampled_from([(), (1,), (2, 3), (-1,), (-1, 2)]),
)
def test_numbers_come_back_unchanged(tmp_path_factory, data, kind, shape):
    shapes = st.tuples(*(st.integers(0, 50) if size < 0 else st.just(size) for size in shape))
    cells = data.draw(st.lists(arrays.arrays(kind, shapes), max_size=4))
    path = tmp_path_factory.mktemp("numbers") / "data"
    written = write(path, schema_of(x=(kind, list(shape))), [(cell,) for cell in cells])
    for (found,), cell in zip(written.with_output("numpy"), cells, strict=True):
        np.testing.assert_array_equal(found, cell, strict=True)


@pytest.mark.parametrize(
    ("kind", "good", "bad", "message"),
    [
        ("int16", 1, 70000, "expected int16, found 70000"),
        ("float64", 0.5, 0.1, "would change 0.1"),
        ("uint64", 1, 2**63, "cannot hold"),
        ("string", "a\0", "\ud800", "surrogates"),
        ("bytes", b"a\0", None, "absent"),
    ],
)
def test_a_value_that_would_change_is_refused_and_the_writer_goes_on(
    tmp_path, kind, good, bad, message
):
    schema = schema_of(x=(kind, []))
    with ds.TFRecordWriter(tmp_path / "data", schema) as writer:
        writer.write({"x": good})
        with pytest.raises(ds.SchemaError, match=message) as caught:
            writer.write({"x": bad})
        writer.write({"x": good})
    assert (caught.value.record, caught.value.column) == (1, "x")
    assert rows_of(ds.TFRecordDataset(tmp_path / "data", schema)) == [{"x": good}] * 2


def test_a_writer_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(ds.SchemaError):
        write(tmp_path / "data", schema_of(x=("int8", [])), [(1,), (300,)], compression="gzip")
    with pytest.raises(ValueError, match="sparse"):
        ds.TFRecordWriter(tmp_path / "data", schema_of(x=("int8", [4], {"sparse": True})))
    with pytest.raises(ValueError, match="Argument compression"):
        ds.TFRecordWriter(tmp_path / "data", KINDS, compression="zstd")
    assert not list(tmp_path.iterdir())
