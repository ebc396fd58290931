"""Short bursts of waiting or scanning, for which there is no iterator whose workers could help."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from ..runtime.workers.future import Future
from ..runtime.workers.threads import ThreadExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 16


def for_each(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """`map` on threads that end with the call. The first failure, in order, is raised."""
    items = list(items)
    if threads < 2 or len(items) < 2:
        return list(map(function, items))
    executor = ThreadExecutor(threads)
    running: deque[Future[Result]] = deque()
    results = []
    try:
        for item in items:
            running.append(executor.submit(partial(function, item)))
            if len(running) > 4 * threads:
                results.append(running.popleft().result())
        return results + [future.result() for future in running]
    finally:
        executor.close()
