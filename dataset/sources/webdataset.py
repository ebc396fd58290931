"""`WebDataset`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ...engine.formats.webdataset.format import WebDatasetFormat
from .files import FileDataset, Paths, SchemaLike, Shuffle, StorageOptions, as_patterns

_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")
_MOST_SHARDS = 1_000_000


class WebDataset(FileDataset):
    """Rows from tar shards, in which neighbouring files such as `a.jpg` and `a.cls` make one row.

    Paths may hold ranges, as in `train-{000..127}.tar`. Without a `schema`, the columns are
    `__key__` and the first sample's extensions: `cls` is an integer, `txt` and `json` are text,
    `npy` is an array, and the rest are bytes. The files have no index, so `Shuffle.GLOBAL` means
    `Shuffle.CHUNKS`, which reads several shards in turn.

    File `i` belongs to shard `i % num_shards`, unless `shard_equal_rows` shares out the rows.
    """

    def __init__(
        self,
        dataset_files: Paths,
        schema: SchemaLike = None,
        columns_list: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        shard_equal_rows: bool = False,
        *,
        storage_options: StorageOptions = None,
        cache: None = None,
        origin: str | None = None,
    ) -> None:
        super().__init__(
            [path for pattern in as_patterns(dataset_files) for path in _expanded(pattern)],
            WebDatasetFormat(),
            schema=schema,
            columns_list=columns_list,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            num_shards=num_shards,
            shard_id=shard_id,
            shard_equal_rows=shard_equal_rows,
            storage_options=storage_options,
            cache=cache,
            origin=origin,
        )


def _expanded(pattern: str) -> list[str]:
    """The paths that a pattern's ranges stand for. The first number's width pads the others."""
    if os.path.exists(pattern):
        return [pattern]
    head, *rest = _RANGE.split(pattern)
    paths = [head]
    for first, last, tail in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if not 0 < len(paths) * (int(last) + 1 - int(first)) <= _MOST_SHARDS:
            raise ValueError(
                f"Argument dataset_files has the range {{{first}..{last}}}; ranges must rise, and "
                f"name at most {_MOST_SHARDS} files."
            )
        numbers = range(int(first), int(last) + 1)
        paths = [f"{path}{number:0{len(first)}}{tail}" for path in paths for number in numbers]
    return paths
