"""A folder of image files. Each file is one row, with labels that are held in memory."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ....schema import dtype, ragged
from ....schema.column import ColumnSpec
from ....schema.errors import PipelineError
from ....schema.types import Array
from ... import storage
from ...blocks import columns as column_math
from ...blocks.block import Block, Origin
from ...blocks.columns import Column
from ...files import File, read_spans
from ...runtime.context import PassContext
from ...runtime.task import Place, Stage
from ...runtime.work import Work
from .source import ImageSource

IMAGE = ColumnSpec("image", dtype.uint8, (-1,))
SPECS = (IMAGE, ColumnSpec("label", dtype.int32, ()))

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
    labels: Mapping[str, Column]
    # A digest of labels that are more than one number each.
    labels_digest: str = ""

    def digest(self) -> str:
        """Covers all sizes and labels, and the ends of files that are evenly spread."""
        step = max(-(-len(self.files) // _MOST_FILES_IN_DIGEST), 1)
        ends = storage.digest(storage.current(self.files[::step]))
        return (
            f"{len(self.files)} images with digest {self._listing_digest}{ends}{self.labels_digest}"
        )

    @cached_property
    def _listing_digest(self) -> str:
        labels = () if self.labels_digest else self.labels.values()
        table = np.array([[file.size for file in self.files], *labels], "<i8")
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
        held = self.contents.labels
        labels = {n: column_math.take(held[n], positions) for n in self.columns if n in held}
        return context.work(self.stages[0], args=(files, labels), ordinals=positions)


def _read(names: tuple[str, ...], files: list[File], labels: dict[str, Column]) -> Block:
    columns: dict[str, Column] = {}
    if "image" in names:
        try:
            columns["image"] = _whole(files)
        except PipelineError:
            # No index points into these files, so one that was replaced is read as it is now.
            columns["image"] = _whole(storage.current(files))
    columns |= labels
    paths = np.array([file.name for file in files], object)
    return Block(columns, len(files), origin=Origin(paths, np.zeros(len(files), np.int64)))


def _whole(files: list[File]) -> Column:
    sizes = np.array([file.size for file in files], np.int64)
    data, starts = read_spans(files, np.arange(len(files)), np.zeros_like(sizes), sizes)
    return ragged.trusted(data, np.append(starts, len(data)))
