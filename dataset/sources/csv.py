"""The source of CSV files."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.formats.csv.format import CsvFormat
from ...schema import dtype
from ...schema.errors import import_extra
from ...schema.options import ColumnOptions, Defaults, Nulls
from ...schema.types import DType
from .. import arguments
from .files import FileDataset, Folder, Paths, SchemaLike, Shuffle, StorageOptions
from .text import schema_of_scalars, text_encoding

_TYPES_OF_DEFAULTS: dict[type, DType] = {int: dtype.int32, float: dtype.float32, str: dtype.string}


class CSVDataset(FileDataset):
    """Rows of plain or compressed CSV files, each with a header unless `column_names` is given.

    Columns are text, verbatim. `column_defaults` picks int32, float32 or text for each field by
    the type of its value. A `schema` instead picks columns by name, with any scalar type. An empty
    field, or one in `null_values`, takes its column's default, from the schema or `defaults`, or
    is None with `nulls="keep"`.

    If commas do not give the columns and just one of `;`, tab and `|` does, that is the delimiter.
    A name matches the header's whatever its letter case, and the spaces around it.

    `skip_rows` leaves out the first lines of each file, and `skip_footer` its last rows. A last
    row labelled as a total is an error until `skip_footer` is given, and so is a row of delimiters
    alone until `skip_empty_rows` is. Shards have equally many rows. It needs the `arrow` extra.
    """

    def __init__(
        self,
        dataset_files: Paths,
        field_delim: str = ",",
        column_defaults: Sequence[int | float | str] | None = None,
        column_names: str | Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        *,
        schema: SchemaLike = None,
        columns_list: str | Sequence[str] | None = None,
        encoding: str = "utf-8",
        skip_rows: int = 0,
        skip_footer: int | None = None,
        skip_empty_rows: bool | None = None,
        quote_char: str | None = '"',
        decimal_point: str = ".",
        null_values: Sequence[str] = (),
        nulls: Nulls = "error",
        defaults: Defaults = None,
        index_dir: Folder = None,
        origin: str | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        import_extra("pyarrow", "arrow")
        # MindSpore's own documentation spells "not given" as an empty list.
        fields = arguments.optional_columns("column_names", _unless_empty(column_names))
        types = _types(_unless_empty(column_defaults))
        if types and schema is not None:
            raise ValueError("Arguments column_defaults and schema both give types; pass only one.")
        if quote_char == field_delim:
            raise arguments.wrong_value("quote_char", quote_char, "is also the field_delim")
        format = CsvFormat(
            encoding=text_encoding(encoding),
            skip_rows=arguments.integer("skip_rows", skip_rows),
            delimiter=_character("field_delim", field_delim),
            quote=None if quote_char is None else _character("quote_char", quote_char),
            has_header=fields is None,
            fields=fields,
            types=types,
            wanted=()
            if schema is not None
            else arguments.optional_columns("columns_list", columns_list) or (),
            options=ColumnOptions.of(nulls, defaults),
            skip_empty_rows=arguments.optional_flag("skip_empty_rows", skip_empty_rows),
            skip_footer=arguments.optional_integer("skip_footer", skip_footer),
            null_values=_null_values(null_values),
            decimal_point=arguments.choice("decimal_point", decimal_point, (".", ",")),
        )
        super().__init__(
            dataset_files,
            format,
            schema=schema_of_scalars(schema),
            columns_list=columns_list,
            num_samples=num_samples,
            num_parallel_workers=num_parallel_workers,
            shuffle=shuffle,
            num_shards=num_shards,
            shard_id=shard_id,
            shard_equal_rows=True,
            storage_options=storage_options,
            cache=cache,
            index_dir=index_dir,
            origin=origin,
        )


def _unless_empty(value: object) -> object:
    return None if isinstance(value, list | tuple) and not value else value


def _types(column_defaults: object) -> tuple[DType, ...] | None:
    if column_defaults is None:
        return None
    defaults = arguments.sequence("column_defaults", column_defaults)
    for value in defaults:
        if type(value) not in _TYPES_OF_DEFAULTS:
            raise arguments.wrong_type("column_defaults", value, "int, float or str")
    return tuple(_TYPES_OF_DEFAULTS[type(value)] for value in defaults)


def _character(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise arguments.wrong_type(name, value, "str")
    if len(value) != 1 or not value.isascii() or value in "\r\n\0":
        raise arguments.wrong_value(name, value, "is not one ASCII character within a line")
    return value


def _null_values(values: object) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(v, str) for v in values):
        raise arguments.wrong_type("null_values", values, "list of str")
    return ("", *values)
