"""`RecordDataset`."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.formats.record.format import RecordFormat
from ...schema.options import ColumnOptions, Defaults, Nulls
from .files import FileDataset, Paths, SchemaLike, Shuffle, StorageOptions


class RecordDataset(FileDataset):
    """Rows from Record files, which `RecordWriter` and `Dataset.save` write.

    The files are indexed, and only the pages that hold the rows and columns in use are read and
    checked. `Shuffle.CHUNKS` is the faster shuffle, above all for compressed or remote files.

    The columns are the first file's. A `schema` chooses others: numbers are cast if they fit, and
    a column that a file lacks takes its default, or with `nulls="keep"` is None. Nullable columns
    give None as they were written, unless `defaults` fills them.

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
        nulls: Nulls = "error",
        defaults: Defaults = None,
        storage_options: StorageOptions = None,
        cache: None = None,
        origin: str | None = None,
    ) -> None:
        super().__init__(
            dataset_files,
            RecordFormat(options=ColumnOptions.of(nulls, defaults)),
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
