import itertools
import sqlite3
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.dataset import reader as rd
from tests.leaks import nothing_left
from tests.processes import eventually

passes = st.lists(st.one_of(st.none(), st.integers(), st.just("")), max_size=30)
threaded = pytest.mark.parametrize(
    "decorate",
    [
        lambda reader: rd.buffered(reader, 2),
        lambda reader: rd.xmap_readers(lambda x: x, reader, 3, 2, order=True),
        lambda reader: rd.xmap_readers(lambda x: x, reader, 1, 2),
    ],
    ids=["buffered", "ordered", "unordered"],
)


@given(passes, st.integers(-1, 5))
def test_buffered_changes_nothing(samples, size):
    reader = rd.buffered(lambda: samples, size)
    assert list(reader()) == list(reader()) == samples


@given(passes, st.integers(1, 5), st.integers(0, 3), st.booleans())
def test_xmap_is_map(samples, workers, size, order):
    results = list(rd.xmap_readers(repr, lambda: samples, workers, size, order)())
    arrange = list if order else sorted
    assert arrange(results) == arrange(map(repr, samples))


@threaded
def test_bare_arrays_are_samples(decorate):
    samples = [np.arange(3), np.zeros((2, 2))]
    assert list(map(id, decorate(lambda: samples)())) == list(map(id, samples))


@pytest.mark.parametrize(
    ("decorate", "ahead"),
    [
        (lambda reader: rd.buffered(reader, 5), 5),
        (lambda reader: rd.buffered(reader, 0), 99),
        (lambda reader: rd.xmap_readers(abs, reader, 3, 2), 7),
        (lambda reader: rd.xmap_readers(abs, reader, 3, 0), 99),
    ],
)
def test_the_reader_runs_ahead_as_far_as_it_may(decorate, ahead):
    read = []
    samples = decorate(rd.map_readers(lambda x: read.append(x) or x, lambda: range(100)))()
    next(samples)
    eventually(lambda: len(read) == 1 + ahead)
    time.sleep(0.03)
    assert len(read) == 1 + ahead


@threaded
@pytest.mark.parametrize("error", [KeyError("label"), SystemExit(2)])
def test_a_readers_error_follows_its_samples(decorate, error):
    def failing():
        yield from range(5)
        raise error

    seen = []
    with nothing_left(), pytest.raises(type(error)) as caught:
        seen.extend(decorate(failing)())
    assert caught.value is error
    assert seen == list(range(5))


@pytest.mark.parametrize("order", [True, False])
def test_a_mappers_error_reaches_the_consumer(order):
    seen = []
    with nothing_left(), pytest.raises(ZeroDivisionError):
        seen.extend(rd.xmap_readers(lambda x: x + 0 // (x - 37), itertools.count, 4, 2, order)())
    assert not order or seen == list(range(37))


def test_a_mappers_stop_iteration_is_not_the_end():
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(rd.xmap_readers(lambda x: next(iter(())), lambda: [1], 2, 2)())


def test_all_mappers_run_at_once():
    together = threading.Barrier(4, timeout=30)
    results = rd.xmap_readers(lambda x: together.wait(), lambda: range(8), 4, 1)()
    assert sorted(results) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_unordered_results_pass_a_slow_one():
    release = threading.Event()
    results = rd.xmap_readers(lambda x: x or release.wait(30) * 0, lambda: range(20), 2, 1)()
    assert list(itertools.islice(results, 19)) == list(range(1, 20))
    release.set()
    assert list(results) == [0]


def test_waiting_for_a_turn_blocks_instead_of_spinning():
    def thread_clock(position):
        time.sleep(0 if position else 0.4)
        return time.thread_time()

    assert max(rd.xmap_readers(thread_clock, lambda: range(40), 3, 2, order=True)()) < 0.05


@threaded
def test_the_first_sample_does_not_wait_for_the_second(decorate):
    received = threading.Event()

    def slow():
        yield "first"
        yield received.wait(30)

    samples = decorate(slow)()
    assert next(samples) == "first"
    received.set()
    assert list(samples) == [True]


@threaded
def test_a_reader_stays_on_one_thread(decorate):
    def rows():
        database = sqlite3.connect(":memory:")
        yield from database.execute("values (1), (2), (3)")
        database.close()

    assert list(decorate(rows)()) == [(1,), (2,), (3,)]


@threaded
def test_an_early_stop_ends_the_threads_and_the_reader(decorate):
    finished = []

    def endless():
        try:
            yield from itertools.count()
        finally:
            finished.append(True)

    with nothing_left():
        kept = rd.batch(rd.shuffle(decorate(decorate(endless)), 3), 2)()
        next(kept)
        kept.close()
        for _ in decorate(endless)():
            break
        assert list(rd.firstn(decorate(endless), 2)()) == [0, 1]
    assert len(finished) == 3


@threaded
def test_a_kept_error_keeps_no_thread(decorate):
    endless = decorate(itertools.count)
    with nothing_left():
        with pytest.raises(rd.ComposeNotAligned) as first:
            list(rd.compose(endless, lambda: [1])())
        with pytest.raises(ZeroDivisionError) as second:
            list(rd.map_readers(divmod, endless, endless)())
    assert first.tb and second.tb
