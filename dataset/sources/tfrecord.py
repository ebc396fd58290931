"""`TFRecordDataset`."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.formats.tfrecord.format import TFRecordFormat
from ...engine.formats.tfrecord.layout import check_storable
from ...schema.options import ColumnOptions, Defaults, Nulls
from .. import arguments
from .files import FileDataset, Folder, Paths, SchemaLike, Shuffle, StorageOptions, as_schema


class TFRecordDataset(FileDataset):
    """Rows from TFRecord files of `Example` or `SequenceExample` records: plain, gzip or zlib.

    `schema` is a `Schema` or the path of one in JSON. Without it, the columns are the first
    record's features in order of name, as flat int64, float32 or uint8 (bytes) arrays. Every
    record's checksums are verified, and every value is checked against its column. Each file
    shows its own compression, so MindSpore's `compression_type` has no effect.

    File `i` belongs to shard `i % num_shards`, unless `shard_equal_rows` shares out the rows.
    `defaults` fills in for an absent feature, and `nulls="keep"` gives None for it. `index_dir`
    names a folder that keeps the offsets of plain files for later runs, and `origin` a column to
    add, which holds `path:record`.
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
        compression_type: str | None = None,
        nulls: Nulls = "error",
        defaults: Defaults = None,
        index_dir: Folder = None,
        origin: str | None = None,
    ) -> None:
        if compression_type is not None:
            arguments.choice("compression_type", compression_type, ("", "GZIP", "ZLIB"))
        schema = as_schema(schema)
        check_storable(schema or ())
        super().__init__(
            dataset_files,
            TFRecordFormat(options=ColumnOptions.of(nulls, defaults)),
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
