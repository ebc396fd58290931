import itertools
import os
import random
import signal
import subprocess
import sys
import threading
import time
import traceback
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline.dataset import reader as rd
from feedline.schema import PipelineError
from tests.leaks import nothing_left
from tests.processes import eventually, is_gone


@pytest.fixture(params=[True, False], ids=["pipe", "queue"])
def merge(request):
    with nothing_left():
        yield lambda *readers: rd.multiprocess_reader(readers, use_pipe=request.param)


def stuck():
    yield os.getpid()
    time.sleep(600)


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(0, 300), min_size=1, max_size=3), st.booleans(), st.integers(-1, 9))
def test_every_sample_comes_once_in_its_readers_order(lengths, use_pipe, queue_size):
    lists = [[(number, i) for i in range(length)] for number, length in enumerate(lengths)]
    merged = rd.multiprocess_reader([partial(iter, rows) for rows in lists], use_pipe, queue_size)
    assert sorted(merged(), key=lambda sample: sample[0]) == list(itertools.chain(*lists))


@pytest.mark.parametrize("flag", [True, False])
def test_the_last_two_arguments_may_be_swapped(flag):
    merged = rd.multiprocess_reader([lambda: range(50)] * 2, 100, flag)
    assert sorted(merged()) == sorted(merged()) == sorted([*range(50)] * 2)


def test_any_value_arrives_as_it_was(merge):
    plain = [None, "", (1, [2]), {3: b"\0"}, [], ValueError]
    *received, small, large = merge(lambda: [*plain, np.eye(2, dtype="i2"), np.arange(2**20)])()
    assert received == plain
    np.testing.assert_array_equal(small, np.eye(2, dtype="i2"), strict=True)
    np.testing.assert_array_equal(large, np.arange(2**20))
    assert small.flags.writeable and large.flags.writeable


def test_a_reader_may_be_unpicklable_and_reuse_its_buffer(merge):
    lock, buffer = threading.Lock(), np.zeros(1)

    def reusing():
        with lock:
            for buffer[0] in range(200):
                yield buffer

    assert [sample[0] for sample in merge(reusing)()] == list(range(200))


def test_an_unpicklable_sample_raises_after_those_before_it(merge):
    seen = []
    with pytest.raises(TypeError, match="lock") as caught:
        seen.extend(merge(lambda: [1, 2, threading.Lock(), 4])())
    assert seen == [1, 2]
    assert "must be picklable" in caught.value.__notes__[0]


@pytest.mark.parametrize("kind", [KeyError, EOFError])
def test_a_childs_error_keeps_its_type_cause_and_traceback(merge, kind):
    def parse_labels():
        yield from range(3)
        raise kind("label") from OSError("disk")

    seen = []
    with pytest.raises(kind, match="label") as caught:
        seen.extend(merge(lambda: time.sleep(600), parse_labels)())
    assert seen == [0, 1, 2]
    assert repr(caught.value.__cause__) == "OSError('disk')"
    text = "".join(traceback.format_exception(caught.value))
    assert "in parse_labels" in text and "readers[1]" in text


@pytest.mark.parametrize(
    ("die", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), r"killed by SIGKILL \(signal 9\)"),
        (lambda: os._exit(3), "exited with status 3"),
        (lambda: os._exit(0), "exited with status 0"),
        (lambda: sys.exit(4), r"called exit\(4\)"),
    ],
)
def test_a_childs_death_is_an_error_with_its_exit_code(merge, die, words):
    with pytest.raises(PipelineError, match=rf"readers\[1\] .*{words}"):
        list(merge(stuck, die)())


def test_a_slow_child_stalls_no_other_and_holds_nothing_back(merge):
    def burst():
        yield from range(3000)
        time.sleep(600)

    samples = merge(lambda: time.sleep(600), burst)()
    assert list(itertools.islice(samples, 3000)) == list(range(3000))
    samples.close()


def test_the_first_sample_is_sent_even_if_the_reader_then_keeps_the_gil(merge):
    def busy():
        yield "first"
        sum(itertools.repeat(0))

    assert next(merge(busy)()) == "first"


def test_children_draw_distinct_streams_in_every_pass(merge):
    np.random.seed(0)
    random.seed(0)
    merged = merge(*[lambda: [np.random.random(), random.random()]] * 2)
    assert len({*merged(), *merged()}) == 8


@pytest.mark.parametrize(
    ("options", "size", "ahead"),
    [
        ({"use_pipe": False, "queue_size": 10}, 1, 10),
        ({"use_pipe": False, "queue_size": 0}, 30_000, 200),
        ({"use_pipe": True}, 2**20, 4),
    ],
)
def test_a_child_runs_ahead_as_far_as_it_may(tmp_path, options, size, ahead):
    tally = tmp_path / "tally"

    def counted():
        with tally.open("wb", buffering=0) as file:
            for _ in range(200):
                file.write(b".")
                yield bytes(size)

    samples = rd.multiprocess_reader([counted], **options)()
    next(samples)
    eventually(lambda: tally.stat().st_size == ahead)
    time.sleep(0.05)
    assert tally.stat().st_size == ahead
    assert sum(1 for _ in samples) == 199


@pytest.mark.parametrize(
    "decorate",
    [
        lambda reader: reader,
        lambda reader: rd.buffered(rd.buffered(reader, 4), 4),
        lambda reader: rd.xmap_readers(abs, reader, 2, 4),
    ],
    ids=["bare", "buffered", "xmap"],
)
def test_an_early_stop_reaps_even_stuck_children(merge, decorate):
    samples = decorate(merge(stuck, stuck))()
    pids = [next(samples), next(samples)]
    samples.close()
    eventually(lambda: all(map(is_gone, pids)))


@pytest.mark.parametrize("ending", ["exit", "SIGKILL", "SIGINT"])
def test_children_end_with_their_parent(ending):
    script = """if True:
        import os, sys, time
        from feedline.dataset import reader as rd

        def stuck():
            yield os.getpid()
            time.sleep(600)

        samples = rd.buffered(rd.multiprocess_reader([stuck, stuck]), 4)()
        print(next(samples), next(samples), flush=True)
        if sys.argv[1] != "exit":
            next(samples)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [sys.executable, "-c", script, ending]
    with subprocess.Popen(command, preexec_fn=interruptible, **pipes) as parent:
        first, second = map(int, parent.stdout.readline().split())
        if ending != "exit":
            parent.send_signal(getattr(signal, ending))
        errors = parent.communicate(timeout=30)[1]
    eventually(lambda: is_gone(first) and is_gone(second))
    assert errors.count("Traceback") == (ending == "SIGINT")
