"""What the sources that read lists of files share: their arguments, and their node."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...engine import storage
from ...engine.files import File, Format
from ...engine.files.catalog import Catalog
from ...engine.files.origins import WithOrigin
from ...engine.files.plan import Mixing, replannable
from ...engine.files.shard import FileShard
from ...engine.operators.base import ENDLESS, Operator
from ...engine.storage.urls import is_url
from ...schema.errors import PipelineError
from ...schema.schema import Schema
from .. import arguments
from ..nodes.node import Node
from ..nodes.planning import Site
from ..tree.dataset import Dataset
from . import sampling

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
SchemaLike: TypeAlias = Schema | str | os.PathLike[str] | None
Folder: TypeAlias = str | os.PathLike[str] | None
StorageOptions: TypeAlias = Mapping[str, Any] | None


class Shuffle(StrEnum):
    """How a file source mixes its rows in each epoch. `shuffle=False` mixes nothing.

    `GLOBAL` (or `True`) permutes all rows; on files that have no index it means `CHUNKS`.
    `CHUNKS` reads large runs in random order and mixes their rows in windows, which suits data
    that is compressed, remote or larger than memory. `FILES` changes only the order of the files.
    """

    GLOBAL = "global"
    FILES = "files"
    CHUNKS = "chunks"


# The members of MindSpore's own `Shuffle` equal these strings.
_MINDSPORE_SHUFFLES: dict[object, Mixing] = {
    "false": Mixing.NONE,
    "adaptive": Mixing.GLOBAL,
    "global": Mixing.GLOBAL,
    "partial": Mixing.CHUNKS,
    "infile": Mixing.CHUNKS,
    "files": Mixing.FILES,
}


class Listed(NamedTuple):
    """The files of a source that finds them in its own way: at least one, in a steady order."""

    files: list[File]


class FileLowering:
    """A file source's `Node.lower`. It keeps what is known of the files for as long as it holds."""

    def __init__(self, shard: FileShard, mixing: Mixing, origin: str | None) -> None:
        self._shard, self._mixing, self._origin = shard, mixing, origin

    def catalog(self) -> Catalog:
        """The catalog of the files as they are now."""
        self._shard = replace(self._shard, catalog=self._shard.catalog.refreshed())
        return self._shard.catalog

    def summary(self) -> str:
        """That of the files as they are now or, if one has gone, as they last were."""
        with suppress(PipelineError):
            self.catalog()
        return self._shard.catalog.summary()

    def __call__(self, site: Site) -> Operator:
        order = None if self._mixing is Mixing.NONE else site.order()
        shard = replace(self._shard, catalog=self.catalog(), site=order)
        rows = replannable(site.name, shard, self._mixing, site.later_kinds)
        if self._origin is None:
            return rows
        return WithOrigin(f"{site.name} origin", (rows,), self._origin, rows.columns)


class FileDataset(Dataset):
    """The rows of files in one format. The files are listed now, and opened only when needed."""

    def __init__(
        self,
        dataset_files: Paths | Listed,
        format: Format,
        *,
        schema: SchemaLike = None,
        columns_list: object = None,
        num_samples: object = None,
        num_parallel_workers: object = None,
        shuffle: object = Shuffle.GLOBAL,
        num_shards: object = None,
        shard_id: object = None,
        shard_equal_rows: object = False,
        storage_options: object = None,
        cache: object = None,
        index_dir: object = None,
        origin: object = None,
    ) -> None:
        arguments.dataset_cache(cache)
        arguments.workers(num_parallel_workers)
        names = arguments.optional_columns("columns_list", columns_list)
        if not (origin is None or (isinstance(origin, str) and origin)):
            raise arguments.wrong_type("origin", origin, "str, the name of a column to add")
        asked = arguments.optional_integer("num_samples", num_samples)
        mixing, shards = as_mixing(shuffle), sampling.shards(num_shards, shard_id)
        count, number = shards or (1, 0)
        equal_rows = arguments.flag("shard_equal_rows", shard_equal_rows) and count > 1
        limit = asked
        if (schema := as_schema(schema)) is not None:
            format, limit = replace(format, columns=tuple(schema)), asked or schema.num_rows

        # A user's subclass reads the same rows, and so must fit the same states.
        kind = next(cls for cls in type(self).__mro__ if FileDataset in cls.__bases__).__name__
        if isinstance(dataset_files, Listed):
            files = dataset_files.files
        else:
            options = arguments.storage_options(storage_options)
            files = storage.find(as_patterns(dataset_files), options, markers=True)
        catalog = Catalog(kind, files, format, names, _as_folder(index_dir))
        shard = FileShard(catalog, None, count, number, equal_rows, limit or ENDLESS, not asked)
        lower = FileLowering(shard, mixing, origin)
        order = {
            "num_samples": limit or None,
            "shuffle": mixing.name.lower(),
            "shards": shards,
            "shard_equal_rows": equal_rows or None,
        }
        node = Node(
            kind,
            lower,
            order | format.settings(),
            lower.summary,
            files=lambda: lower.catalog().files,
            shard_id=number if shards else None,
            shuffle_window=None if mixing is Mixing.NONE else ENDLESS,
        )
        super().__init__(node)


def as_schema(schema: object) -> Schema | None:
    return None if schema is None else arguments.schema("schema", schema)


def _as_folder(index_dir: object) -> str | None:
    if index_dir is None:
        return None
    if not isinstance(index_dir, str | os.PathLike):
        raise arguments.wrong_type("index_dir", index_dir, "str or Path")
    if is_url(folder := os.fsdecode(index_dir)):
        raise ValueError("Argument index_dir is a URL, but must be a local or mounted folder.")
    return os.path.abspath(os.path.expanduser(folder))


def as_patterns(dataset_files: object) -> list[str]:
    # Paths that come out of another dataset, as in `flat_map`, are arrays.
    given = dataset_files.tolist() if isinstance(dataset_files, np.ndarray) else dataset_files
    items = given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    patterns = []
    for item in items:
        if not isinstance(item, str | bytes | os.PathLike):
            raise arguments.wrong_type("dataset_files", item, "str, Path, or a list of them")
        patterns.append(os.fsdecode(item))
    if not patterns:
        raise ValueError("Argument dataset_files is empty, so it did not match any files.")
    return patterns


def as_mixing(shuffle: object) -> Mixing:
    if isinstance(shuffle, Shuffle):
        return Mixing[shuffle.name]
    if type(shuffle).__module__.startswith("mindspore.") and shuffle in _MINDSPORE_SHUFFLES:
        return _MINDSPORE_SHUFFLES[shuffle]
    if shuffle is None or isinstance(shuffle, bool):
        return Mixing.NONE if shuffle is False else Mixing.GLOBAL
    raise arguments.wrong_type("shuffle", shuffle, "bool or Shuffle")
