"""A check that a piece of code leaves no thread, process or descriptor behind."""

import threading
from contextlib import contextmanager

import psutil

from tests.processes import eventually


@contextmanager
def nothing_left():
    me = psutil.Process()
    threads, children, descriptors = set(threading.enumerate()), set(me.children()), me.num_fds()
    yield
    eventually(lambda: set(threading.enumerate()) <= threads and set(me.children()) <= children, 10)
    eventually(lambda: me.num_fds() <= descriptors, 10)
