"""From the paths and options of a command to a dataset."""

from __future__ import annotations

import argparse
import inspect
import os
import re
from collections.abc import Sequence
from fnmatch import filter as matching
from typing import Any, NamedTuple

from ... import dataset as ds
from ...engine import storage
from ...engine.files import File
from ...engine.files.compression import decompressed
from ...engine.formats.mindrecord.format import without_indexes
from ...engine.formats.mindrecord.header import is_mindrecord
from ...engine.formats.record.footer import MAGIC
from ...engine.formats.tfrecord.frames import HEADER_BYTES, compression_of
from ...engine.kernels import framing
from ...engine.storage import urls
from ...engine.storage.listing import pattern_in
from ...schema import dtype
from ...schema.column import ColumnSpec
from ...schema.errors import CorruptRecordError, SchemaError
from ...schema.schema import schema_of


class Kind(NamedTuple):
    """`names` are the extensions of its files or, for a folder, patterns of the files in it."""

    dataset: str
    names: tuple[str, ...]
    is_folder: bool = False


KINDS = {
    "record": Kind("RecordDataset", (".record",)),
    "tfrecord": Kind("TFRecordDataset", (".tfrecord", ".tfrecords", ".tfrec")),
    "mindrecord": Kind("MindDataset", (".mindrecord", ".mr")),
    "parquet": Kind("ParquetDataset", (".parquet", ".pq")),
    "webdataset": Kind("WebDataset", (".tar", ".tgz", ".tbz2", ".txz", ".tzst")),
    "csv": Kind("CSVDataset", (".csv", ".tsv")),
    "jsonl": Kind("JsonlDataset", (".jsonl", ".ndjson", ".json")),
    "text": Kind("TextFileDataset", (".txt", ".text")),
    "mnist": Kind("MnistDataset", ("*-images-idx3-ubyte*",), is_folder=True),
    "cifar10": Kind("Cifar10Dataset", ("data_batch_*.bin", "test_batch.bin"), is_folder=True),
    "cifar100": Kind("Cifar100Dataset", ("train.bin", "test.bin"), is_folder=True),
    "images": Kind("ImageFolderDataset", (), is_folder=True),
}
_FORMATS = {ending: format for format, kind in KINDS.items() for ending in kind.names}
_OPTIONS = (
    "schema encoding skip_rows extensions usage field_delim quote_char column_names decimal_point "
    "null_values skip_empty_rows skip_footer nulls defaults flatten"
)
_TAR_MAGIC, _TAR_MAGIC_AT = b"ustar", 257


class Source:
    """The data that a command was given. `folder` is None unless its kind reads one."""

    def __init__(self, options: argparse.Namespace) -> None:
        first, *others = options.paths
        chosen: str | None = options.format
        is_folder = os.path.isdir(first) or (urls.is_url(first) and first.endswith("/"))
        self.folder: str | None = None
        if is_folder if chosen in (None, "parquet") else KINDS[chosen or ""].is_folder:
            if others:
                raise ValueError("Give one folder, or else files.")
            listing = storage.walk(first).files
            self.format = chosen or _folder_format(first, listing)
            files = _table_files(listing) if self.format == "parquet" else listing.values()
            self.folder, self.files = first, list(files)
        else:
            self.files = storage.find(options.paths)
            self.format = chosen or _files_format(self.files)
            if self.format == "mindrecord":
                self.files = without_indexes(self.files)
        self._columns: list[str] | None = options.columns
        self._class = getattr(ds, KINDS[self.format].dataset)
        self._arguments = self._given(options)

    def dataset(self, files: Sequence[File] | None = None, **preferred: Any) -> ds.Dataset:
        """The rows in order, of all the files or of some.

        The `preferred` arguments count where the format has them, and no option says otherwise.
        """
        accepted = inspect.signature(self._class).parameters
        if "schema" in self._arguments:
            preferred = {}
        more = {name: value for name, value in preferred.items() if name in accepted}
        # A URL may hold credentials, which a file's name leaves out.
        paths = self.folder or [getattr(file, "url", file.name) for file in files or self.files]
        data: ds.Dataset = self._class(paths, shuffle=False, **(more | self._arguments))
        is_projected = "columns_list" in self._arguments or not self._columns
        return data if is_projected else data.project(self._columns or [])

    def nested(self, files: Sequence[File] | None = None, **preferred: Any) -> ds.Dataset:
        """`dataset`, with a column for each top-level field, so that any sound file can be read."""
        data = self.dataset(files, flatten=False, **preferred)
        if self.format != "jsonl" or self._arguments.keys() & {"schema", "flatten", "nulls"}:
            return data
        # JSON fixes no types or keys, so a row that is unlike the first ones is not damaged.
        names = data.get_col_names()
        schema = schema_of(ColumnSpec(name, dtype.object_, ()) for name in names)
        return self.dataset(files, flatten=False, schema=schema) if names else data

    def _given(self, options: argparse.Namespace) -> dict[str, Any]:
        accepted = inspect.signature(self._class).parameters
        given = {name: v for name in _OPTIONS.split() if (v := getattr(options, name)) is not None}
        for name in given.keys() - accepted.keys():
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {self.format} data.")
        if "schema" in given:
            try:
                given["schema"] = ds.Schema(given["schema"])
            except SchemaError as error:
                raise ValueError(str(error)) from None
        if given.get("quote_char") == "":
            given["quote_char"] = None
        if self.format == "csv" and ".tsv" in _extensions(self.files[0].name):
            given.setdefault("field_delim", "\t")
        if self._columns and "columns_list" in accepted:
            given["columns_list"] = self._columns
        return given


def format_by_name(name: str) -> str | None:
    """As in `a.csv.gz` or `train.tfrecord-00001-of-00008`."""
    return _FORMATS.get(_known_extension(name) or "")


def _known_extension(name: str) -> str | None:
    return next((ending for ending in _extensions(name) if ending in _FORMATS), None)


def _extensions(name: str) -> list[str]:
    """From the last to the first, without shard numbers."""
    parts = os.path.basename(name).lower().split(".")[:0:-1]
    return ["." + part.partition("-")[0].rstrip("0123456789") for part in parts]


def _files_format(files: Sequence[File]) -> str:
    for file in files:
        if found := _format_by_content(file) or format_by_name(file.name):
            return found
    raise ValueError(f"The format of {files[0].name!r} is not one that is known. Pass --format.")


def _format_by_content(file: File) -> str | None:
    head = file.head()
    if head.startswith(MAGIC):
        return "record"
    if is_mindrecord(head):
        return "mindrecord"
    if head.startswith(b"PAR1") and file.read(file.size - 4, 4) == b"PAR1":
        return "parquet"
    try:
        head = decompressed(file.open(), compression_of(head)).read(512)
    except CorruptRecordError:
        return None
    if len(head) >= HEADER_BYTES and framing.scan(head[:HEADER_BYTES])[1] != framing.BAD_LENGTH:
        return "tfrecord"
    return "webdataset" if head.startswith(_TAR_MAGIC, _TAR_MAGIC_AT) else None


def _table_files(files: dict[str, File]) -> list[File]:
    """Those that a Parquet table does not keep for its own bookkeeping."""
    return [file for name, file in files.items() if not re.search(r"(^|/)[_.]", name)]


def _is_parquet(file: File) -> bool:
    """Hive gives its files no extension."""
    if _extensions(file.name):
        return format_by_name(file.name) == "parquet"
    return _format_by_content(file) == "parquet"


def _folder_format(folder: str, files: dict[str, File]) -> str:
    top = [name for name in files if "/" not in name]
    for format, kind in KINDS.items():
        if kind.is_folder and any(matching(top, pattern) for pattern in kind.names):
            return format
    table = _table_files(files)
    if table and all(_is_parquet(file) for file in table):
        return "parquet"
    # A folder of shards is no image folder, though it may have subfolders too.
    below = [file for name, file in files.items() if "/" in name]
    if below and not all(format_by_name(file.name) for file in below):
        return "images"
    shown = urls.public(folder).rstrip("/")
    raise ValueError(
        f"{shown!r} is a folder, but not of images by class, MNIST, CIFAR or Parquet. Name its "
        f"files, as in {pattern_in(folder, _data_pattern(files))!r}."
    )


def _data_pattern(files: dict[str, File]) -> str:
    """It matches every shard of the kind that has the most bytes, and no notes beside them."""
    kinds: dict[str | None, list[str]] = {}
    for name in files:
        kinds.setdefault(_known_extension(name), []).append(name)
    unknown = kinds.pop(None, [])
    ending = max(kinds, key=lambda key: sum(files[name].size for name in kinds[key]), default=None)
    names = kinds.get(ending, unknown)
    choices = [f"*{ending}", f"*{ending}*"] if ending else []
    pattern = next((choice for choice in choices if matching(names, choice) == names), "*")
    return f"**/{pattern}" if any("/" in name for name in names) else pattern
