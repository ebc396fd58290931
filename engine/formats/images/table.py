"""Datasets of a known, small size, which are read once and then served from memory."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import CorruptRecordError
from ....schema.types import Array
from ... import storage
from ...blocks.block import Block
from ...files import File
from ...files.errors import with_origin
from ...files.records import origin_of
from ...operators.base import ENDLESS
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from .source import ImageSource


@dataclass(frozen=True)
class TableFormat(ABC):
    """`labels` has the number of classes of each label column. `splits` has the pattern of each
    split's files, and `names_file` may list the classes of the last label column."""

    image_shape: tuple[int, int, int]
    labels: Mapping[str, int]
    splits: Mapping[str, str]
    names_file: str = ""

    @property
    def specs(self) -> tuple[ColumnSpec, ...]:
        labels = (ColumnSpec(name, dtype.uint32, ()) for name in self.labels)
        return (ColumnSpec("image", dtype.uint8, self.image_shape), *labels)

    def patterns(self, usage: str) -> list[str]:
        return [pattern for split, pattern in self.splits.items() if usage in (split, "all")]

    @abstractmethod
    def choose(self, files: Mapping[str, File], usage: str) -> list[File]:
        """Of a folder's files, by name, those that `read` needs."""

    @abstractmethod
    def read(self, files: Sequence[File]) -> Iterator[Block]:
        """The rows, file by file. At damage, it yields the rows before it and then raises."""


def rows_of(file: File, columns: dict[str, Array]) -> Block:
    """A block of a file's first records."""
    length = len(next(iter(columns.values())))
    return with_origin(Block({**columns}, length), origin_of(file, np.arange(length)))


class _Contents(NamedTuple):
    rows: Block
    damage: CorruptRecordError | None


class Table:
    """One version of the files. Any thread may use it, and iterators share it."""

    def __init__(self, files: Sequence[File], format: TableFormat) -> None:
        self.files, self._format = files, format
        self._contents: _Contents | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.files, self._format)

    def refreshed(self) -> Table:
        """This table or, if a file has changed since it was made, an unread one."""
        files = [file.current() for file in self.files]
        return self if files == list(self.files) else Table(files, self._format)

    def rows(self, needed: int = ENDLESS) -> Block:
        """All the sound rows. Raises if damage lies among the first `needed`."""
        with self._lock:
            rows, damage = self._contents = self._contents or self._load()
        if damage and needed > len(rows):
            raise copy.copy(damage)
        return rows

    def labels(self) -> Array:
        """The first label column."""
        return np.asarray(self.rows().columns.get(next(iter(self._format.labels)), []), np.uint32)

    def digest(self) -> str:
        return storage.summary(self.files)

    def _load(self) -> _Contents:
        blocks, damage = [], None
        try:
            for block in self._format.read(self.files):
                blocks.append(block)
        except CorruptRecordError as error:
            damage = copy.copy(error)
        return _Contents(Block.concat(blocks) if blocks else Block({}, 0), damage)


@dataclass(frozen=True, eq=False, repr=False)
class TableSource(ImageSource):
    table: Table

    @property
    def files(self) -> Sequence[File]:
        return self.table.files

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, self._rows_at, Place.LOCAL),)

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, len(self.table.rows(limit)))

    def take(self, positions: Array, context: PassContext) -> Work:
        return context.work(self.stages[0], args=(positions,))

    def _rows_at(self, positions: Array) -> Block:
        return self.table.rows(0).select(self.columns).take(positions)
