"""Each stage gets its blocks in order, even when the stage before it finishes them out of order."""

import itertools
import threading
import time

import numpy as np
import pytest

import feedline.dataset as ds


def uneven(count):
    """Numbers from four threads, of which every eighth is ready after those that follow it."""

    def lag(x):
        time.sleep(0.05 if x % 8 == 0 else 0)
        return x

    numbers = ds.NumpySlicesDataset(np.arange(count), ["x"], shuffle=False)
    return numbers.map(lag, num_parallel_workers=4, python_multiprocessing=False)


@pytest.mark.parametrize("background", [False, True])
def test_a_function_without_workers_sees_rows_in_order_between_stages_that_have_them(background):
    counter = itertools.count()
    data = uneven(24).map(lambda x: np.array([x, next(counter)]))
    data = data.map(abs, num_parallel_workers=2, python_multiprocessing=False)
    data = data.prefetch() if background else data
    with data.create_tuple_iterator(num_epochs=1, output_numpy=True) as rows:
        assert [x.tolist() for (x,) in rows] == [[n, n] for n in range(24)]


def test_workers_stuck_on_later_rows_do_not_hold_up_an_earlier_one():
    freed = threading.Event()

    def stick(x):
        if x > 0:
            freed.wait()
        return x

    ds.config.set_worker_timeout(10)
    data = uneven(24).map(stick, num_parallel_workers=2, python_multiprocessing=False)
    with data.create_tuple_iterator(num_epochs=1, output_numpy=True) as rows:
        try:
            assert next(rows)[0] == 0
        finally:
            freed.set()


@pytest.mark.parametrize(
    "combine",
    [
        lambda plain, heavy: plain.zip(heavy.rename("x", "y")),
        lambda plain, heavy: heavy.zip(plain.rename("x", "y")),
        lambda plain, heavy: (plain + heavy).shuffle().batch(2),
    ],
    ids=["zip", "zip the other way", "concat"],
)
def test_a_dataset_that_is_used_twice_keeps_all_workers_of_one_branch_busy(combine):
    lock, calls, together = threading.Lock(), itertools.count(1), threading.Event()
    running = 0

    def heavy(x):
        nonlocal running
        with lock:
            running += 1
            if running == 8:
                together.set()
        # Read-ahead is at its full width only once a block has been measured.
        together.wait(0.05 if next(calls) < 9 else 0.5)
        with lock:
            running -= 1
        return x

    ds.config.set_seed(1)
    plain = ds.NumpySlicesDataset(np.arange(32), ["x"], shuffle=False).map(lambda x: x + 1)
    data = combine(plain, plain.map(heavy, num_parallel_workers=8, python_multiprocessing=False))
    assert len(list(data)) == len(data)
    assert together.is_set()
