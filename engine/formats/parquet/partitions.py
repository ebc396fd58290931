"""Tables that are folders: which files are theirs, and the values in names like `year=2024`."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np

from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.errors import SchemaError
from ....schema.types import DType
from ... import storage
from ...files import File
from ..arrow.nested import as_arrow, pa, text_array

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"-?0*[0-9]{1,10}")


def table_files(paths: Sequence[str], options: storage.Options) -> tuple[list[File], list[str]]:
    """The files that paths, patterns and folders name, and the partition keys below the folders."""
    below: dict[str, str] = {}

    def in_folder(listing: storage.Listing) -> list[File]:
        if "_delta_log" in listing.folders:
            warnings.warn(
                "The folder is a Delta Lake table, so it may hold files that the table has "
                "replaced or deleted. Pass the list of its current files instead, and name any "
                "partition keys in columns_list too.",
                stacklevel=2,
            )
        files = {path: file for path, file in listing.files.items() if "/_" not in f"/{path}"}
        below.update({file.name: path for path, file in files.items()})
        return list(files.values())

    files = storage.find(paths, options, in_folder, markers=True)
    keys = (key for file in files for key in values_in(below.get(file.name, "")))
    return files, list(dict.fromkeys(keys))


def values_in(path: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(key): None if value == _NULL else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def partition_specs(files: Iterable[File]) -> dict[str, ColumnSpec]:
    """A column for each key in the files' paths. As in pyarrow, it is int32 or else text."""
    is_integer: dict[str, bool] = {}
    for folder in dict.fromkeys(file.name.rpartition("/")[0] for file in files):
        for key, value in values_in(f"{folder}/").items():
            fits = value is None or bool(_INTEGER.fullmatch(value) and abs(int(value)) < 2**31)
            is_integer[key] = is_integer.get(key, True) and fits
    return {
        key: ColumnSpec(key, dtype.int32 if whole else dtype.string, ())
        for key, whole in is_integer.items()
    }


def constant(spec: ColumnSpec, value: str | None, rows: int) -> Any:
    """An Arrow array with this partition value in every row."""
    if value is None:
        return pa().nulls(rows)
    entry = value_array(spec.name, value, spec.dtype)
    return pa().DictionaryArray.from_arrays(as_arrow(np.zeros(rows, np.int8)), entry)


def value_array(key: str, value: str | None, kind: DType) -> Any:
    """An Arrow array of one partition value, in the Arrow type that is nearest to `kind`."""
    target = pa().string()
    if kind.kind in "biufM":
        target = pa().from_numpy_dtype(kind)
    if value is None:
        return pa().nulls(1, target)
    try:
        return text_array([value]).cast(target)
    except (pa().ArrowInvalid, NotImplementedError):
        problem = f"expected {kind}, but the folder's name has {value!r}"
        raise SchemaError(f"{problem}; a schema can declare it as string", column=key) from None
