import itertools
import sys
import threading
import time
from contextlib import closing

import pytest

from feedline.engine.runtime.workers.pump import Pump, wait_while_wanted
from tests.leaks import nothing_left
from tests.processes import eventually


def counting(read):
    return lambda: (read.append(number) or number for number in itertools.count())


def settles_at(read, count):
    eventually(lambda: len(read) >= count)
    time.sleep(0.02)
    return len(read) == count


@pytest.mark.parametrize("capacity", [1, 2, 50])
def test_no_item_or_wake_up_is_lost_when_threads_switch_often(capacity):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with closing(Pump(lambda: range(2000), capacity)) as pump:
            assert list(pump) == list(range(2000))
    finally:
        sys.setswitchinterval(interval)


def test_the_thread_pauses_by_weight():
    read = []
    with closing(Pump(counting(read), 10, lambda item: 4)) as pump:
        assert settles_at(read, 3)
        assert next(pump) == 0
        assert settles_at(read, 4)


def test_drained_items_keep_their_room_until_more_is_allowed():
    read = []
    with closing(Pump(counting(read), 3)) as pump:
        assert settles_at(read, 3)
        assert pump.drain() == [0, 1, 2]
        assert not pump.wait(0.02) and not pump.ready()
        pump.allow(5)
        assert settles_at(read, 5)
        assert pump.ready()


def test_an_error_follows_the_items_and_repeats():
    with closing(Pump(lambda: (1 // number for number in (1, 0)), 5)) as pump:
        assert next(pump) == 1
        for _ in range(2):
            with pytest.raises(ZeroDivisionError):
                next(pump)


def test_closing_unwinds_a_waiting_source():
    with nothing_left():
        pump = Pump(lambda: [wait_while_wanted(threading.Event().wait)], 1)
        pump.close()
    with pytest.raises(RuntimeError, match="released"):
        next(pump)
