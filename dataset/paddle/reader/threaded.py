"""The decorators that read and map on threads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from ....engine.runtime.workers.pump import Pump, wait_while_wanted
from ....engine.runtime.workers.threads import ThreadExecutor
from ... import arguments
from ..arguments import Decorated, Reader, as_bound, as_count, check_reader

# A sample's position, then its result or its error.
_Outcome = tuple[int, Any, BaseException | None]


def buffered(reader: Reader, size: int) -> Decorated:
    """Read up to `size` samples ahead on a thread, in order. 0 or less sets no bound.

    What the reader raises comes after the samples before it. The thread ends with the pass.
    """
    check_reader(reader)
    capacity = as_bound(size, "size")

    def read_ahead() -> Iterator[Any]:
        with closing(Pump(reader, capacity)) as samples:
            yield from samples

    return read_ahead


def xmap_readers(
    mapper: Callable[[Any], Any],
    reader: Reader,
    process_num: int,
    buffer_size: int,
    order: bool = False,
) -> Decorated:
    """Apply `mapper` on `process_num` threads. Results come as they finish, or in `order`.

    The reader runs on one more thread, at most `2 * buffer_size + process_num` samples ahead of the
    consumer; a `buffer_size` of 0 sets no bound. Errors reach the consumer as they were raised.
    """
    arguments.function("mapper", mapper)
    check_reader(reader)
    workers = as_count(process_num, "process_num", least=1)
    window = 2 * as_bound(buffer_size, "buffer_size") + workers

    def mapped() -> Iterator[Any]:
        mappers = _Mappers(mapper, workers)
        early: dict[int, _Outcome] = {}
        with closing(Pump(partial(mappers.feed, reader), window)) as fed, closing(mappers):
            for due in fed:
                if order:
                    while due not in early:
                        outcome = mappers.take()
                        early[outcome[0]] = outcome
                _, result, error = early.pop(due) if order else mappers.take()
                if error is not None:
                    raise error
                yield result

    return mapped


class _Mappers:
    """One lasting job for each thread, since a future for each sample costs more than most maps."""

    def __init__(self, mapper: Callable[[Any], Any], workers: int) -> None:
        self._mapper = mapper
        self._threads = ThreadExecutor(workers)
        self._samples: SimpleQueue[tuple[int, Any] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[_Outcome] = SimpleQueue()
        self._closed = False

    def feed(self, reader: Reader) -> Iterator[int]:
        """Hand each sample to the threads, and yield its position."""
        for position, sample in enumerate(reader()):
            self._samples.put((position, sample))
            if position < self._threads.workers:
                self._threads.submit(self._serve)
            yield position

    def take(self) -> _Outcome:
        """The next outcome to finish."""
        if self._outcomes.empty():
            outcome = wait_while_wanted(self._poll)
            assert outcome is not None
            return outcome
        return self._outcomes.get()

    def close(self) -> None:
        self._closed = True
        self._samples.put(None)
        self._threads.close()

    def _poll(self, timeout: float) -> _Outcome | None:
        try:
            return self._outcomes.get(timeout=timeout)
        except Empty:
            return None

    def _serve(self) -> None:
        while (job := self._samples.get()) and not self._closed:
            try:
                self._outcomes.put((job[0], self._mapper(job[1]), None))
            except BaseException as error:
                self._outcomes.put((job[0], None, error))
        # Pass the stop on to the next thread.
        self._samples.put(None)
