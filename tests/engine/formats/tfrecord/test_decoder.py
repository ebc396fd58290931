import os
import pickle
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline.engine.blocks import columns
from feedline.engine.blocks.block import Origin
from feedline.engine.files import Records
from feedline.engine.formats.tfrecord.decoder import Decoder
from feedline.schema import CorruptRecordError, Ragged, SchemaError
from feedline.schema.column import ColumnSpec, mismatch
from feedline.schema.types import to_dtype
from tests.engine.formats.tfrecord import spellings
from tests.engine.formats.tfrecord.messages import (
    Example,
    SequenceExample,
    delimited,
    example,
    frame,
    sequence_example,
    values_of,
)

FAILED = "failed"


def spec(kind, shape=None, name="x", **options):
    return ColumnSpec(name, to_dtype(kind), shape, **options)


def decode_frames(frames, *specs):
    lengths = np.array([len(frame) for frame in frames], np.int64)
    starts = np.cumsum(lengths) - lengths
    # The parser's fast path is not taken near the end of the data.
    data = np.frombuffer(b"".join(frames) + bytes(200), np.uint8)
    return Decoder(specs).decode(Records(data, starts, lengths, starts, Origin(starts, starts)))


def decode(records, *specs):
    return decode_frames([frame(record) for record in records], *specs)


def plain(cell):
    return [plain(step) for step in cell] if isinstance(cell, Ragged) else cell.tolist()


def cells(block, column):
    """Each cell as Python values, or FAILED."""
    failed = {fault.row for fault in block.faults if fault.column in (None, column.name)}
    found = list(columns.views(block.columns[column.name]))
    assert len(found) == len(block)
    assert not any(mismatch(cell, column) for row, cell in enumerate(found) if row not in failed)
    return [FAILED if row in failed else plain(cell) for row, cell in enumerate(found)]


def read(column, *features):
    return cells(decode([example(x=values) for values in features], column), column)


@settings(max_examples=150)
@given(st.data(), spellings.column_kinds())
def test_every_spelling_of_an_example_gives_what_protobuf_gives(data, kinds):
    records = data.draw(st.lists(spellings.records(kinds), min_size=1, max_size=3))
    wanted = data.draw(st.lists(st.sampled_from(list(kinds)), unique=True, min_size=1))
    shapes = st.sampled_from([None, (1,), (2,)])
    specs = [spec(kinds[name], data.draw(shapes), name) for name in wanted]
    block = decode(records, *specs)
    maps = [Example.FromString(record).features.feature for record in records]
    for column in specs:
        expected = [values_of(m[column.name]) if column.name in m else FAILED for m in maps]
        if column.shape:
            expected = [cell if (len(cell),) == column.shape else FAILED for cell in expected]
        assert cells(block, column) == expected
    assert all(isinstance(fault.error, SchemaError) for fault in block.faults)


@settings(max_examples=80)
@given(st.data(), spellings.column_kinds(["a", "b"]), spellings.column_kinds(["c", "exactly8+"]))
def test_every_spelling_of_a_sequence_example_gives_what_protobuf_gives(data, kinds, list_kinds):
    records = data.draw(st.lists(spellings.records(kinds, list_kinds), min_size=1, max_size=3))
    context = [spec(kind, name=name) for name, kind in kinds.items()]
    sequences = [spec(kind, name=name, ragged_rank=2) for name, kind in list_kinds.items()]
    block = decode(records, *context, *sequences)
    messages = [SequenceExample.FromString(record) for record in records]
    for column in context:
        found = [message.context.feature.get(column.name) for message in messages]
        assert cells(block, column) == [FAILED if f is None else values_of(f) for f in found]
    for column in sequences:
        found = [message.feature_lists.feature_list.get(column.name) for message in messages]
        expected = [FAILED if f is None else list(map(values_of, f.feature)) for f in found]
        assert cells(block, column) == expected


def varint_lists():
    """Runs of numbers of each length, which cross the decoder's 8- and 32-byte steps anywhere."""
    random = np.random.default_rng(0)
    for _ in range(600):
        values = []
        for bits in random.choice([1, 7, 7, 14, 21, 49, 56, 57, 64], random.integers(1, 5)):
            run = random.integers(0, 2 ** int(bits), random.integers(1, 45), np.uint64)
            values += run.view(np.int64).tolist()
        yield values


def test_long_lists_of_varints():
    lists = list(varint_lists())
    assert read(spec("int64"), *lists) == lists


def test_the_portable_code_decodes_them_too():
    script = f"import {__name__} as tests; tests.test_long_lists_of_varints()"
    environment = {
        **os.environ,
        "FEEDLINE_PORTABLE_KERNELS": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.parametrize("kind", ["int8", "int16", "int32", "uint8", "uint16", "uint32", "bool"])
@pytest.mark.parametrize("count", [1, 40])
def test_integers_are_narrowed_only_if_they_fit(kind, count):
    low, high = (0, 1) if kind == "bool" else (int(np.iinfo(kind).min), int(np.iinfo(kind).max))
    rows = [[1] * (count - 1) + [value] for value in (low, low - 1, high, high + 1, 0)]
    for shape in [(count,), None]:
        assert read(spec(kind, shape), *rows) == [rows[0], FAILED, rows[2], FAILED, rows[4]]


@pytest.mark.parametrize(
    ("kind", "fitting", "misfits"),
    [
        ("uint64", [0, 2**63 - 1, 2.0], [-1, -1.0]),
        ("int64", [-3.0, -(2.0**63)], [0.5, 2.0**63, float("nan"), float("inf")]),
        ("int8", [-128.0], [128.0]),
        ("float64", [0.25, 2**53, -(2**63), float("inf")], [2**53 + 1]),
        ("float32", [-(2**24), 2**40], [2**24 + 1, 2**63 - 1]),
        ("float16", [65504.0, float("-inf"), 2048], [65520.0, 2049, 2**16]),
    ],
)
def test_numbers_are_cast_only_if_they_fit(kind, fitting, misfits):
    rows = [[value] for value in misfits + fitting]
    assert read(spec(kind, ()), *rows) == [FAILED] * len(misfits) + fitting


@pytest.mark.parametrize(
    ("column", "features", "expected"),
    [
        (spec("int64", ()), [[1], [1, 2], int, [3]], [1, FAILED, FAILED, 3]),
        (spec("int64", (2, 1)), [[1, 2], [1] * 999, [3, 4]], [[[1], [2]], FAILED, [[3], [4]]]),
        (spec("int64", (-1, 2)), [[1, 2], [1], int, [3, 4]], [[[1, 2]], FAILED, [], [[3, 4]]]),
        (spec("int64", (2, -1)), [[1, 2], [1, 2, 3, 4]], [[[1], [2]], [[1, 2], [3, 4]]]),
        (spec("int64", (2, -1)), [int], [[[], []]]),
        (spec("int64", (0,)), [int, [1]], [[], FAILED]),
        (spec("int64", rank=0), [[1], [2]], [1, 2]),
        (spec("int64", rank=0), [[1], [2, 3]], [1, [2, 3]]),
        (spec("int64"), [[1, 2], [3], [4, 5, 6]], [[1, 2], [3], [4, 5, 6]]),
        (spec("float32"), [float, int, None, [b"1"]], [[], [], [], FAILED]),
        (spec("uint8"), [[b"ab\0"], [b""], [7], [b"a", b"b"]], [[97, 98, 0], [], [7], FAILED]),
        (spec("int8", (1,)), [[b"\xff"], [b"ab"]], [[-1], FAILED]),
        (spec("bytes"), [[b"\0", b"", b"a\0\0"], bytes, [1]], [[b"\0", b"", b"a\0\0"], [], FAILED]),
        (spec("string", ()), [["é\0".encode()], [b"\xff"], [b"z"]], ["é\0", FAILED, "z"]),
        (spec("string"), [bytes, [b"a", b"\xff"], [b"b"]], [[], FAILED, ["b"]]),
        (spec("int64", (2,), ragged_rank=1), [[1, 2, 3, 4], [5]], [[[1, 2], [3, 4]], FAILED]),
        (spec("int64", ragged_rank=2), [[1]], [FAILED]),
    ],
)
def test_values_take_the_shape_of_their_column(column, features, expected):
    assert read(column, *features) == expected


@pytest.mark.parametrize(
    ("column", "values", "cell", "default"),
    [
        (spec("float64", (), default=0.1), [2.0], 2.0, 0.1),
        (spec("int32", (2,), default=-1), [1, 2], [1, 2], [-1, -1]),
        (spec("int64", default=[]), [1, 2], [1, 2], []),
        (spec("uint8", (-1,), default=[1, 2, 3]), [b"a"], [97], [1, 2, 3]),
        (spec("string", (), default="none"), [b"a"], "a", "none"),
        (spec("bytes", ragged_rank=1, default=[]), [b"a"], [b"a"], []),
    ],
)
def test_absent_and_null_features_take_the_default(column, values, cell, default):
    records = [example(y=[1]), example(x=values), example(x=None), b""]
    assert cells(decode(records, column), column) == [default, cell, default, default]
    assert cells(decode(records[:1], column), column) == [default]
    required = replace(column, default=None)
    assert cells(decode(records[:2], required), required) == [FAILED, cell]


def test_an_empty_list_is_not_absent():
    assert read(spec("int64", default=[7]), int) == [[]]
    assert read(spec("int64", (1,), default=7), int) == [FAILED]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (spec("int64", ragged_rank=1), [FAILED, [], FAILED, [5, 6]]),
        (spec("int64", (2,), ragged_rank=1), [[[1, 2], [3, 4]], [], FAILED, FAILED]),
        (spec("int64", (-1, 2)), [[[1, 2], [3, 4]], [], FAILED, FAILED]),
        (spec("int8", ragged_rank=2), [[[1, 2], [3, 4]], [], [[1], [], [2, 3, 4]], [[5], [6]]]),
        (spec("int64", (2,), ragged_rank=2), [[[[1, 2]], [[3, 4]]], [], FAILED, FAILED]),
    ],
)
def test_each_step_of_a_feature_list_is_checked(column, expected):
    rows = [[[1, 2], [3, 4]], [], [[1], int, [2, 3, 4]], [[5], [6]]]
    assert (
        cells(decode([sequence_example({}, x=steps) for steps in rows], column), column) == expected
    )


def test_a_second_field_that_is_no_feature_list_is_unknown_to_an_example():
    column = spec("int64", (-1,), default=[7])
    assert cells(decode([example(y=[1]) + delimited(2, b"\xff")], column), column) == [[7]]
    sequence = replace(column, shape=None, ragged_rank=1)
    (fault,) = decode([example(y=[1]) + delimited(2, b"\xff")], sequence).faults
    assert isinstance(fault.error, CorruptRecordError)


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        (spec("int16"), [1, 70000], "expected int16, found 70000"),
        (spec("int16"), [1.5], "expected int16, found the float 1.5"),
        (spec("int64"), [b"1"], "expected int64, found a feature of kind bytes_list"),
        (spec("int64", (2, 3)), [1], "expected int64 of shape [2, 3] (6 values), found 1 value"),
        (spec("int64", (-1, 3)), [1, 2], "(a multiple of 3 values), found 2 values"),
        (spec("int64", name="y"), [1], "absent"),
        (spec("uint8"), [b"a", b"b"], "several byte strings"),
        (spec("string"), [b"\xff"], "not UTF-8"),
        (spec("int64", ragged_rank=2), [1], "found a plain feature"),
    ],
)
def test_a_bad_cell_says_what_was_expected_and_found(column, values, message):
    (fault,) = decode([example(x=values)], column).faults
    assert isinstance(fault.error, SchemaError)
    assert fault.column == fault.error.column == column.name
    assert message in str(fault.error)


def test_a_flip_of_any_byte_fails_that_row_alone():
    column = spec("int64", (2,))
    first, second, third = (frame(example(x=[i, 300])) for i in range(3))
    for position in range(len(second)):
        damaged = bytearray(second)
        damaged[position] ^= 1 << position % 8
        block = decode_frames([first, damaged, third], column)
        assert cells(block, column) == [[0, 300], FAILED, [2, 300]]
        (fault,) = block.faults
        assert isinstance(fault.error, CorruptRecordError)
        assert fault.error.offset == len(first)


def feature_x(kind, packed):
    value = delimited(2, delimited(kind, delimited(1, packed)))
    return delimited(1, delimited(1, delimited(1, b"x"), value))


@pytest.mark.parametrize(
    "record",
    [
        b"plain text",
        example(x=[1])[:-1],
        b"\x00\x00",
        b"\x1b" * 100_000,
        b"\x1b\x24",
        b"\x0a" + b"\xff" * 9 + b"\x01",
        feature_x(3, b"\x80"),
        feature_x(3, bytes(40) + b"\x80" * 10 + bytes(50)),
        feature_x(2, struct.pack("<f", 1) + b"\0"),
    ],
    ids=lambda record: repr(record[:12]),
)
def test_what_protobuf_refuses_is_corrupt(record):
    with pytest.raises(Exception, match="Error parsing"):
        Example.FromString(record)
    column = spec("int64")
    block = decode([record, example(x=[5])], column)
    assert cells(block, column) == [FAILED, [5]]
    assert [type(fault.error) for fault in block.faults] == [CorruptRecordError]


def test_thousands_of_columns_and_a_pickled_decoder():
    names = [f"feature_{number}_value" for number in range(3000)]
    specs = [spec("int64", (), name) for name in names]
    data = np.frombuffer(frame(example(**{name: [n] for n, name in enumerate(names)})), np.uint8)
    zero = np.zeros(1, np.int64)
    decoder = pickle.loads(pickle.dumps(Decoder(specs)))
    block = decoder.decode(Records(data, zero, zero + len(data), zero, Origin(zero, zero)))
    assert [column.item() for column in block.columns.values()] == list(range(3000))
