"""`CocoDataset`."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....engine import storage
from ....engine.blocks.columns import Column
from ....engine.formats.images.coco import Annotations
from ....engine.formats.images.coco_masks import Rasterize
from ....engine.formats.images.folder import IMAGE, ImageFolder, LabelledFiles
from ....schema import dtype
from ....schema.column import ColumnSpec
from ....schema.ragged import Ragged, value_type
from ... import arguments
from ...tree.dataset import Dataset
from ...vision import Decode
from ..files import StorageOptions
from ..sampling import sampling
from .folder import then_applying
from .listing import list_folder

_TASKS = ("Detection", "Panoptic", "Keypoint", "Captioning")
_TARGETS = ("boxes", "masks", "keypoints")


class CocoDataset(Dataset):
    """The images of a COCO annotation file, with their N objects each. Shuffled unless told not to.

    `image` is the file's bytes as uint8 or, with `decode=True`, what `vision.Decode` makes of them.
    `targets` names the columns that follow it, in the forms that `vision.Joint` takes:

    - `"boxes"`: float32 (N, 4), as left, top, right and bottom;
    - `"masks"`: uint8 (N, height, width), for which polygons need the `coco` extra;
    - `"keypoints"`: float32 (N, K, 3).

    Then come `category_id` and `iscrowd`, both int64 (N,), and `image_id`. N may be 0.

    Without `targets`, images that have no annotation are left out, and `task` gives MindSpore's
    columns. `"Detection"` has `bbox` (left, top, width, height), `category_id` and `iscrowd`, and
    `"Panoptic"` also `area`. `"Keypoint"` has `keypoints` and `num_keypoints`, and `"Captioning"`
    has `captions`. In place of `"Stuff"`, give `targets=["masks"]`.
    """

    def __init__(
        self,
        dataset_dir: str | os.PathLike[str],
        annotation_file: str | os.PathLike[str],
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: object = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: None = None,
        *,
        targets: str | Sequence[str] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        arguments.dataset_cache(cache)
        arguments.workers(num_parallel_workers)
        decodes, named = arguments.flag("decode", decode), _targets(targets, task)
        sampled = sampling(num_samples, shuffle, sampler, num_shards, shard_id)
        listing, folder = list_folder(dataset_dir, storage_options)
        annotations = Annotations(_one_file(annotation_file, storage_options), bool(named))
        if absent := [name for name in annotations.file_names if name not in listing.files]:
            raise ValueError(
                f"{folder!r} lacks {len(absent)} of the {len(annotations.file_names)} images that "
                f"are annotated, such as {absent[0]!r}."
            )
        columns = _for_joint(annotations, named) if named else _for_task(annotations, task)
        files = [listing.files[name] for name in annotations.file_names]
        contents = LabelledFiles(files, columns, annotations.digest[:8])
        specs = (IMAGE, *map(_spec, columns, columns.values()))
        absence = "the annotation file has no annotated image"
        self._classes = annotations.classes
        node = sampled.node(
            "CocoDataset",
            lambda site: ImageFolder(site.name, (), specs, absence, contents),
            contents.digest,
        )
        if "masks" in named:
            node = then_applying(node, Rasterize(), "masks", "masks")
        super().__init__(then_applying(node, Decode(), "image", "decode") if decodes else node)

    def num_classes(self) -> int:
        """How many categories there are. Their ids may have gaps."""
        return len(self._classes)

    def get_class_indexing(self) -> dict[str, list[int]]:
        """For each category, a list of its id and, in a panoptic file, 1 if it is a thing."""
        return {name: list(numbers) for name, numbers in self._classes.items()}


def _targets(targets: object, task: str) -> list[str]:
    if task == "Stuff":
        # MindSpore's column of floats cannot hold the packed runs that the published files have.
        raise ValueError('The task "Stuff" is not read. In its place, give targets=["masks"].')
    arguments.choice("task", task, _TASKS)
    named = arguments.optional_columns("targets", targets) or ()
    if named and task != "Detection":
        raise ValueError("Arguments task and targets both choose the columns; give only one.")
    return [arguments.choice("targets", name, _TARGETS) for name in named]


def _one_file(path: object, storage_options: object) -> storage.File:
    if not isinstance(path, str | os.PathLike):
        raise arguments.wrong_type("annotation_file", path, "str or Path")
    first, *others = storage.find([path], arguments.storage_options(storage_options))
    if others:
        raise ValueError(f"Argument annotation_file names {1 + len(others)} files, and not one.")
    return first


def _for_joint(annotations: Annotations, targets: Sequence[str]) -> dict[str, Column]:
    readers: dict[str, Callable[[], Column]] = {
        "boxes": lambda: annotations.boxes(as_corners=True),
        "masks": annotations.outlines,
        "keypoints": lambda: annotations.keypoints((-1, 3)),
    }
    return {name: readers[name]() for name in targets} | {
        "category_id": annotations.numbers("category_id", np.int64, ()),
        "iscrowd": annotations.numbers("iscrowd", np.int64, (), default=0),
        "image_id": annotations.image_ids(),
    }


def _for_task(annotations: Annotations, task: str) -> dict[str, Column]:
    if task == "Captioning":
        return {"captions": annotations.captions()}
    if task == "Keypoint":
        return {
            "keypoints": annotations.keypoints((-1,)),
            "num_keypoints": annotations.numbers("num_keypoints", np.uint32, (1,)),
        }
    columns = {
        "bbox": annotations.boxes(as_corners=False),
        "category_id": annotations.numbers("category_id", np.uint32, (1,)),
        "iscrowd": annotations.numbers("iscrowd", np.uint32, (1,), default=0),
    }
    if task == "Panoptic":
        columns["area"] = annotations.numbers("area", np.uint32, (1,))
    return columns


def _spec(name: str, column: Any) -> ColumnSpec:
    if name == "masks":
        return ColumnSpec(name, dtype.object_, ())
    shape = (-1, *column.values.shape[1:]) if isinstance(column, Ragged) else ()
    return ColumnSpec(name, value_type(column), shape)
