"""The sources with a record on each line: plain text and JSON Lines."""

from __future__ import annotations

import codecs
from collections.abc import Sequence

from ...engine.formats.text.jsonl import JsonlFormat
from ...engine.formats.text.lines import TextFormat
from ...schema import dtype
from ...schema.column import ColumnSpec
from ...schema.options import ColumnOptions, Defaults, Nulls
from ...schema.schema import Schema, schema_of
from .. import arguments
from .files import FileDataset, Folder, Paths, SchemaLike, Shuffle, StorageOptions, as_schema


class TextFileDataset(FileDataset):
    """A row for each line of plain or compressed files, in the column `text`, not stripped.

    Empty lines are left out, unless `keep_blank_lines` is set, as files that are zipped need.

    A `schema` of one `string` or `bytes` column renames it, or leaves it undecoded. `skip_rows`
    leaves out the first lines of each file. Shards have equally many rows.
    """

    def __init__(
        self,
        dataset_files: Paths,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        *,
        schema: SchemaLike = None,
        encoding: str = "utf-8",
        skip_rows: int = 0,
        keep_blank_lines: bool | None = None,
        index_dir: Folder = None,
        origin: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        schema = schema_of_scalars(schema) or schema_of([ColumnSpec("text", dtype.string, ())])
        first, *others = schema
        if others or first.shape or first.dtype not in (dtype.string, dtype.bytes):
            raise ValueError("Argument schema must have one scalar column, of string or bytes.")
        format = TextFormat(
            encoding=text_encoding(encoding),
            skip_rows=arguments.integer("skip_rows", skip_rows),
            keep_blank_lines=arguments.optional_flag("keep_blank_lines", keep_blank_lines),
        )
        super().__init__(
            dataset_files,
            format,
            schema=schema,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            num_shards=num_shards,
            shard_id=shard_id,
            shard_equal_rows=True,
            index_dir=index_dir,
            origin=origin,
            storage_options=storage_options,
            cache=cache,
        )


class JsonlDataset(FileDataset):
    """Rows of plain or compressed files with a JSON object on each line, or one array of objects.

    Without a `schema`, the columns and their types come from the first 1,000 rows. The keys of
    nested objects become columns with dotted names, such as `meta.id`. With `flatten=False` the
    columns are the top-level keys, and nested or mixed values arrive as plain Python objects.

    A null or absent value is an error, unless `defaults` fills it or `nulls="keep"` makes it None.
    `skip_rows` leaves out the first lines of each file, and `origin` names a column to add, which
    holds each row's `path:record`.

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
        encoding: str = "utf-8",
        skip_rows: int = 0,
        flatten: bool = True,
        nulls: Nulls = "error",
        defaults: Defaults = None,
        index_dir: Folder = None,
        origin: str | None = None,
        storage_options: StorageOptions = None,
        cache: None = None,
    ) -> None:
        format = JsonlFormat(
            encoding=text_encoding(encoding),
            skip_rows=arguments.integer("skip_rows", skip_rows),
            options=ColumnOptions.of(nulls, defaults, flatten),
            all_keys=schema is None and columns_list is None,
        )
        super().__init__(
            dataset_files,
            format,
            schema=schema,
            columns_list=columns_list,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            num_shards=num_shards,
            shard_id=shard_id,
            shard_equal_rows=shard_equal_rows,
            index_dir=index_dir,
            origin=origin,
            storage_options=storage_options,
            cache=cache,
        )


def text_encoding(encoding: object) -> str:
    if not isinstance(encoding, str):
        raise arguments.wrong_type("encoding", encoding, "str")
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise arguments.wrong_value("encoding", encoding, "is not a text encoding") from None
    # A byte order mark is always dropped.
    return codecs.lookup(encoding).name.removesuffix("-sig")


def schema_of_scalars(given: object) -> Schema | None:
    schema = as_schema(given)
    for spec in schema or ():
        if spec.ragged_rank or spec.sparse or set(spec.shape or ()) - {1, -1}:
            raise ValueError(
                f"Argument schema makes column {spec.name!r} {spec}, but a field holds one value."
            )
    return schema
