"""Sources behind URLs, against a web server on loopback and fsspec's own systems."""

import gzip
import pickle
import tarfile
import threading
import time
import traceback
import zipfile

import pytest

import feedline.dataset as ds
from feedline.engine import storage
from feedline.engine.storage import http
from feedline.engine.storage.parallel import for_each
from tests.engine.storage.web import serving
from tests.processes import succeeds_in_a_fork
from tests.rows import indexed, values

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded")


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(http, "_PAUSES", (0, 0, 0))
    with serving() as site:
        site.files["/a.txt"] = text(LINES)
        yield site


def numbered(count, letter="a"):
    return [f"{letter}{number:0999}" for number in range(count)]


def text(lines):
    return "\n".join(lines).encode()


LINES = numbered(2000)


def source(site, name="a.txt", **options):
    return ds.TextFileDataset(f"{site.url}/{name}", shuffle=False, **options)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("feedline")]


@pytest.mark.parametrize("mark", ["ETag", "Last-Modified", None])
@pytest.mark.parametrize("habit", ["ranges", "no ranges", "compresses"])
def test_every_kind_of_server_is_read(site, mark, habit):
    site.mark, site.ranges, site.compresses = mark, habit != "no ranges", habit == "compresses"
    site.files["/empty.txt"] = b""
    assert values(source(site, "{a,empty}.txt")) == LINES


def test_a_range_needs_no_second_request_to_confirm_it(site):
    (file,) = storage.find([f"{site.url}/a.txt"])
    site.requests.clear()
    assert file.read(1001, 1000).decode() == LINES[1] and site.requests == ["GET"]


def test_a_server_that_ignores_ranges_sends_a_file_only_a_few_times(site):
    site.ranges = False
    with ds.config._changed(block_rows=20):
        assert sorted(values(ds.TextFileDataset(f"{site.url}/a.txt"))) == LINES
    assert len(site.requests) < 30


@pytest.mark.parametrize(
    ("mark", "count"), [("ETag", 2000), ("Last-Modified", 2000), (None, 2001), (None, 1)]
)
@pytest.mark.parametrize("ranges", [True, False])
def test_a_replaced_file_is_noticed(site, mark, count, ranges):
    site.mark, site.ranges = mark, ranges
    (file,) = storage.find([f"{site.url}/a.txt"])
    site.files["/a.txt"] = text(numbered(count, "b"))
    for span in [(0, 10), (5000, 10), *[(0, file.size)] * (count != 2000)]:
        with pytest.raises(ds.PipelineError, match="changed"):
            file.read(*span)


def cut_short(request):
    request.close_connection = True
    return request.answer(200, {"Content-Length": 10**7}, b"half")


@pytest.mark.parametrize(
    "failure",
    [
        lambda request: request.answer(503),
        lambda request: request.answer(429, {"Retry-After": "0"}),
        lambda request: setattr(request, "close_connection", True) or True,
        lambda request: request.command == "GET" and cut_short(request),
    ],
    ids=["503", "429", "no answer", "half an answer"],
)
def test_failures_that_pass_change_nothing(site, failure):
    failed = set()

    def fail_once(request):
        key = request.command, request.headers["Range"]
        return key not in failed and not failed.add(key) and failure(request)

    site.interfere = fail_once
    assert values(source(site)) == LINES


def test_retry_after_is_heeded(site):
    (file,) = storage.find([f"{site.url}/a.txt"])
    ready = time.monotonic() + 0.9
    site.interfere = lambda r: time.monotonic() < ready and r.answer(429, {"Retry-After": "1"})
    assert file.read(0, 1) == b"a"


@pytest.mark.parametrize(
    ("status", "words"), [(401, "Unauthorized"), (403, "Forbidden"), (503, "Service Unavailable")]
)
@pytest.mark.parametrize("name", ["a.txt?Signature=SECRET", "*.txt"])
def test_a_refusal_is_named_for_what_it_is(site, status, words, name):
    site.interfere = lambda request: request.answer(status)
    with pytest.raises(ds.PipelineError, match=f"{status} {words}") as caught:
        source(site, name)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_file_and_a_missing_server_differ(site):
    for name in ("absent.txt", "absent/*.txt"):
        with pytest.raises(ValueError, match="did not match any files"):
            source(site, name)
    site.interfere = lambda request: setattr(request, "close_connection", True) or True
    with pytest.raises(ds.PipelineError, match="Server disconnected"):
        source(site)


@pytest.mark.parametrize("target", ["/refused?X-Amz-Signature=SECRET", "/loop?SECRET"])
def test_the_signature_of_a_redirect_is_not_shown(site, target):
    def redirect(request):
        if request.path.startswith("/refused"):
            return request.answer(403)
        return request.answer(302, {"Location": target})

    data, site.interfere = source(site), redirect
    with pytest.raises(ds.PipelineError, match=r"403|TooManyRedirects") as caught:
        values(data)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_headers_reach_every_request(site):
    site.interfere = lambda r: r.headers["Authorization"] != "Bearer t" and r.answer(401)
    assert values(source(site, storage_options={"headers": {"Authorization": "Bearer t"}})) == LINES


def test_another_range_than_was_asked_for_is_refused(site):
    (file,) = storage.find([f"{site.url}/a.txt"])
    site.interfere = lambda r: r.answer(206, {"Content-Range": f"bytes 0-1/{file.size}"}, b"a0")
    with pytest.raises(ds.PipelineError, match="another range"):
        file.read(5, 2)


def test_a_glob_reads_the_index_page(site):
    site.files |= {"/": b'<a href="a.txt">a</a> <a href="b.txt">b</a>', "/b.txt": b"last"}
    assert values(source(site, "*.txt")) == [*LINES, "last"]


def test_a_forked_child_and_its_parent_both_read(site):
    data = source(site)
    assert values(data) == values(pickle.loads(pickle.dumps(data))) == LINES
    assert succeeds_in_a_fork(lambda: values(data) == LINES) and values(data) == LINES


def test_leaving_a_loop_gives_up_requests_that_hang(site):
    site.files["/a.gz"], release = gzip.compress(text(numbered(4000)), 0), threading.Event()

    def hang_in_the_middle(request):
        start = int(request.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        return 2_000_000 < start < 3_900_000 and release.wait(60)

    site.interfere = hang_in_the_middle
    with iter(source(site, "a.gz")) as rows:
        next(rows)
        time.sleep(0.2)
    left = our_threads()
    release.set()
    assert not left


def test_requests_shrink_to_fit_the_memory_budget(site):
    site.files["/a.gz"], lengths = gzip.compress(text(numbered(9000)), 0), [0]

    def note(request):
        first, last = request.headers.get("Range", "bytes=0-0")[6:].split("-")
        lengths.append(int(last) + 1 - int(first))

    site.interfere = note
    ds.config.set_memory_budget(8 << 20)
    assert len(values(source(site, "a.gz"))) == 9000 and max(lengths) <= 1 << 20


def test_jobs_that_start_jobs_share_one_pool_and_report_the_first_failure():
    def nested(_):
        return sum(for_each(lambda n: sum(for_each(abs, range(n), 99)), range(99), 99))

    assert values(indexed(1).map(nested)) == [sum(sum(range(n)) for n in range(99))]
    with pytest.raises(ValueError, match="'a'"):
        for_each(lambda text: time.sleep(0.05 * (text == "a")) or int(text), "1ab", 3)
    assert not our_threads()


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_members_of_an_archive_share_one_cursor_safely(kind, tmp_path):
    path, members = (
        tmp_path / "archive",
        {letter: numbered(99, letter) for letter in "abcdefghijkl"},
    )
    with (tarfile.open if kind == "tar" else zipfile.ZipFile)(path, "w") as archive:
        for name, lines in members.items():
            (tmp_path / name).write_bytes(text(lines))
            (archive.add if kind == "tar" else archive.write)(tmp_path / name, name)
    for _ in range(5):
        rows = values(ds.TextFileDataset(f"{kind}://*::{path}"))
        assert sorted(rows) == [line for lines in members.values() for line in lines]
