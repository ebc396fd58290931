"""The two homes of a cache. Each is filled whole, or stays empty."""

from __future__ import annotations

import copy
import os
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from ...schema.errors import CorruptRecordError
from ...schema.types import Array
from ..blocks import columns as column_math
from ..blocks.block import Block, placeholders
from ..files import Draft
from ..files.catalog import Catalog
from ..files.operators import FileSource
from ..formats.record.builder import Builder
from ..formats.record.inference import raise_first_fault, typed
from ..formats.record.source import catalog_of, rows_of
from ..operators.base import Operator, walk
from ..operators.sources.arrays import ArraySource
from ..planning.plan import Plan
from ..storage.local import LocalFile
from .identity import identify


class Store(ABC):
    """One for each call of `cache()`, shared by its iterators. Hold `lock` to use it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._inputs: object = None

    def follow(self, plan: Plan) -> None:
        """Forget the rows if the plan's files have changed since they were read."""
        sources = [item for item in walk(plan.root) if isinstance(item, FileSource)]
        inputs = plan.fingerprint, [source.shard.catalog.files for source in sources]
        if inputs != self._inputs:
            self._start_over(plan)
            self._inputs = inputs

    @abstractmethod
    def rows(self, name: str) -> Operator | None:
        """An indexed source of the rows, if they are all there."""

    @abstractmethod
    def fill(self, source: Operator, blocks: Iterator[Block]) -> None:
        """Keep the blocks of `source`. The first failed row raises."""

    @abstractmethod
    def _start_over(self, plan: Plan) -> None: ...


class Memory(Store):
    def __init__(self) -> None:
        super().__init__()
        self._block: Block | None = None

    def __str__(self) -> str:
        return "in memory"

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, ()

    def rows(self, name: str) -> Operator | None:
        if (block := self._block) is None:
            return None
        return ArraySource(name, (), block.columns, len(block), read=partial(_taken, block))

    def fill(self, source: Operator, blocks: Iterator[Block]) -> None:
        kept = []
        for block in blocks:
            raise_first_fault(block)
            # A copy pins neither a larger block nor a worker's shared memory.
            kept.append(block.take(np.arange(len(block))))
        # One column at a time is joined and let go, so that the rows are never held twice.
        columns = {
            name: _joined([block.columns.pop(name) for block in kept]) for name in source.columns
        }
        rest = Block.concat(kept) if kept else Block({}, 0)
        self._block = Block(columns, len(rest), (), rest.origin)

    def _start_over(self, plan: Plan) -> None:
        self._block = None


class Disk(Store):
    """A file in `folder`, named by a digest of the plan, the seed and the key."""

    def __init__(self, folder: str, seed: int, key: str | None) -> None:
        super().__init__()
        self._folder, self._seed, self._key = folder, seed, key
        self._path = ""
        self._catalog: Catalog | None = None

    def __str__(self) -> str:
        return f"in {self._folder!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Disk, (self._folder, self._seed, self._key)

    def rows(self, name: str) -> Operator | None:
        try:
            file = LocalFile.at(self._path)
        except FileNotFoundError:
            return None
        if self._catalog is None or self._catalog.files != [file]:
            self._catalog = catalog_of("cache", file)
        try:
            return rows_of(name, self._catalog)
        except CorruptRecordError as damage:
            warnings.warn(f"The cache is damaged, and will be made again: {damage}.", stacklevel=2)
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        return None

    def fill(self, source: Operator, blocks: Iterator[Block]) -> None:
        os.makedirs(self._folder, exist_ok=True)
        # If another job gets there first, all use its file.
        with suppress(FileExistsError), Draft(self._path) as draft:
            specs, blocks = typed(blocks, source)
            builder = Builder(specs, draft.write, None)
            for block in blocks:
                builder.add(block)
            builder.finish(specs)

    def _start_over(self, plan: Plan) -> None:
        root = plan.root
        name, unseen = identify(root.columns, root, plan.fingerprint, self._seed, self._key)
        if unseen and self._key is None:
            warnings.warn(
                f"cache() cannot tell whether these have changed, since they cannot be pickled: "
                f"{', '.join(unseen)}. The rows {self} may be outdated. Pass key=, and change it "
                "whenever they would give other rows.",
                stacklevel=2,
            )
        self._path = os.path.join(self._folder, f"{name}.record")


def _taken(whole: Block, columns: Mapping[str, Any], positions: Array) -> Block:
    return whole.select(list(columns)).take(positions)


def _joined(parts: list[column_math.Column]) -> column_math.Column:
    column = column_math.concat(parts) if parts else placeholders(0)
    # The cells of a list are views, which `take` did not copy.
    return copy.deepcopy(column) if isinstance(column, list) else column
