import itertools
import random
import re
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.dataset import reader as rd

values = st.one_of(
    st.none(), st.integers(), st.just(""), st.lists(st.integers(), max_size=2), st.tuples(),
    st.tuples(st.integers(), st.tuples(st.none())),
)  # fmt: skip
passes = st.lists(values, max_size=12)
several = st.lists(passes, min_size=1, max_size=4)


def of(samples):
    return lambda: iter(samples)


def twice(reader):
    first = list(reader())
    assert list(reader()) == first
    return first


@given(passes)
def test_cache_reads_once_and_at_once(samples):
    source = iter(samples)
    cached = rd.cache(lambda: source)
    assert list(source) == []
    assert twice(cached) == samples


@given(several)
def test_map_readers_is_map(lists):
    mapped = rd.map_readers(lambda *row: row, *map(of, lists))
    assert twice(mapped) == list(zip(*lists, strict=False))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_stray_stop_iteration_is_not_the_end(count):
    mapped = rd.map_readers(lambda *row: next(iter(())), *[of([1])] * count)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(mapped())


@given(st.integers(0, 30), st.integers(-1, 12), st.integers(0, 9))
def test_shuffle_permutes_windows_with_the_global_random(length, size, seed):
    draws, step, expected = random.Random(seed), max(size, 1), []
    for start in range(0, length, step):
        window = list(range(start, min(start + step, length)))
        draws.shuffle(window)
        expected += window
    random.seed(seed)
    assert list(rd.shuffle(of(range(length)), size)()) == expected


def test_shuffle_holds_one_window_at_a_time():
    class Sample:
        pass

    alive = weakref.WeakSet()

    def samples():
        for _ in range(30):
            assert len(alive) <= 10
            alive.add(sample := Sample())
            yield sample

    assert sum(map(bool, rd.shuffle(samples, 10)())) == 30


@given(st.lists(passes, max_size=4))
def test_chain_concatenates(lists):
    assert twice(rd.chain(*map(of, lists))) == list(itertools.chain(*lists))


@given(several, st.booleans())
def test_compose_zips_and_splices_tuples(lists, checked):
    expected = [
        tuple(field for part in row for field in (part if type(part) is tuple else [part]))
        for row in zip(*lists, strict=False)
    ]
    rows = rd.compose(*map(of, lists), check_alignment=checked)()
    assert list(itertools.islice(rows, len(expected))) == expected
    if checked and len(set(map(len, lists))) > 1:
        with pytest.raises(rd.ComposeNotAligned, match=f"ended after {len(expected)} samples"):
            next(rows)
    assert list(rows) == []


def test_compose_takes_any_value_and_no_misspelt_keyword():
    assert twice(rd.compose(of([(1, 2)]), of([[3]]), of([None]))) == [(1, 2, [3], None)]
    assert issubclass(rd.ComposeNotAligned, ValueError)
    with pytest.raises(TypeError, match="check_aligment"):
        rd.compose(of([]), check_aligment=False)


@given(passes, st.integers(-2, 14))
def test_firstn_pulls_no_more_than_it_yields(samples, n):
    source = iter(samples)
    taken = list(rd.firstn(lambda: source, n)())
    assert taken == (samples if n < 0 else samples[:n])
    assert list(source) == samples[len(taken) :]


def test_a_generator_shared_between_passes_stays_open():
    shared = (number for number in range(9))
    three = rd.firstn(rd.chain(lambda: shared), 3)
    assert [list(three()), list(three())] == [[0, 1, 2], [3, 4, 5]]


@given(passes, st.integers(1, 6), st.booleans())
def test_batch_cuts_lists(samples, size, drop_last):
    groups = [samples[start : start + size] for start in range(0, len(samples), size)]
    expected = [group for group in groups if len(group) == size or not drop_last]
    assert twice(rd.batch(lambda: samples, size, drop_last)) == expected


def test_sizes_may_be_spelled_as_floats_or_numpy_integers():
    assert list(rd.batch(rd.firstn(of(range(9)), np.int8(3)), 2.0)()) == [[0, 1], [2]]
    assert sorted(rd.shuffle(of(range(5)), 1e30)()) == list(range(5))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: rd.batch(list, 0), ValueError, "batch_size"),
        (lambda: rd.batch(list, -1), ValueError, "batch_size"),
        (lambda: rd.batch(list, 2.5), TypeError, "batch_size"),
        (lambda: rd.shuffle(list, "8"), TypeError, "buf_size"),
        (lambda: rd.firstn(iter([]), 1), TypeError, "without calling it"),
        (lambda: rd.chain(list, [1]), TypeError, r"readers\[1\]"),
        (lambda: rd.map_readers(None, list), TypeError, "func"),
        (lambda: rd.map_readers(abs), ValueError, "readers"),
        (lambda: rd.xmap_readers(abs, list, 0, 1), ValueError, "process_num"),
        (lambda: rd.multiprocess_reader([]), ValueError, "readers"),
        (lambda: rd.multiprocess_reader(list), TypeError, "readers"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_paddles_own_test_passes_with_only_its_import_changed(tmp_path):
    original = Path(__file__).parents[4] / "shared" / "reference" / "paddle_decorator.py"
    if not original.exists():
        pytest.skip("Paddle's test is not beside this checkout")
    ours = "import feedline.dataset.reader; paddle = feedline.dataset"
    script, changes = re.subn(r"(?m)^import paddle\.reader$", ours, original.read_text())
    assert changes == 1
    (tmp_path / "decorator_test.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "decorator_test.py"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"Ran 10 tests" in done.stderr
