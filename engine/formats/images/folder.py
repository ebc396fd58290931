"""A folder with a subfolder of image files for each class. Each file is one row."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ....schema import dtype, ragged
from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError
from ....schema.types import Array
from ... import storage
from ...blocks.block import Block, Origin
from ...blocks.columns import Column
from ...files import File, read_spans
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from ...storage.parallel import REQUESTS_AT_ONCE, for_each
from .source import ImageSource

SPECS = (ColumnSpec("image", dtype.uint8, (-1,)), ColumnSpec("label", dtype.int32, ()))

# What macOS and Windows hide without a leading dot.
_HIDDEN = frozenset({"__MACOSX", "Thumbs.db", "desktop.ini"})

# Frozen, since saved states hold the digest. Opening every file would cost as much as an epoch.
_MOST_FILES_IN_DIGEST = 1024


def files_by_class(listing: storage.Listing) -> dict[str, list[File]]:
    """The files at any depth below each subfolder. Both are in the order of their names."""
    names = (name for name in listing.folders if "/" not in name and name not in _HIDDEN)
    classes: dict[str, list[File]] = {name: [] for name in names}
    for relative, file in listing.files.items():
        parts = relative.split("/")
        if len(parts) > 1 and _HIDDEN.isdisjoint(parts):
            classes.setdefault(parts[0], []).append(file)
    return dict(sorted(classes.items()))


@dataclass(frozen=True, eq=False, repr=False)
class LabelledFiles:
    files: Sequence[File]
    labels: Array

    def digest(self) -> str:
        """Covers all sizes and labels, and the ends of files that are evenly spread."""
        step = max(-(-len(self.files) // _MOST_FILES_IN_DIGEST), 1)
        ends = storage.digest(_current(self.files[::step]))
        return f"{len(self.files)} images with digest {self._listing_digest}{ends}"

    @cached_property
    def _listing_digest(self) -> str:
        table = np.array([[file.size for file in self.files], self.labels], "<i8")
        return hashlib.sha256(table.data).hexdigest()[:8]


@dataclass(frozen=True, eq=False, repr=False)
class ImageFolder(ImageSource):
    contents: LabelledFiles

    @property
    def files(self) -> Sequence[File]:
        return self.contents.files

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return (Stage(self.name, partial(_read, self.columns), Place.BUILT_IN),)

    def reach(self, limit: int, context: PassContext) -> int:
        return min(limit, len(self.files))

    def take(self, positions: Array, context: PassContext) -> Work:
        files = [self.files[position] for position in positions.tolist()]
        labels = self.contents.labels[positions]
        return context.work(self.stages[0], args=(files, labels), ordinals=positions)


def _read(names: tuple[str, ...], files: list[File], labels: Array) -> Block:
    columns: dict[str, Column] = {}
    if "image" in names:
        try:
            columns["image"] = _whole(files)
        except PipelineError:
            # No index points into these files, so one that was replaced is read as it is now.
            columns["image"] = _whole(_current(files))
    if "label" in names:
        columns["label"] = labels
    paths = np.array([file.name for file in files], object)
    return Block(columns, len(files), origin=Origin(paths, np.zeros(len(files), np.int64)))


def _whole(files: list[File]) -> Column:
    sizes = np.array([file.size for file in files], np.int64)
    data, starts = read_spans(files, np.arange(len(files)), np.zeros_like(sizes), sizes)
    return ragged.trusted(data, np.append(starts, len(data)))


def _current(files: Sequence[File]) -> list[File]:
    threads = REQUESTS_AT_ONCE if files and files[0].is_remote else 1
    return for_each(lambda file: file.current(), files, threads)
