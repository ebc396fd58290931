"""Small tools for tests that watch real processes."""

import time

import psutil


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)


def is_gone(pid):
    """An orphan's exit status waits for process 1, which in a container may never collect it."""
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def first_time(marker):
    """True for one caller only, among all processes."""
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True
