"""`WebDataset`."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.formats.webdataset.format import WebDatasetFormat
from ...schema.options import ColumnOptions, Defaults, Nulls
from .. import arguments
from .files import FileDataset, Folder, Paths, SchemaLike, Shuffle, StorageOptions


class WebDataset(FileDataset):
    """Rows from tar shards, in which neighbouring files such as `a.jpg` and `a.cls` make one row.

    Without a `schema`, the columns are `__key__` and the first sample's extensions: `cls` is an
    integer, `txt` and `json` are text, `npy` is an array, and the rest are bytes. With
    `flatten=False`, `json` is an object column. `defaults` fills in for a file that a sample lacks,
    and `nulls="keep"` gives None for it.

    The shards are streamed, so `Shuffle.GLOBAL` means `Shuffle.CHUNKS`, which reads several in
    turn. With `indexed=True`, plain tar gets an index of offsets instead, and so has `len`, `split`
    and a true global shuffle. `index_dir` names a folder that keeps the index for later runs.

    File `i` belongs to shard `i % num_shards`, unless `shard_equal_rows` shares out the rows.
    `origin` names a column to add, which holds `path:record`.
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
        nulls: Nulls = "error",
        defaults: Defaults = None,
        flatten: bool = True,
        indexed: bool = False,
        index_dir: Folder = None,
        origin: str | None = None,
    ) -> None:
        if index_dir is not None and not indexed:
            raise ValueError("Argument index_dir needs indexed=True.")
        options = ColumnOptions.of(nulls, defaults, flatten)
        super().__init__(
            dataset_files,
            WebDatasetFormat(options=options, indexed=arguments.flag("indexed", indexed)),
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
            index_dir=index_dir,
            origin=origin,
        )
