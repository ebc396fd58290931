"""Paddle's feeder: a thread turns a reader's output into typed batches, ahead of the consumer."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from ....engine.runtime.workers.pump import Pump
from ....schema.enforce import EOFException, throw_eof
from ... import arguments
from ..arguments import Reader, as_count, check_reader
from .decorators import batch, map_readers
from .feeds import Feed, adopt_batch, copy_sample, data, stack_rows

_Batches = Callable[[], Iterator[list[Any]]]
_legacy_numbers = itertools.count()


class ReaderError(SystemError):
    """A feeder's source raised, or gave data that does not fit the feeds. See `__cause__`."""


class PyReader:
    """Feeds batches from a reader, of which a thread keeps up to `capacity` ready.

    If `iterable`, each `for step in feeder()` is a new pass, and a step is a list with one batch
    for each place. Otherwise call `start`, then `read` until `EOFException`, then `reset`. A batch
    is `{name: array}`, or a list of arrays with `return_list`. `use_double_buffer` has no effect.

    A failure of the source raises `ReaderError`, a `SystemError`, after the batches before it.
    """

    def __init__(
        self,
        feed_list: Sequence[Feed],
        capacity: int,
        use_double_buffer: bool = True,
        iterable: bool = True,
        return_list: bool = False,
    ) -> None:
        if not isinstance(feed_list, list | tuple) or {type(f) for f in feed_list} != {Feed}:
            raise TypeError("Argument feed_list must be a non-empty list of feeds made by data().")
        self._feeds = tuple(feed_list)
        self._names = [feed.name for feed in feed_list]
        if len(set(self._names)) < len(self._names):
            raise ValueError(f"Argument feed_list repeats a name: {self._names}.")
        self._capacity = as_count(capacity, "capacity", least=1)
        self._iterable = bool(iterable)
        self._return_list = bool(return_list)
        self._source: _Batches | None = None
        self._places = 1
        self._started: tuple[Pump[list[Any]], weakref.finalize[[], PyReader]] | None = None

    def decorate_sample_generator(
        self, sample_generator: Reader, batch_size: int, drop_last: bool = True, places: Any = None
    ) -> None:
        """Set a source that yields samples, each with one field for each feed."""
        check_reader(sample_generator, "sample_generator")
        feeds = self._feeds
        rows = map_readers(partial(copy_sample, feeds), sample_generator)
        groups = batch(rows, batch_size, drop_last)
        self._set_source(map_readers(partial(stack_rows, feeds), groups), places)

    def decorate_sample_list_generator(self, reader: Reader, places: Any = None) -> None:
        """Set a source that yields lists of samples, as `batch` does. Empty lists are skipped."""
        check_reader(reader)
        feeds = self._feeds

        def batches() -> Iterator[list[Any]]:
            for samples in reader():
                if rows := [copy_sample(feeds, sample) for sample in samples]:
                    yield stack_rows(feeds, rows)

        self._set_source(batches, places)

    def decorate_batch_generator(self, reader: Reader, places: Any = None) -> None:
        """Set a source that yields batches, each with one array for each feed."""
        check_reader(reader)
        self._set_source(map_readers(partial(adopt_batch, self._feeds), reader), places)

    decorate_paddle_reader = decorate_sample_list_generator
    decorate_tensor_provider = decorate_batch_generator

    def __iter__(self) -> Iterator[list[Any]]:
        if not self._iterable:
            raise RuntimeError("This PyReader is not iterable: use start(), read() and reset().")
        return self._steps(self._checked_source(), self._places)

    def __call__(self) -> Iterator[list[Any]]:
        return iter(self)

    def start(self) -> None:
        """Begin a pass. The one before it must have been `reset`."""
        self._refuse_if_iterable("start")
        if self._started:
            raise RuntimeError("This PyReader has already started: call reset() first.")
        pump = Pump(self._checked_source(), self._capacity)
        self._started = pump, weakref.finalize(self, pump.close)

    def read(self) -> Any:
        """The next batch. At the end of the pass, raises `EOFException` until `reset`."""
        self._refuse_if_iterable("read")
        if not self._started:
            raise RuntimeError("This PyReader has not started: call start() first.")
        pump, stop = self._started
        try:
            return self._next_batch(pump) or throw_eof()
        except (ReaderError, EOFException):
            # The thread has ended. The pump keeps its last exception, whose traceback refers to
            # this object, so a finalizer would keep both for ever.
            stop.detach()
            raise

    def reset(self) -> None:
        """End the pass, if there is one, at any point of it."""
        self._refuse_if_iterable("reset")
        if self._started:
            (_, stop), self._started = self._started, None
            stop()

    def _set_source(self, source: _Batches, places: Any) -> None:
        count = len(places) if self._iterable and isinstance(places, list | tuple) else 1
        if not count:
            raise ValueError("Argument places must name at least one place.")
        self._source, self._places = source, count

    def _checked_source(self) -> _Batches:
        if self._source is None:
            raise RuntimeError("This PyReader has no source: call one of its decorate_ methods.")
        return partial(_reported, self._source)

    def _refuse_if_iterable(self, method: str) -> None:
        if self._iterable:
            raise RuntimeError(f"{method}() needs iterable=False; loop over this PyReader instead.")

    def _steps(self, source: _Batches, places: int) -> Iterator[list[Any]]:
        with closing(Pump(source, self._capacity)) as pump:
            while all(step := [self._next_batch(pump) for _ in range(places)]):
                yield step

    def _next_batch(self, pump: Pump[list[Any]]) -> Any:
        arrays = next(pump, None)
        if arrays is None or self._return_list:
            return arrays
        return dict(zip(self._names, arrays, strict=True))


def _reported(source: _Batches) -> Iterator[list[Any]]:
    delivered = 0
    try:
        for arrays in source():
            yield arrays
            delivered += 1
    except (Exception, SystemExit) as error:
        problem = f"The reader failed at batch {delivered}: {type(error).__name__}: {error}"
        raise ReaderError(problem) from error


def py_reader(
    capacity: int,
    shapes: Sequence[Sequence[int | None]],
    dtypes: Sequence[object],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> PyReader:
    """A non-iterable `PyReader` whose feeds have generated names; `read_file` gives them."""
    shapes = arguments.sequence("shapes", shapes)
    levels = [0] * len(shapes) if lod_levels is None else lod_levels
    for argument, values in {"dtypes": dtypes, "lod_levels": levels}.items():
        if not isinstance(values, list | tuple) or len(values) != len(shapes):
            raise ValueError(f"Argument {argument} must be a list with one entry for each feed.")
    prefix = name or f"py_reader_{next(_legacy_numbers)}"
    feeds = [data(f"{prefix}_{i}", shapes[i], dtypes[i], levels[i]) for i in range(len(shapes))]
    return PyReader(feeds, capacity, use_double_buffer, iterable=False)


def read_file(reader: PyReader) -> Feed | list[Feed]:
    """A feeder's feed, or a list if it has several. Their names are the keys of its batches."""
    if not isinstance(reader, PyReader):
        raise TypeError(f"Argument reader with value {reader!r} is not a PyReader.")
    return reader._feeds[0] if len(reader._feeds) == 1 else list(reader._feeds)


def cpu_places(device_count: int | None = None) -> list[str]:
    """Labels for `places`: one, unless `device_count` asks for more."""
    count = 1 if device_count is None else as_count(device_count, "device_count", least=1)
    return [f"cpu:{number}" for number in range(count)]
