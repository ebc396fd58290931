"""A provider bound to its files: the checked samples of one pass."""

from __future__ import annotations

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from ....schema import SchemaError
from ..arguments import as_count
from .declaration import CacheType, Options, Provider
from .samples import Sample, SampleLayout

# A generator usually holds its file open, so a shuffled pass mixes only this many at a time.
_OPEN_FILES = 16
_log = logging.getLogger("feedline.dataset.provider")


class Source:
    """Runs the `init_hook` when it is made."""

    def __init__(
        self,
        provider: Provider,
        files: Sequence[str],
        is_train: bool,
        input_order: Sequence[str] | None,
        args: Mapping[str, Any],
    ) -> None:
        declared = provider._options.input_types
        order = list(input_order or (declared if isinstance(declared, Mapping) else ()))
        facts = {"file_list": list(files), "is_train": is_train, "input_order": order}
        settings = SimpleNamespace(**vars(provider._options), **facts, logger=_log)
        if provider._init_hook is not None:
            provider._init_hook(settings, **facts, **args)
        # Older scripts know `input_types` as `slots`.
        if settings.input_types is None:
            settings.input_types = getattr(settings, "slots", None)
        self.options = Options.checked(vars(settings))
        self.layout = SampleLayout(settings.input_types, input_order)
        self._provider, self._settings, self._files = provider, settings, list(files)
        self._cached: list[Sample] | None = None

    def samples(self, draws: random.Random | None) -> Iterator[Sample]:
        """One pass, in order unless there are `draws`. Only a complete pass is cached."""
        if (cached := self._cached) is not None:
            yield from draws.sample(cached, len(cached)) if draws else cached
        elif self.options.cache == CacheType.NO_CACHE:
            yield from self.fresh_samples(draws)
        else:
            seen = []
            for sample in self.fresh_samples(draws):
                seen.append(sample)
                yield sample
            self._cached = seen

    def fresh_samples(self, draws: random.Random | None) -> Iterator[Sample]:
        """One pass of the generator itself."""
        if draws is None:
            for name in self._files:
                yield from self._read(name)
            return
        unopened = draws.sample(self._files, len(self._files))
        reading: list[Iterator[Sample]] = []
        try:
            while reading or unopened:
                while unopened and len(reading) < _OPEN_FILES:
                    reading.append(self._read(unopened.pop()))
                turn = draws.randrange(len(reading))
                if (sample := next(reading[turn], None)) is None:
                    del reading[turn]
                else:
                    yield sample
        finally:
            reading.clear()  # A traceback keeps this frame, and must not keep the files open.

    def _read(self, name: str) -> Iterator[Sample]:
        layout, options = self.layout, self.options
        for number, item in enumerate(self._provider(self._settings, name)):
            try:
                values = layout.values(item)
                cells = layout.cells(values, options.check)
            except SchemaError as error:
                error.stage, error.path, error.record = "provider", name, number
                if not options.check:
                    raise
                _log.warning("A sample failed its check: %s", error)
                if options.check_fail_continue:
                    continue
                raise AssertionError(str(error)) from error
            yield Sample(cells, self._weigh(values, name, number))

    def _weigh(self, values: list[Any], name: str, number: int) -> int:
        if self.options.calc_batch_size is None:
            return 1
        weight = self.options.calc_batch_size(values)
        try:
            return as_count(weight, "weight", least=0)
        except (TypeError, ValueError):
            problem = f"calc_batch_size must return a whole number of at least 0, not {weight!r}"
            raise SchemaError(problem, stage="provider", path=name, record=number) from None
