import errno
import os
import resource
import time
import uuid
from dataclasses import replace

import fsspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.engine import storage
from feedline.engine.files import Draft, read_spans
from feedline.engine.storage import urls
from feedline.schema import CorruptRecordError, PipelineError

CONTENTS = [np.random.default_rng(size).bytes(size) for size in (0, 10, 700_000)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """`CONTENTS` as local files, and again behind URLs."""
    folder = tmp_path_factory.mktemp("storage")
    for number, content in enumerate(CONTENTS):
        (folder / str(number)).write_bytes(content)
    return storage.find([folder / "*"]) + storage.find([f"file://{folder}/*"])


@pytest.fixture(params=["", "file://", "memory://"])
def folder(request, tmp_path):
    if request.param != "memory://":
        yield f"{request.param}{tmp_path}"
        return
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").mkdir(url)
    yield url
    fsspec.filesystem("memory").rm(url, recursive=True)


def put(location, content):
    with fsspec.open(location, "wb") as file:
        file.write(content)


def get(location):
    with fsspec.open(location) as file:
        return file.read()


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 1), st.floats(0, 1)), max_size=12))
def test_spans_come_back_in_the_order_asked(files, drawn):
    spans = [(n, *sorted(int(share * files[n].size) for share in ends)) for n, *ends in drawn]
    which, starts, stops = np.array(spans, np.int64).reshape(-1, 3).T
    data, _ = read_spans(files, which, starts, stops - starts)
    assert data.tobytes() == b"".join(CONTENTS[n % 3][start:stop] for n, start, stop in spans)


@pytest.mark.parametrize("number", [2, 5], ids=["local", "url"])
def test_a_stream_reads_and_seeks(files, number):
    stream, content = files[number].open(), CONTENTS[2]
    assert b"".join(iter(lambda: stream.read(9999), b"")) == content
    stream.seek(-5, os.SEEK_END)
    assert stream.read(100) == content[-5:]
    stream.seek(3)
    assert stream.read() == content[3:]


@pytest.mark.parametrize(("offset", "length"), [(5, 6), (-1, 2), (0, 2**62), (2**62, 2**62)])
def test_a_span_outside_its_file_is_refused_before_anything_is_allocated(files, offset, length):
    with pytest.raises(CorruptRecordError, match="ends at byte 10"):
        read_spans(files, *np.array([[1], [offset], [length]]))


def test_a_replaced_file_is_never_read_as_the_old_one(folder):
    put(f"{folder}/a", b"old content")
    (file,) = storage.find([f"{folder}/*"])
    put(f"{folder}/a", b"newer content")
    for length in (3, file.size):
        with pytest.raises(PipelineError, match="changed"):
            file.read(0, length)
    assert storage.current([file])[0].read(0, 5) == b"newer"


def test_a_file_swapped_for_one_of_equal_size_and_time_is_noticed(tmp_path):
    def install(content):
        time.sleep(0.02)  # The kernel's clock for files moves in ticks.
        (tmp_path / "new").write_bytes(content)
        os.utime(tmp_path / "new", (0, 0))
        os.replace(tmp_path / "new", tmp_path / "a")

    install(b"old")
    (file,) = storage.find([tmp_path / "a"])
    os.chmod(tmp_path / "a", 0o400)
    assert file.read(0, 3) == b"old"
    install(b"new")
    for read in (file.head, lambda: storage.digest([file])):
        with pytest.raises(PipelineError, match="changed"):
            read()
    assert file.current() != file and file.current().head() == b"new"
    assert replace(file, host="a machine with its own copy").head() == b"new"


def found_in(folder, pattern):
    return [file.read(0, file.size).decode() for file in storage.find([f"{folder}/{pattern}"])]


def test_braces_hold_lists_and_ranges(folder):
    for name in ("a-08", "a-09", "a-10", "b-09", "b-10", "c", "{x,y}/1", "{z}"):
        put(f"{folder}/{name}", name.encode())
    assert found_in(folder, "{b,a}-{09..10}") == ["a-09", "a-10", "b-09", "b-10"]
    assert found_in(folder, "{c,a-{08,1*}}") == ["a-08", "a-10", "c"]
    assert found_in(folder, "{x,y}/*") + found_in(folder, "{z}") == ["{x,y}/1", "{z}"]
    with pytest.raises(ValueError, match="b-08' did not match"):
        found_in(folder, "{a,b}-08")
    for pattern in ("{3..1}", "{0..9999}-{0..9999}", "{a,b}" * 11 + "{0..999}"):
        with pytest.raises(ValueError, match="ranges must rise, and name at most"):
            found_in(folder, pattern)


def test_wildcards_pass_over_what_a_job_left_beside_its_data(folder):
    data, attempt = ["_id=7/part-0", "my_temporary/_part-1"], "_temporary/0/attempt_0/part-0"
    for name in (*data, attempt, "_SUCCESS", "_committed_12", "_delta_log/0.json", "a_$folder$"):
        put(f"{folder}/{name}", name.encode())
    assert found_in(folder, "**") == data
    assert found_in(folder, "_temporary/**") + found_in(folder, "_SUCCESS") == [attempt, "_SUCCESS"]
    with pytest.raises(ValueError, match="did not match any files"):
        found_in(folder, "*")


def test_walk_lists_all_that_is_not_hidden(folder):
    for name in ("b/2", "b/1", "a/deep/3", "b/.DS_Store", ".git/4"):
        put(f"{folder}/{name}", name.encode())
    listing = storage.walk(folder)
    assert listing.folders == ["a", "a/deep", "b"]
    assert [file.head() for file in listing.files.values()] == [b"a/deep/3", b"b/1", b"b/2"]


def test_a_draft_appears_whole_or_not_at_all(folder):
    with pytest.raises(KeyboardInterrupt), Draft(f"{folder}/a") as draft:
        draft.write(b"half")
        raise KeyboardInterrupt
    with Draft(f"{folder}/b") as draft:
        draft.write(b"whole")
        assert not storage.walk(folder).files
    assert list(storage.walk(folder).files) == ["b"] and get(f"{folder}/b") == b"whole"


def test_a_draft_never_overwrites(folder):
    slower = Draft(f"{folder}/a")
    put(f"{folder}/a", b"first")
    for attempt in (slower.publish, lambda: Draft(f"{folder}/a")):
        with pytest.raises(FileExistsError, match="never overwritten"):
            attempt()
    assert get(f"{folder}/a") == b"first"


def test_a_draft_that_ran_out_of_room_cannot_be_published(tmp_path):
    draft, limits = Draft(tmp_path / "a"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            draft.write(bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(tmp_path / "a"))
    with pytest.raises(ValueError, match="failed"):
        draft.publish()
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a", "s3://bucket/a"),
        ("https://user:p@ss@host/a?Signature=x&Expires=1", "https://host/a"),
        ("simplecache::https://token@host/a", "simplecache::https://host/a"),
        ("http://host:8000/a@2x.png", "http://host:8000/a@2x.png"),
        ("s3://bucket/part-?.csv", "s3://bucket/part-?.csv"),
    ],
)
def test_a_url_is_shown_without_its_credentials(url, shown):
    assert urls.public(url) == shown
