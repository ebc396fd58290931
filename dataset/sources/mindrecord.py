"""`MindDataset`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...engine import storage
from ...engine.files import File
from ...engine.files.plan import Mixing
from ...engine.formats.mindrecord.format import MindRecordFormat, without_indexes
from ...engine.formats.mindrecord.header import read_header
from ...schema import dtype
from ...schema.column import ColumnSpec, conform
from ...schema.errors import SchemaError
from ...schema.types import Array
from .. import arguments
from ..nodes.planning import plan_of
from ..samplers import PKSampler, Sampler
from ..samplers.base import lineage
from ..tree.dataset import Dataset
from .files import (
    FileDataset,
    Listed,
    Paths,
    Shuffle,
    StorageOptions,
    as_mixing,
    as_patterns,
)
from .padded import PaddedDataset
from .sampling import sampling, shards

_LABELS_AT_ONCE = 1 << 16


class MindDataset(FileDataset):
    """Rows from MindSpore's MindRecord files, with the columns in order of name.

    One path reads every file that was written together with it. A list reads just its files, in its
    order, and a pattern those that it matches. The `.db` files are not needed.

    Rows are shuffled unless `shuffle=False`, and shards are equal shares of the rows, as on any
    indexed source. Before that, `num_padded` copies of `padded_sample` are added at the end.
    """

    def __init__(
        self,
        dataset_files: Paths | Listed,
        columns_list: str | Sequence[str] | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        sampler: object = None,
        padded_sample: Mapping[str, Any] | None = None,
        num_padded: int | None = None,
        num_samples: int | None = None,
        cache: object = None,
        *,
        storage_options: StorageOptions = None,
        origin: str | None = None,
    ) -> None:
        if (padded_sample is None) != (num_padded is None):
            raise RuntimeError("Arguments padded_sample and num_padded must be given together.")
        padding = arguments.optional_integer("num_padded", num_padded)
        mixing, is_sharded = as_mixing(shuffle), shards(num_shards, shard_id) is not None
        files = Listed(_find(dataset_files, arguments.storage_options(storage_options)))
        read = functools.partial(
            super().__init__,
            files,
            MindRecordFormat(),
            columns_list=columns_list,
            num_parallel_workers=num_parallel_workers,
            cache=cache,
            origin=origin,
        )
        # Other file sources choose a shard's rows before they shuffle. MindSpore shuffles first.
        is_by_row = mixing in (Mixing.NONE, Mixing.GLOBAL) and (is_sharded or bool(num_samples))
        if sampler is None and not padding and not is_by_row:
            read(
                shuffle=shuffle,
                num_samples=num_samples,
                num_shards=num_shards,
                shard_id=shard_id,
                shard_equal_rows=True,
            )
            return

        shuffles = None if shuffle is None else mixing is not Mixing.NONE
        chosen = sampling(num_samples, shuffles, sampler, num_shards, shard_id)
        read(shuffle=False)
        rows = Dataset(self._node)
        if padding:
            rows += PaddedDataset([_padded_row(padded_sample, rows, origin)]).repeat(padding)
        labels = None if padding else _labels(files, sampler)
        # Lanes and adapted states need the files and their sampler to be a single source.
        plain = self._node
        node = chosen.node(
            plain.kind, lambda _: plan_of(rows).root, plain.digest or str, "", labels
        )
        Dataset.__init__(self, replace(node, arguments={**node.arguments, "num_padded": padding}))


def _find(dataset_files: Paths | Listed, options: StorageOptions) -> list[File]:
    if isinstance(dataset_files, Listed):
        return dataset_files.files
    patterns = as_patterns(dataset_files)
    files = without_indexes([file for one in patterns for file in storage.find([one], options)])
    folder, slash, name = patterns[0].rpartition("/")
    is_one_path = isinstance(dataset_files, str | os.PathLike) and len(files) == 1
    if not (is_one_path and files[0].name.endswith(name)):
        return files
    members = read_header(files[0]).members
    if len(members) < 2:
        return files
    fact = f"{files[0].name!r} was written as one of {len(members)} files"
    advice = "To read only some files, or renamed ones, pass a list."
    if name not in members:
        raise ValueError(f"{fact}, such as {members[0]!r}, and has been renamed. {advice}")
    try:
        return [storage.find([folder + slash + member], options)[0] for member in members]
    except ValueError as error:
        raise ValueError(f"{fact}. {error} {advice}") from None


def _padded_row(sample: object, rows: Dataset, origin: str | None) -> dict[str, Any]:
    if not isinstance(sample, Mapping):
        raise arguments.wrong_type("padded_sample", sample, "dict")
    given = {origin: "", **sample}
    try:
        return {spec.name: _padded_cell(given.get(spec.name), spec) for spec in rows.schema}
    except SchemaError as error:
        raise ValueError(f"Argument padded_sample does not fit the files: {error}.") from None


def _padded_cell(value: Any, spec: ColumnSpec) -> Any:
    is_buffer = spec.dtype == dtype.bytes and isinstance(value, np.ndarray)
    return conform(value.tobytes() if is_buffer else value, spec)


def _labels(files: Listed, sampler: object) -> Callable[[], Array] | None:
    """Reads the column that a `PKSampler` names, once, as numbers that rise with its values."""
    links = lineage(sampler) if isinstance(sampler, Sampler) else ()
    column = next((link._class_column for link in links if isinstance(link, PKSampler)), None)
    if column is None:
        return None

    @functools.cache
    def labels() -> Array:
        batches = MindDataset(files, column, shuffle=False).batch(_LABELS_AT_ONCE)
        values = np.concatenate([batch for (batch,) in batches()] or [[]])
        return np.unique(values, return_inverse=True)[1]

    return labels
