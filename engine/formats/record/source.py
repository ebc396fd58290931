"""Reads back a Record file that Feedline has just written for itself."""

from __future__ import annotations

from ...files.catalog import Catalog
from ...files.operators import IndexedFiles
from ...files.shard import FileShard
from ...operators.base import Operator
from ...storage import File
from .format import RecordFormat


def catalog_of(stage: str, file: File) -> Catalog:
    return Catalog(stage, [file], RecordFormat(), None)


def rows_of(name: str, catalog: Catalog) -> Operator:
    """All of its rows, in order."""
    return IndexedFiles(name, (), FileShard(catalog), catalog.format, "")
