import errno
import os
import resource
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline.dataset as ds
from feedline.engine.formats.record import builder
from feedline.schema.column import conform
from tests.engine.formats.record.samples import exact, read, schema_with, written
from tests.processes import running
from tests.rows import values

SCHEMA = schema_with(id="int16", pair=("float32", [2], {"default": 0.5}))


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        ({"id": 70000}, "id", "expected int16, found 70000"),
        ({"id": 1.5}, "id", "expected int16, found 1.5"),
        ({"id": "1"}, "id", "expected int16, found string"),
        ({"pair": [1, 2]}, "id", "absent"),
        ({"id": 1, "pair": [1.0]}, "pair", "of shape [2], found float32 of shape [1]"),
        ({"id": 1, "pair": [1e300, 0.0]}, "pair", "found 1e+300"),
        ({"id": 1, "piar": [1, 2]}, "piar", "no such column"),
        ((1,), None, "expected a value for each"),
    ],
)
def test_a_bad_row_is_named_and_left_out(tmp_path, row, column, words):
    with ds.RecordWriter(tmp_path / "file", SCHEMA) as writer:
        writer.write({"id": 1})
        with pytest.raises(ds.SchemaError) as raised:
            writer.write(row)
        writer.write([2, (3, 4)])
    assert (raised.value.record, raised.value.column) == (1, column)
    assert words in str(raised.value)
    data = ds.RecordDataset(tmp_path / "file", shuffle=False)
    assert values(data) == [(1, [0.5, 0.5]), (2, [3, 4])]


NUMBERS = st.integers(-(2**64), 2**64) | st.floats() | st.booleans()
SUBCLASSES = {int: type("Int", (int,), {}), float: np.float64, bool: np.bool_}


@given(
    st.lists(
        NUMBERS | st.lists(NUMBERS, max_size=2) | st.lists(st.floats(), max_size=3), max_size=4
    )
)
def test_short_cuts_agree_with_the_full_check(found):
    def outcome(function, *arguments):
        try:
            return exact(function(*arguments))
        except ds.SchemaError as error:
            return str(error)

    for kind in ("uint8", "int64", "uint64", "float16", "float64"):
        for shape in (None, [], [-1], [2]):
            spec = schema_with(x=(kind, shape))["x"]
            for value in [*found, [0.0, float("nan"), 1e9], [float("nan"), 1e9]]:
                # Neither a tuple nor a subclass takes a short cut.
                slow = tuple(value) if isinstance(value, list) else SUBCLASSES[type(value)](value)
                assert outcome(conform, value, spec) == outcome(conform, slow, spec)


def test_rows_are_copied_as_they_are_written(tmp_path):
    buffer = np.zeros(2, np.float32)
    with ds.RecordWriter(tmp_path / "file", SCHEMA) as writer:
        for number in range(3):
            buffer[:] = number
            writer.write((0, buffer))
    assert [row[1][0] for row in values(ds.RecordDataset(tmp_path / "file", shuffle=False))] == [
        0,
        1,
        2,
    ]


def test_a_row_over_the_limit_fails_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "MOST_ROW_BYTES", 2 << 20)
    with ds.RecordWriter(tmp_path / "file", schema_with(x="bytes")) as writer:
        writer.write([b"before"])
        with pytest.raises(ds.SchemaError, match=r"record 1.*the limit is"):
            writer.write([bytes(3 << 20)])
        writer.write([b"after"])
    assert values(ds.RecordDataset(tmp_path / "file", shuffle=False)) == [b"before", b"after"]


def test_the_file_appears_only_when_the_writer_is_closed(tmp_path):
    writer = ds.RecordWriter(tmp_path / "file", SCHEMA)
    writer.write({"id": 1})
    assert not list(tmp_path.glob("[!.]*"))
    writer.close()
    writer.close()
    assert len(read(tmp_path / "file")) == 1
    with pytest.raises(ValueError, match="closed"):
        writer.write({"id": 2})


def test_an_exception_or_a_dropped_writer_leaves_nothing(tmp_path):
    with pytest.raises(KeyError), ds.RecordWriter(tmp_path / "a", SCHEMA) as writer:
        writer.write({"id": 1})
        raise KeyError
    ds.RecordWriter(tmp_path / "b", SCHEMA).write({"id": 1})
    assert os.listdir(tmp_path) == []


def test_no_file_is_ever_replaced(tmp_path):
    late = ds.RecordWriter(tmp_path / "file", SCHEMA)
    content = written(tmp_path / "file", SCHEMA, [{"id": 1}]).read_bytes()
    with pytest.raises(FileExistsError):
        late.close()
    with pytest.raises(FileExistsError):
        ds.RecordWriter(tmp_path / "file", SCHEMA)
    assert (tmp_path / "file").read_bytes() == content


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("missing", [1, 30, 3 << 20])
def test_a_writer_that_runs_out_of_room_leaves_nothing(tmp_path, missing):
    schema, rows = schema_with(x="bytes"), [[bytes(2 << 20)]] * 3
    size = written(tmp_path / "whole", schema, rows).stat().st_size
    writer = ds.RecordWriter(tmp_path / "file", schema)
    with room_for(size - missing), pytest.raises(OSError, match="file") as raised:
        for row in rows:
            writer.write(row)
        writer.close()
    assert raised.value.errno == errno.EFBIG
    with pytest.raises(ValueError, match="failed"):
        writer.close()
    assert os.listdir(tmp_path) == ["whole"]


def test_a_writer_killed_at_any_line_leaves_a_whole_file_or_none(tmp_path):
    script = """
        import itertools, os, signal, sys
        import feedline.dataset as ds

        schema = ds.Schema()
        schema.add_column("x", "int64", [])
        ds.RecordWriter  # Loaded once, and not in every child.

        def write(path, lines):
            def trace(frame, event, _):
                if next(lines) == 0:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace

            is_watched = lambda frame: frame.f_code.co_filename.endswith("draft.py")
            sys.settrace(lambda frame, *_: trace if is_watched(frame) else None)
            with ds.RecordWriter(path, schema) as writer:
                writer.write([7])

        for line in itertools.count():
            if not os.fork():
                write(f"out/{line}", itertools.count(line, -1))
                os._exit(0)
            if not os.wait()[1]:
                break
        print(line)
    """
    (tmp_path / "out").mkdir()
    with running(tmp_path, script) as process:
        kills = int(process.communicate(timeout=200)[0])
    published = list((tmp_path / "out").glob("[!.]*"))
    assert 1 < len(published) < kills - 30
    assert values(ds.RecordDataset(published)) == [7] * len(published)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"path": 3}, TypeError, "path"),
        ({"path": "no/such/folder"}, FileNotFoundError, "folder does not exist"),
        ({"schema": {"x": "int8"}}, TypeError, "schema"),
        ({"schema": ds.Schema()}, ValueError, "no columns"),
        ({"schema": schema_with(x=("int8", [2**32]))}, ValueError, "cannot hold column 'x'"),
        ({"compression": "gzip"}, ValueError, "compression"),
    ],
)
def test_bad_arguments_are_named(tmp_path, arguments, error, words):
    with pytest.raises(error, match=words):
        ds.RecordWriter(**{"path": tmp_path / "file", "schema": SCHEMA} | arguments)
    assert os.listdir(tmp_path) == []
