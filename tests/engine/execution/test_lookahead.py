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
