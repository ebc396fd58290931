"""Small tools for tests that watch real processes."""

import multiprocessing
import os
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager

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


def succeeds_in_a_fork(condition):
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(not condition()))
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


def first_time(marker):
    """True for one caller only, among all processes."""
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@contextmanager
def running(folder, source, *arguments, launcher=()):
    """A script, started as a shell would start it: in a process group of its own."""
    (folder / "train.py").write_text(textwrap.dedent(source))
    command = [*launcher, sys.executable, "train.py", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(folder, source, *arguments, launcher=()):
    """What a script prints. It must succeed, and write nothing to stderr."""
    with running(folder, source, *arguments, launcher=launcher) as process:
        output, errors = process.communicate(timeout=200)
    assert (process.returncode, errors) == (0, "")
    return output.strip()
