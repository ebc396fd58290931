import struct
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import feedline.dataset as ds
from feedline.engine import storage
from feedline.engine.files import Pick
from feedline.engine.formats.record.format import RecordFormat
from tests.engine.formats.record import specification as spec
from tests.engine.formats.record.samples import read, schema_with, written
from tests.fuzz import record_format as fuzzing
from tests.rows import until_error, values


def is_refused(path):
    """Without an iterator, which would cost more than the reading."""
    [file] = storage.find([path])
    try:
        format = RecordFormat().resolve(file)
        block = format.pick([Pick(file, chunk, 0, None) for chunk in format.parts(file)])
    except ds.CorruptRecordError:
        return True
    return any(isinstance(fault.error, ds.CorruptRecordError) for fault in block.faults)


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_any_flipped_byte_or_cut_is_detected(tmp_path, compression):
    schema = schema_with(id="int8", wide=("uint8", [66]), text="string")
    rows = [(n, [n] * 66, "abc" * n) for n in range(5)]
    path = written(tmp_path / "file", schema, rows, compression)
    content = path.read_bytes()
    assert not is_refused(path)
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        for damaged in (flipped, content[:at]):
            path.write_bytes(damaged)
            assert is_refused(path), at


def test_any_flipped_bit_of_a_page_table_is_detected(tmp_path):
    path = written(
        tmp_path / "file", schema_with(x="bytes"), [[bytes(n)] for n in range(2000, 2003)]
    )
    content = path.read_bytes()
    for bit in range(16 * 8, 32 * 8):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        assert is_refused(path), bit


@pytest.fixture
def paged(tmp_path):
    """Ten rows, whose `wide` cells lie two to a page from byte 16 on."""
    rows = [(n, [n] * 1000) for n in range(10)]
    return written(tmp_path / "file", schema_with(id="int8", wide=("uint8", [1000])), rows)


def test_a_damaged_page_fails_only_its_own_rows_and_columns(paged):
    content = bytearray(paged.read_bytes())
    content[16 + 2 * 2004 + 1500] ^= 1
    paged.write_bytes(content)
    data = ds.RecordDataset(paged, shuffle=False)

    rows, error = until_error(data, ds.CorruptRecordError)
    assert [row[0] for row in rows] == [0, 1, 2, 3]
    assert (error.path, error.record, error.column) == (str(paged), 4, "wide")
    assert error.offset == 16 + 2 * 2004
    assert values(data.project(["id"])) == list(range(10))
    with pytest.warns(match="checksum"):
        assert [row[0] for row in values(data.skip_errors())] == [0, 1, 2, 3, 6, 7, 8, 9]


def test_pages_that_changed_places_are_detected(paged):
    content = paged.read_bytes()
    paged.write_bytes(content[:16] + content[2020:4024] + content[16:2020] + content[4024:])
    assert is_refused(paged)


def test_joined_and_padded_files_are_refused(paged):
    content = paged.read_bytes()
    for damaged in (content * 2, content + b"\0", content[:100] + content[101:]):
        paged.write_bytes(damaged)
        assert is_refused(paged)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "cut short: it has 0 bytes"), (b"id,name\n1,a\n", "not a Record file.*id,name")],
)
def test_other_files_are_named_with_the_cause(tmp_path, content, words):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ds.CorruptRecordError, match=f"other.*{words}"):
        read(tmp_path / "other")


def test_a_newer_version_is_refused_by_name(paged):
    paged.write_bytes(spec.header(3) + b"laid out in a way that is not known yet")
    with pytest.raises(ds.PipelineError, match=r"version 3.*Upgrade") as raised:
        read(paged)
    assert not isinstance(raised.value, ds.CorruptRecordError)


def test_unknown_keys_are_ignored(paged):
    expected = read(paged)
    footer, chunks = spec.take_apart(paged.read_bytes())
    footer["later"] = footer["columns"][0]["later"] = [1]
    paged.write_bytes(spec.put_together(footer, chunks))
    assert read(paged) == expected


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("chunks", 0, 0), 2**40),
        (("chunks", 0, 0), 11),
        (("chunks", 0, 1), -1),
        (("chunks", 0, 2, 0, 0), 2**40),
        (("chunks", 0, 2, 0, 1), 2**31),
        (("chunks", 0, 2, 0, 2), 0),
        (("chunks", 0, 2, 0, 3), "pickle"),
        (("layouts", 0, 0, 0, 0), 0),
        (("layouts", 0, 0, 0, 1), [2**31, 2**31]),
        (("layouts", 0, 0, 0, 1), None),
        (("columns", 0, "type"), "object"),
        (("columns", 0, "type"), "i1"),
        (("columns", 0, "name"), "wide"),
        (("columns", 0, "ragged_rank"), 2**40),
        (("columns", 0, "default"), "text"),
        (("columns",), {}),
    ],
    ids=str,
)
def test_a_false_footer_is_refused_before_it_is_believed(paged, place, value):
    def edit(entry):
        for key in place[:-1]:
            entry = entry[key]
        entry[place[-1]] = value

    paged.write_bytes(spec.put_together(*spec.take_apart(paged.read_bytes()), edit))
    with little_memory(), pytest.raises(ds.CorruptRecordError, match="footer is malformed"):
        read(paged)


def test_nested_arrays_that_promise_much_allocate_nothing(paged):
    promise = b"\xdd" + struct.pack(">I", 50_000)
    paged.write_bytes(spec.header(1) + spec.ending(promise * 500 + bytes(50_000)))
    with little_memory(), pytest.raises(ds.CorruptRecordError, match="footer is malformed"):
        read(paged)


@pytest.mark.parametrize("claim", [None, 1008, 2**32 - 1])
def test_a_page_is_not_inflated_past_the_size_that_the_footer_allows(tmp_path, claim):
    path = written(tmp_path / "file", schema_with(x="bytes"), [[bytes(1000)]], "zlib")
    footer, _ = spec.take_apart(path.read_bytes())
    path.write_bytes(spec.put_together(footer, [[[spec.deflated(bytes(10 << 20), claim)]]]))
    with little_memory(), pytest.raises(ds.CorruptRecordError, match="claims"):
        read(path)


@pytest.mark.parametrize(
    ("column", "cells", "old", "new", "words"),
    [
        ("bool", [True, False], b"\1\0", b"\1\2", "neither 0 nor 1"),
        ("string", ["ab", "c"], b"abc", b"a\xffc", "utf-8"),
        ("string", ["ab", "c"], b"\2\0\0\0\1", b"\1\0\0\0\2", "lengths do not match"),
        (("int8", [-1]), [[7, 7], [7]], b"\2\0\0\0\1", b"\1\0\0\0\2", "lengths do not match"),
        (("int8", [-1]), [[7, 7], [7]], b"\1\0\0\0\7", b"\1\0\0\x70\7", "do not add up"),
        (
            ("int8", [9], {"sparse": True}),
            [np.eye(9)[8]],
            b"\x08" + bytes(7),
            b"\x09" + bytes(7),
            "below 9",
        ),
    ],
)
def test_a_page_that_contradicts_itself_is_refused(tmp_path, column, cells, old, new, words):
    good = written(tmp_path / "a", schema_with(x=column), zip(cells, strict=True))
    footer, [[[body]]] = spec.take_apart(good.read_bytes())
    (tmp_path / "b").write_bytes(spec.put_together(footer, [[[body.replace(old, new, 1)]]]))
    with (
        ds.config._changed(block_rows=10),
        pytest.raises(ds.CorruptRecordError, match=words) as raised,
    ):
        read(tmp_path / "*")
    assert (raised.value.path, raised.value.record) == (str(tmp_path / "b"), 0)


def test_fuzzed_files_give_sound_rows_or_an_error(tmp_path):
    outcomes = fuzzing.fuzz(tmp_path, seed=0, rounds=range(400))
    assert min(outcomes["read"], outcomes["refused"]) > 20
