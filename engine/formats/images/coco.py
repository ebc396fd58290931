"""COCO's annotation files, as columns with a row for each image."""

from __future__ import annotations

import hashlib
import json
import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ....schema import arrays, objects, offsets, ragged
from ....schema.errors import CorruptRecordError
from ....schema.types import Array
from ...blocks.columns import Column
from ...storage import File


class Annotations:
    """Images are in the file's order, and so are the objects of each."""

    def __init__(self, file: File, keeps_empty: bool) -> None:
        self._name, content = file.name, file.read(0, file.size)
        self.digest = hashlib.sha256(content).hexdigest()[:16]
        with self._reading("it"):
            document = json.loads(content)
            if not isinstance(document, dict):
                raise ValueError("it is not an object with 'images' and 'annotations'")
            by_id: dict[Any, list[Any]] = {image["id"]: [] for image in document["images"]}
            if len(by_id) < len(document["images"]):
                raise ValueError("two images have the same id")
            for entry in document.get("annotations") or ():
                if entry["image_id"] not in by_id:
                    raise ValueError(f"an annotation is of the unlisted image {entry['image_id']}")
                # A panoptic annotation holds all the objects of its image.
                by_id[entry["image_id"]] += entry.get("segments_info", [entry])
            self._images = [i for i in document["images"] if keeps_empty or by_id[i["id"]]]
            self._objects = [by_id[image["id"]] for image in self._images]
            self.file_names = [_relative_path(image["file_name"]) for image in self._images]
            self.classes = {
                each["name"]: [each[key] for key in ("id", "isthing") if key in each]
                for each in document.get("categories") or ()
            }

    def image_ids(self) -> Column:
        return arrays.as_array([image["id"] for image in self._images])

    def numbers(self, key: str, kind: type, shape: tuple[int, ...], default: Any = None) -> Column:
        """A field of each object. In `shape`, -1 is whatever all objects agree on."""
        values = self._field(key, default, lambda found: arrays.cast_exactly(found, np.dtype(kind)))
        with self._reading(f"its {key!r}"):
            return self._by_image(_shaped(values, shape))

    def boxes(self, as_corners: bool) -> Column:
        def checked(found: Array) -> Array:
            boxes = found.astype(np.float64).reshape(len(found), 4)
            if not (np.isfinite(boxes).all() and (boxes[:, 2:] >= 0).all()):
                raise ValueError("it is not (left, top, width, height)")
            return boxes

        boxes = self._field("bbox", None, checked)
        if as_corners:
            boxes[:, 2:] += boxes[:, :2]
        return self._by_image(boxes.astype(np.float32))

    def keypoints(self, shape: tuple[int, ...]) -> Column:
        """An object that has none gets zeros, which is how COCO marks unlabelled ones."""
        with self._reading("its 'keypoints'"):
            given = [e for own in self._objects for e in own if e.get("keypoints")]
            if not given and any(self._objects):
                raise ValueError("no annotation has any")
            zeros = [0] * len(given[0]["keypoints"]) if given else []
            for entry in given:
                if (count := len(entry["keypoints"])) != len(zeros):
                    raise ValueError(
                        f"annotation {entry.get('id')} has {count} numbers, but annotation "
                        f"{given[0].get('id')} has {len(zeros)}"
                    )
            values = self._field("keypoints", zeros, lambda found: found.astype(np.float32))
            return self._by_image(_shaped(values, shape))

    def captions(self) -> Column:
        return self._by_image(self._field("caption", None, lambda found: found)[:, None])

    def outlines(self) -> Column:
        """For `coco_masks.Rasterize`: each image's height and width, and its objects' shapes."""
        with self._reading("its masks"):
            return objects.array_of(
                [
                    [*_size(image), [entry["segmentation"] for entry in own]]
                    for image, own in zip(self._images, self._objects, strict=True)
                ]
            )

    def _field(self, key: str, default: Any, convert: Callable[[Array], Array]) -> Array:
        def column(entries: list[Any]) -> Array:
            values = [e[key] if default is None else e.get(key) or default for e in entries]
            return convert(arrays.as_array(values))

        entries = [entry for own in self._objects for entry in own]
        with self._reading(f"its {key!r}"):
            try:
                return column(entries)
            except (KeyError, TypeError, ValueError):
                for entry in entries:
                    with self._reading(f"the {key!r} of annotation {entry.get('id')}"):
                        column([entries[0], entry] if entry is not entries[0] else [entry])
                raise

    def _by_image(self, values: Array) -> Column:
        return ragged.trusted(values, offsets.from_lengths(list(map(len, self._objects))))

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except CorruptRecordError:
            raise
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            problem = f"the key {error} is missing" if isinstance(error, KeyError) else error
            raise CorruptRecordError(
                f"As a COCO annotation file, {what} cannot be read: {problem}", path=self._name
            ) from error


def _relative_path(name: str) -> str:
    """Labelling tools also write `./a.jpg`, and on Windows `images\\a.jpg`."""
    return posixpath.normpath(name.replace("\\", "/"))


def _size(image: dict[str, Any]) -> list[int]:
    """Labelling tools also write 480.0 and "480"."""
    size = [float(image["height"]), float(image["width"])]
    if not all(side.is_integer() and side > 0 for side in size):
        raise ValueError(f"image {image['id']} has the height and width {size}")
    return list(map(int, size))


def _shaped(values: Array, shape: tuple[int, ...]) -> Array:
    return values.reshape(len(values), *(size if len(values) else max(size, 0) for size in shape))
