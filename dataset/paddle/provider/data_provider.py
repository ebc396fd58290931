"""What Paddle's trainer did with a provider: set it up, and draw its batches."""

from __future__ import annotations

import importlib
import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....engine.runtime.workers.future import Future
from ....engine.runtime.workers.threads import ThreadExecutor
from ....schema.schema import schema_of
from ..arguments import as_count
from .batches import DataBatch, assemble
from .declaration import Provider
from .pool import Pool
from .samples import Sample
from .source import Source

if TYPE_CHECKING:
    from ...tree.dataset import Dataset

_Hook = Callable[[int], object] | None


@dataclass
class DataConfig:
    """Which provider to run, and on what.

    `files` is a list of names, or a UTF-8 text file with one name a line; only the generator opens
    them. `load_data_object` is the provider, or its name in the module `load_data_module`.
    `load_data_args` are keyword arguments for its `init_hook`.
    """

    files: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    load_data_object: Provider | str
    load_data_module: str | None = None
    load_data_args: Mapping[str, Any] | None = None
    for_test: bool = False
    async_load_data: bool = False
    type: str = "py2"


class DataProvider:
    """Draws batches from a provider: call `reset`, then `get_next_batch` until a batch is false.

    `on_pool_filled` may be set to a function, which gets the pool's weight before each draw. The
    threads of a pass end on `reset`, on `close`, at the end of a `with`, and with this object. An
    error ends them too, and is raised again until `reset`.
    """

    def __init__(self, config: DataConfig, input_order: Sequence[str] | None = None) -> None:
        if not isinstance(config, DataConfig):
            raise TypeError(f"Argument config with value {config!r} is not a DataConfig.")
        if config.type != "py2":
            raise ValueError(f"Argument type with value {config.type!r} is not 'py2'.")
        if not isinstance(input_order, list | tuple | None):
            raise TypeError(f"Argument input_order with value {input_order!r} is not a list.")
        if not isinstance(args := config.load_data_args or {}, Mapping):
            raise TypeError(f"Argument load_data_args with value {args!r} is not a dict.")
        is_train = not config.for_test
        self._source = Source(_provider(config), _names(config.files), is_train, input_order, args)
        should_shuffle = self._source.options.should_shuffle
        self._shuffle = is_train if should_shuffle is None else should_shuffle
        self._async = bool(config.async_load_data)
        self._running: tuple[_Pass, Callable[[], object]] | None = None
        self._failure: Exception | None = None
        self.on_pool_filled: _Hook = None

    @classmethod
    def create(cls, config: DataConfig, input_order: Sequence[str] | None = None) -> DataProvider:
        """Run the provider's `init_hook`. `input_order` names the slots, in the streams' order."""
        return cls(config, input_order)

    def set_skip_shuffle(self) -> None:
        """Keep files and samples in order, from the next `reset` on."""
        self._shuffle = False

    def reset(self) -> None:
        """Begin a pass, dropping the current one."""
        self.close()
        current = _Pass(self._source, self._shuffle)
        self._running = current, weakref.finalize(self, current.close)

    def get_next_batch_internal(self, size: int) -> DataBatch:
        """Draw samples that weigh about `size` together. The batch is false at the end."""
        return self._next_batch(size, prepare_next=False)

    def get_next_batch(self, size: int) -> DataBatch:
        """As `get_next_batch_internal`; with `async_load_data`, a thread then prepares the next."""
        return self._next_batch(size, prepare_next=self._async)

    def to_dataset(self) -> Dataset:
        """The samples as a `Dataset`, with a column and a schema entry for each slot.

        Rows are checked as the provider asks, and come in file order. Shuffling, caching and
        batching are left to the `Dataset`'s own methods, whose results repeat and resume.
        """
        from ...sources.generator import GeneratorDataset

        schema = schema_of(self._source.layout.specs)
        # A generator's own `schema=` ignores shapes.
        return GeneratorDataset(partial(_rows, self._source), schema=schema).validate(schema)

    def close(self) -> None:
        """End the current pass, if there is one."""
        self._failure = None
        if self._running:
            (_, stop), self._running = self._running, None
            stop()

    def __enter__(self) -> DataProvider:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _next_batch(self, size: int, prepare_next: bool) -> DataBatch:
        size = as_count(size, "size", least=1)
        if self._failure is not None:
            raise self._failure
        if not self._running:
            raise RuntimeError("This DataProvider is not in a pass: call reset() first.")
        current = self._running[0]
        try:
            batch = current.take(size, self.on_pool_filled)
        except Exception as error:
            # The pass keeps an error whose traceback refers to this object, so no finalizer runs.
            self.close()
            self._failure = error
            raise
        if batch and prepare_next:
            current.prepare(size, self.on_pool_filled)
        return batch


class _Pass:
    """A pool, and the batch that a thread has drawn from it ahead of time, if any."""

    def __init__(self, source: Source, shuffle: bool) -> None:
        self._pool = Pool(source, shuffle)
        self._types = source.layout.types
        self._thread = ThreadExecutor(1)
        self._ahead: tuple[int, Future[tuple[list[Sample], DataBatch]]] | None = None

    def take(self, size: int, on_filled: _Hook) -> DataBatch:
        if self._ahead:
            ahead_size, future = self._ahead
            failure = future.exception()
            self._ahead = None
            if ahead_size == size:
                return future.result()[1]
            if failure is None:
                self._pool.put_back(future.result()[0])
        return self._draw(size, on_filled)[1]

    def prepare(self, size: int, on_filled: _Hook) -> None:
        self._ahead = size, self._thread.submit(partial(self._draw, size, on_filled))

    def close(self) -> None:
        self._pool.close()
        self._thread.close()

    def _draw(self, size: int, on_filled: _Hook) -> tuple[list[Sample], DataBatch]:
        samples = self._pool.draw(size, on_filled)
        return samples, assemble(samples, self._types)


def _rows(source: Source) -> Iterator[tuple[Any, ...]]:
    return (sample.cells for sample in source.fresh_samples(None))


def _provider(config: DataConfig) -> Provider:
    found: object = config.load_data_object
    if isinstance(found, str):
        if not config.load_data_module:
            raise ValueError(f"Argument load_data_module must name the module that has {found!r}.")
        found = getattr(importlib.import_module(config.load_data_module), found, None)
    if not isinstance(found, Provider):
        raise TypeError(
            f"Argument load_data_object with value {config.load_data_object!r} is not a generator "
            "function decorated with @provider(...), or the name of one."
        )
    return found


def _names(files: Any) -> list[str]:
    if isinstance(files, list | tuple) and all(isinstance(f, str | os.PathLike) for f in files):
        return [os.fspath(name) for name in files]
    if not isinstance(files, str | os.PathLike):
        raise TypeError(f"Argument files with value {files!r} is not a list of names, or a path.")
    try:
        lines = Path(files).read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        problem = f"Argument files, {os.fspath(files)!r}, is not a UTF-8 file of names: {error}"
        raise ValueError(problem) from error
    return [name for line in lines if (name := line.strip())]
