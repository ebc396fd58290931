"""`ImageFolderDataset`."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....engine.formats.images.folder import SPECS, ImageFolder, LabelledFiles, files_by_class
from ....engine.operators.map import Map, Step
from ....engine.operators.transform import Transform
from ....engine.runtime.task import Workers
from ... import arguments
from ...nodes.node import Node
from ...tree.dataset import Dataset
from ...vision import Decode
from ..files import StorageOptions
from ..sampling import sampling
from .listing import list_folder


class ImageFolderDataset(Dataset):
    """The files below each subfolder, as `image` and int32 `label`. Shuffled unless told not to.

    `image` is the file's bytes as uint8 or, with `decode=True`, what `vision.Decode` makes of them.
    Subfolders are numbered in the order of their names, unless `class_indexing` selects and labels
    them. `extensions`, such as `[".jpg"]`, selects files; hidden ones are always passed over.
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: object = None,
        extensions: Sequence[str] | None = None,
        class_indexing: Mapping[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        arguments.dataset_cache(cache)
        arguments.workers(num_parallel_workers)
        decodes, endings = arguments.flag("decode", decode), _endings(extensions)
        sampled = sampling(num_samples, shuffle, sampler, num_shards, shard_id)
        listing, folder = list_folder(dataset_dir, storage_options)
        classes = files_by_class(listing)
        self._class_indexing = _indexing(class_indexing, classes)
        rows = [
            (file, self._class_indexing[name])
            for name, files in classes.items()
            if name in self._class_indexing
            for file in files
            if not endings or file.name.endswith(endings)
        ]
        labels = np.array([label for _, label in rows], np.int32)
        contents = LabelledFiles([file for file, _ in rows], {"label": labels})
        wanted = f"file that ends in one of {list(endings)}" if endings else "file"
        absence = f"no class in {folder!r} has a {wanted}; each class is a subfolder of images"
        node = sampled.node(
            "ImageFolderDataset",
            lambda site: ImageFolder(site.name, (), SPECS, absence, contents),
            contents.digest,
            labels=lambda: labels,
        )
        super().__init__(then_applying(node, Decode(), "image", "decode") if decodes else node)

    def num_classes(self) -> int:
        """How many subfolders are read, empty ones included."""
        return len(self._class_indexing)

    def get_class_indexing(self) -> dict[str, int]:
        """The label of each subfolder."""
        return dict(self._class_indexing)


def then_applying(node: Node, transform: Transform, column: str, name: str) -> Node:
    """A source's own step goes after sampling, where it can fuse with a `map` that follows."""
    steps, columns = (Step(transform, ()),), (column,)
    return replace(
        node,
        lower=lambda site: Map(
            f"{site.name} {name}", (node.lower(site),), steps, columns, columns, Workers()
        ),
    )


def _endings(extensions: object) -> tuple[str, ...]:
    if extensions is None:
        return ()
    if not isinstance(extensions, list | tuple) or not all(isinstance(e, str) for e in extensions):
        raise arguments.wrong_type("extensions", extensions, "list of str")
    if not all(extension.startswith(".") for extension in extensions):
        raise arguments.wrong_value("extensions", extensions, "has one with no dot, unlike '.jpg'")
    return tuple(extensions)


def _indexing(class_indexing: object, folders: Collection[str]) -> dict[str, int]:
    if class_indexing is not None and not isinstance(class_indexing, Mapping):
        raise arguments.wrong_type("class_indexing", class_indexing, "dict")
    if not class_indexing:
        return {name: label for label, name in enumerate(folders)}
    for name in class_indexing:
        if name not in folders:
            raise ValueError(f"Argument class_indexing names {name!r}, which is not a subfolder.")
    limits = np.iinfo(np.int32)
    return {
        name: arguments.integer(f"class_indexing[{name!r}]", label, limits.min, limits.max)
        for name, label in class_indexing.items()
    }
