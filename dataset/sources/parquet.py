"""`ParquetDataset`."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.formats.parquet.format import ParquetFormat
from .files import FileDataset, Paths, SchemaLike, Shuffle, StorageOptions, as_schema


class ParquetDataset(FileDataset):
    """Rows from Parquet files, of which only the columns in use are read. Needs the `arrow` extra.

    Without a `schema`, the columns are the first file's, and a struct's fields are named `a.b`.
    A null takes its column's default, and is an error if there is none. The files have no row
    index, so `Shuffle.GLOBAL` means `Shuffle.CHUNKS`, which mixes row groups.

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
    ) -> None:
        schema = as_schema(schema)
        if sparse := [spec.name for spec in schema or () if spec.sparse]:
            raise ValueError(f"Argument schema has sparse columns, which Parquet lacks: {sparse}.")
        super().__init__(
            dataset_files,
            ParquetFormat(),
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
        )
