import os
import signal
import time

import numpy as np
import psutil
import pytest

from feedline.engine.runtime.workers.processes.child import Child


def echo(channel):
    while True:
        channel.send(channel.receive())


@pytest.mark.parametrize("fork", [False, True])
def test_values_arrive_in_order_and_then_the_childs_fate(fork):
    def main(channel):
        for value in (None, "", b"\0" * 100_000):
            channel.send(value)
        os._exit(3)

    child = Child(main, fork=fork)
    assert [child.channel.receive() for _ in range(3)] == [None, "", b"\0" * 100_000]
    with pytest.raises(EOFError):
        child.channel.receive()
    assert child.fate() == "exited with status 3"


def test_a_sibling_does_not_hide_a_death():
    first, second = Child(echo, fork=True), Child(echo, fork=True)
    os.kill(first.pid, signal.SIGKILL)
    with pytest.raises(EOFError):
        first.channel.receive()
    assert first.fate() == "was killed by SIGKILL (signal 9)"
    second.channel.send(1)
    assert second.channel.receive() == 1


def test_a_child_goes_with_its_handle():
    pid = Child(lambda channel: time.sleep(600), fork=True).pid
    assert not psutil.pid_exists(pid)


def test_a_forked_child_drops_the_parents_signal_handlers():
    previous = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        child = Child(echo, fork=True)
    finally:
        signal.signal(signal.SIGTERM, previous)
    for number in (signal.SIGINT, signal.SIGTERM):
        child.channel.send(1)
        assert child.channel.receive() == 1
        os.kill(child.pid, number)
    with pytest.raises(EOFError):
        child.channel.receive()
    assert "SIGTERM" in child.fate()


def test_large_arrays_travel_on_a_system_without_memfd(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    child = Child(echo, fork=True)
    child.channel.send(np.arange(500_000))
    assert np.array_equal(child.channel.receive(), np.arange(500_000))
