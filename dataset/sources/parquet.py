"""`ParquetDataset`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...engine.files.errors import reading
from ...engine.formats.parquet import partitions
from ...engine.formats.parquet.filters import Filter
from ...engine.formats.parquet.format import ParquetFormat
from ...schema.options import ColumnOptions, Defaults, Nulls
from .. import arguments
from .files import (
    FileDataset,
    Listed,
    Paths,
    SchemaLike,
    Shuffle,
    StorageOptions,
    as_patterns,
    as_schema,
)


class ParquetDataset(FileDataset):
    """Rows from Parquet files, of which only the columns in use are read. Needs the `arrow` extra.

    A folder is a table: names that start with `_` or `.` are left out, and folders such as
    `year=2024` give columns. `filters` is a pyarrow expression, a list of `(column, operator,
    value)` that must all hold, or a list of such lists of which one must. Files and row groups
    that it rules out are not read.

    Without a `schema`, the columns are the first file's, and a struct's fields are named `a.b`;
    with `flatten=False`, structs arrive whole, as dicts. A null takes its column's default, from
    the schema or `defaults`. Otherwise it is an error, or None with `nulls="keep"`. The files have
    no row index, so `Shuffle.GLOBAL` means `Shuffle.CHUNKS`, which mixes row groups.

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
        filters: Any = None,
        nulls: Nulls = "error",
        defaults: Defaults = None,
        flatten: bool = True,
        origin: str | None = None,
        storage_options: StorageOptions = None,
        cache: None = None,
    ) -> None:
        schema = as_schema(schema)
        if sparse := [spec.name for spec in schema or () if spec.sparse]:
            raise ValueError(f"Argument schema has sparse columns, which Parquet lacks: {sparse}.")
        options = ColumnOptions.of(nulls, defaults, flatten)
        filter = None if filters is None else Filter.of(filters)
        files, shown = partitions.table_files(
            as_patterns(dataset_files), arguments.storage_options(storage_options)
        )
        keys = partitions.partition_specs(files)
        keys |= {spec.name: spec for spec in schema or () if spec.name in keys}
        named = [
            *(arguments.optional_columns("columns_list", columns_list) or ()),
            *options.defaults,
        ]
        shown += [key for key in keys if key in named and key not in shown]
        format = ParquetFormat(options=options, keys=keys, shown=tuple(shown), filter=filter)
        with reading("ParquetDataset", files[0]):
            files = format.kept_files(files)
        super().__init__(
            Listed(files),
            format,
            schema=schema,
            columns_list=columns_list,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            num_shards=num_shards,
            shard_id=shard_id,
            shard_equal_rows=shard_equal_rows,
            origin=origin,
            cache=cache,
        )
