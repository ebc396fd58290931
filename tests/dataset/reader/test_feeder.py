import gc
import itertools
import time
import weakref
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.dataset import reader as rd
from feedline.schema import SchemaError
from tests.leaks import nothing_left
from tests.processes import eventually

IMAGE, LABEL = rd.data("image", [None, 2, 2]), rd.data("label", [-1, 1], "int16")
modes = pytest.mark.parametrize("mode", ["iterable", "started", "legacy"])


def feeder_of(mode, samples, width, batch_size):
    if mode == "legacy":
        feeder = rd.py_reader(capacity=2, shapes=[[-1, width]], dtypes=["float32"])
        feeder.decorate_paddle_reader(rd.batch(samples, batch_size))
    else:
        feeder = rd.PyReader([rd.data("x", [None, width])], 2, iterable=mode == "iterable")
        feeder.decorate_sample_generator(samples, batch_size=batch_size, places=rd.cpu_places())
    return feeder


def one_pass(feeder, mode):
    name = rd.read_file(feeder).name
    if mode == "iterable":
        yield from (batch[name] for (batch,) in feeder())
        return
    feeder.start()
    try:
        while True:
            yield feeder.read()[name]
    except rd.EOFException:
        feeder.reset()


def batches(method, source, *feeds, **options):
    feeder = rd.PyReader(feeds, 2, return_list=True)
    getattr(feeder, f"decorate_{method}")(lambda: source, **options)
    return [batch for (batch,) in feeder]


@modes
@pytest.mark.parametrize("use_pipe", [True, False])
def test_two_processes_feed_three_passes(mode, use_pipe):
    def samples():
        for _ in range(40):
            yield (list(np.random.uniform(-1, 1, 10)),)

    feeder = feeder_of(mode, rd.multiprocess_reader([samples] * 2, use_pipe=use_pipe), 10, 4)
    with nothing_left():
        for _ in range(3):
            found = [(batch.shape, batch.dtype) for batch in one_pass(feeder, mode)]
            assert found == [((4, 10), np.float32)] * 20


@modes
@pytest.mark.parametrize("use_pipe", [True, False])
def test_processes_that_raise_at_once_give_a_system_error(mode, use_pipe):
    def samples():
        raise ValueError
        yield

    feeder = feeder_of(mode, rd.multiprocess_reader([samples] * 2, use_pipe=use_pipe), 10, 4)
    with nothing_left(), pytest.raises(SystemError) as caught:
        next(one_pass(feeder, mode))
    assert type(caught.value.__cause__) is ValueError


@modes
@pytest.mark.parametrize("error", [OSError("disk"), rd.EOFException(), SystemExit()])
def test_a_failure_follows_earlier_batches_and_is_never_the_end(mode, error):
    def samples():
        yield from [([1.0],)] * 5
        raise error

    feeder, seen = feeder_of(mode, samples, 1, 2), []
    with nothing_left(), pytest.raises(rd.ReaderError, match="at batch 2") as caught:
        seen.extend(one_pass(feeder, mode))
    assert len(seen) == 2 and caught.value.__cause__ is error
    if mode != "iterable":
        with pytest.raises(rd.ReaderError):
            feeder.read()


@given(st.lists(st.integers(0, 99), max_size=12), st.integers(1, 5), st.booleans())
def test_samples_are_stacked_cast_and_reshaped(labels, size, drop_last):
    samples = [([label, 0.5, 0, 1], label) for label in labels]
    found = batches("sample_generator", samples, IMAGE, LABEL, batch_size=size, drop_last=drop_last)
    groups = list(rd.batch(lambda: labels, size, drop_last)())
    assert [label.tolist() for _, label in found] == [[[x] for x in group] for group in groups]
    for (image, label), group in zip(found, groups, strict=True):
        assert (image.dtype, label.dtype) == (np.float32, np.int16)
        assert image.tolist() == [[[x, 0.5], [0, 1]] for x in group]


def test_whole_batches_are_cast_and_copied():
    def reusing(labels):
        for labels[:] in range(5):
            yield [labels]

    for kind in (np.int16, np.float64):
        found = batches("tensor_provider", reusing(np.zeros(2, kind)), LABEL)
        assert [label.tolist() for (label,) in found] == [[[x], [x]] for x in range(5)]
        assert found[0][0].dtype == np.int16
    ((stacked,),) = batches("sample_generator", reusing(np.zeros(1)), LABEL, batch_size=5)
    assert stacked.tolist() == [[0], [1], [2], [3], [4]]


def test_samples_may_be_dicts_or_a_lone_bare_field():
    ((image, label),) = batches("paddle_reader", [[{"label": 7, "image": np.eye(2)}]], IMAGE, LABEL)
    assert (image.tolist(), label.tolist()) == ([[[1, 0], [0, 1]]], [[7]])
    ((label,),) = batches("paddle_reader", [[], [1, np.array([2]), (3.0,)]], LABEL)
    assert label.tolist() == [[1], [2], [3]]


def test_no_sample_is_rounded_to_share_a_type_with_another():
    ((ids,),) = batches("paddle_reader", [[2**60 + 1, 2.0]], rd.data("id", [None], "int64"))
    assert ids.tolist() == [2**60 + 1, 2]


def test_sequences_become_ragged():
    feeder = rd.py_reader(2, [[-1, 1], [-1, 2]], ["int64", "float32"], [1, 2], name="text")
    assert [feed.name for feed in rd.read_file(feeder)] == ["text_0", "text_1"]
    feeder.decorate_paddle_reader(lambda: [[([4, 5], [[[1, 2]], []]), ([], [])], [([], [])]])
    feeder.start()
    words, pairs = feeder.read().values()
    assert (words.tolist(), pairs.tolist()) == ([[[4], [5]], []], [[[[1, 2]], []], []])
    assert feeder.read()["text_0"].values.shape == (0, 1)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ([(np.eye(2), 1, 2)], "expected 2 fields.*found 3"),
        ([(np.eye(2),)], "expected 2 fields.*found 1"),
        ([(np.eye(3), 1)], r"'image'.*\[-1, 2, 2\], found.*\[1, 3, 3\]"),
        ([(np.zeros(8), 1)], r"'image'.*found.*\[1, 8\]"),
        ([(np.eye(2), 1), (np.eye(3), 1)], r"'image'.*\[2, 2\] and \[3, 3\]"),
        ([(np.eye(2), 70000)], "'label'.*int16, found 70000"),
        ([(np.eye(2), 1.5)], "'label'.*int16, found 1.5"),
        ([(np.eye(2), None)], "'label'.*NoneType"),
        ([{"image": np.eye(2)}], "expected the fields"),
    ],
)
def test_a_misfit_is_named(samples, words):
    with pytest.raises(SystemError, match=words) as caught:
        batches("sample_list_generator", [samples], IMAGE, LABEL)
    assert isinstance(caught.value.__cause__, SchemaError)


def test_a_step_has_one_batch_for_each_place():
    feeder = rd.PyReader([LABEL], 1)
    for places, expected in [("gpu", [[0], [1], [2]]), (rd.cpu_places(2), [[0, 1]])]:
        feeder.decorate_sample_generator(lambda: range(3), 1, places=places)
        assert [[batch["label"].item() for batch in step] for step in feeder] == expected


def test_the_end_lasts_until_reset_which_is_legal_at_any_time():
    feeder = rd.PyReader([LABEL], 1, iterable=False, return_list=True)
    feeder.decorate_sample_generator(lambda: range(2), 1, places=rd.cpu_places(2))
    feeder.reset()
    feeder.start()
    feeder.read()
    feeder.reset()
    feeder.start()
    assert [feeder.read()[0].item() for _ in range(2)] == [0, 1]
    for _ in range(2):
        with pytest.raises(rd.EOFException, match="There is no next data"):
            feeder.read()


def test_misuse_is_refused():
    iterable, started = feeder_of("iterable", list, 1, 1), feeder_of("started", list, 1, 1)
    for method in (iterable.start, iterable.reset, iterable.read):
        with pytest.raises(RuntimeError, match="iterable=False"):
            method()
    with pytest.raises(RuntimeError, match="not iterable"):
        started()
    with pytest.raises(RuntimeError, match="has not started"):
        started.read()
    started.start()
    with pytest.raises(RuntimeError, match="already started"):
        started.start()
    with pytest.raises(RuntimeError, match="no source"):
        iter(rd.PyReader([LABEL], 1))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: rd.PyReader([], 1), TypeError, "feed_list"),
        (lambda: rd.PyReader([LABEL, LABEL], 1), ValueError, "feed_list"),
        (lambda: rd.PyReader([LABEL], 0), ValueError, "capacity"),
        (lambda: rd.PyReader([LABEL], 1).decorate_paddle_reader(list, []), ValueError, "places"),
        (lambda: rd.py_reader(1, [[-1]], ["int64"] * 2), ValueError, "dtypes"),
        (lambda: rd.data("x", [-1], "real"), ValueError, "dtype"),
        (lambda: rd.data("x", 3), TypeError, "shape"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_thread_keeps_capacity_batches_ready():
    read = []
    feeder = feeder_of(
        "started", rd.map_readers(lambda x: read.append(x) or x, itertools.count), 1, 3
    )
    feeder.start()
    eventually(lambda: len(read) == 6)
    time.sleep(0.03)
    assert len(read) == 6


@modes
def test_a_dropped_feeder_stops_its_stuck_processes(mode):
    def stuck():
        yield (1.0,)
        time.sleep(600)

    with nothing_left():
        feeder = feeder_of(mode, rd.multiprocess_reader([stuck]), 1, 1)
        assert next(one_pass(feeder, mode)).tolist() == [[1.0]]
        del feeder


@pytest.mark.parametrize("last", [7, "no label"])
def test_a_feeder_is_freed_without_a_reset_after_its_source_has_ended_or_failed(last):
    def read_and_drop():
        feeder = rd.PyReader([LABEL], 2, iterable=False)
        feeder.decorate_sample_generator(lambda: [1, last], 1)
        feeder.start()
        with suppress(rd.EOFException, rd.ReaderError):
            while True:
                feeder.read()
        return weakref.ref(feeder)

    dropped = read_and_drop()
    gc.collect()
    assert dropped() is None


def test_legacy_shapes_must_be_a_list():
    with pytest.raises(TypeError, match="Argument shapes"):
        rd.py_reader(2, 5, ["float32"])
