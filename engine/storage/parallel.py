"""The threads on which files are listed, scanned and fetched."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar
from weakref import WeakSet

from ..runtime.runtime import Runtime, current_runtime
from ..runtime.workers.future import Future
from ..runtime.workers.threads import ThreadExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 16
_THREADS = 64
# More than the files that one source reads in turn.
_KEPT_DOWNLOADS = 32


class Fetcher:
    """One for each running iterator, which ends its threads and counts what it reads ahead.

    A job that no thread has started is done by whoever needs it, so jobs may start other jobs.
    """

    def __init__(self, runtime: Runtime | None = None) -> None:
        self.runtime = runtime
        self.streams: WeakSet[object] = WeakSet()
        self.closed = threading.Event()
        self._threads = ThreadExecutor(_THREADS)
        self._downloads: dict[Hashable, Any] = {}

    def start(self, job: Callable[[], Result]) -> Future[Result]:
        return self._threads.submit(job)

    def map(
        self, function: Callable[[Item], Result], items: list[Item], threads: int
    ) -> list[Result]:
        results: list[Any] = [None] * len(items)
        failures: dict[int, BaseException] = {}
        waiting = enumerate(items)

        def serve() -> None:
            for number, item in waiting:
                try:
                    results[number] = function(item)
                except BaseException as error:
                    failures[number] = error
                    if not isinstance(error, Exception):
                        raise
                if failures:
                    return
                self.ensure_open()

        helpers = [self.start(serve) for _ in range(min(threads, len(items)) - 1)]
        serve()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if failures:
            raise failures[min(failures)]
        return results

    def download(self, key: Hashable, create: Callable[[], Result]) -> Result:
        """The holder of a file that can only be fetched whole. The latest few are kept."""
        found: Result = self._downloads.setdefault(key, self._downloads.pop(key, None) or create())
        for old in list(self._downloads)[:-_KEPT_DOWNLOADS]:
            self._downloads.pop(old, None)
        return found

    def ensure_open(self) -> None:
        if self.closed.is_set():
            raise RuntimeError("the iterator was released")

    def close(self) -> None:
        self.closed.set()
        self._threads.close()
        self._downloads.clear()


def running_fetcher() -> Fetcher | None:
    """That of the iterator for which this thread is working, if there is one."""
    runtime = current_runtime()
    return None if runtime is None else runtime.own(Fetcher, lambda: Fetcher(runtime))


@contextmanager
def fetching() -> Iterator[Fetcher]:
    """The running iterator's fetcher, or else one that ends with the block."""
    if fetcher := running_fetcher():
        yield fetcher
    else:
        with closing(Fetcher()) as fetcher:
            yield fetcher


def for_each(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """`map` on so many threads, this one among them. The first failure, in order, is raised."""
    items = list(items)
    if threads < 2 or len(items) < 2:
        return list(map(function, items))
    with fetching() as fetcher:
        return fetcher.map(function, items, threads)
