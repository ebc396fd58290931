"""The check that a loop leaves nothing behind, however it ends."""

from __future__ import annotations

import gc
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...engine.runtime.workers.processes.idle import close_idle_pools
from ...schema.errors import import_extra
from .runs import Pipeline, check_extent, start, steps

_PATIENCE_SECONDS = 2.0


def check_no_leaks(data: Pipeline, *, max_steps: int | None = None) -> None:
    """Check that no thread, child process or open file outlasts a loop over the dataset.

    The loop is run to its end, left and dropped, and left and released. A first run is not
    judged, so that what a library sets up once does not count. An endless dataset needs
    `max_steps`.
    """
    __tracebackhide__ = True
    check_extent(1, max_steps)

    def finish() -> None:
        deque(steps(start(data, 1, max_steps), 1, max_steps), maxlen=0)

    def abandon() -> None:
        next(start(data, 1, max_steps), None)

    def release() -> object:
        with start(data, 1, max_steps) as rows:
            next(rows, None)
        return rows

    endings: dict[str, Callable[[], object]] = {
        "ran to its end": finish,
        "was left after one step": abandon,
        "was left after one step and released": release,
    }
    finish()
    for ending, loop in endings.items():
        before = _resources()
        # A released iterator must hold nothing even while it is still referred to.
        _kept = loop()
        if left := _outlasting(before):
            raise AssertionError(f"A loop that {ending} left behind: {', '.join(sorted(left))}")


def _outlasting(before: set[str]) -> set[str]:
    # The pipeline's own functions may loop over other datasets, whose workers may wait.
    close_idle_pools()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (left := _resources() - before) and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.05)
    return left


def _resources() -> set[str]:
    children = import_extra("psutil", "testing").Process().children(recursive=True)
    found = {f"thread {thread.name!r} ({thread.ident})" for thread in threading.enumerate()}
    found |= {f"process {child.pid}" for child in children}
    for link in list(Path("/dev/fd").iterdir()):
        # The descriptor that listed the folder has been closed by now.
        with suppress(OSError):
            link.stat()
            found.add(f"descriptor {link.name} ({str(link.resolve())!r})")
    return found
