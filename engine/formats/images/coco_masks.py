"""COCO's instance masks: polygons, or runs of zeros and ones that go down the columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....schema.errors import CorruptRecordError, import_extra
from ....schema.types import Array
from ...blocks import columns
from ...blocks.columns import Column
from ...operators.transform import Transform
from ...runtime.control import current_control
from ...runtime.draws import Draws
from ...vision import codecs

# Drawing takes memory for each pixel of an outline, also for those outside the image.
_FURTHEST_IN_IMAGE_SIZES = 10


class Rasterize(Transform):
    """From a cell of `Annotations.outlines` to uint8 masks of shape (objects, height, width)."""

    def _apply(self, inputs: list[Column], draws: Sequence[Draws]) -> list[Column]:
        cells, total = [], 0
        for cell in columns.views(inputs[0]):
            height, width, shapes = cell.item()
            codecs.check_limit(np.array([[height, width]]))
            current_control().check(total := total + len(shapes) * height * width)
            masks = np.zeros((len(shapes), height, width), np.uint8)
            for number, (mask, shape) in enumerate(zip(masks, shapes, strict=True)):
                try:
                    _paint(mask, _runs(shape, height, width))
                except (KeyError, OverflowError, TypeError, ValueError) as error:
                    raise CorruptRecordError(
                        f"The segmentation of object {number} cannot be read: {error}"
                    ) from error
            cells.append(masks)
        return [cells]


def _runs(shape: Any, height: int, width: int) -> Sequence[int]:
    if not isinstance(shape, dict):
        if not all(isinstance(each, list) for each in shape or ()):
            raise ValueError("it is neither a list of polygons nor runs with their size")
        # A polygon of under three corners covers nothing.
        polygons = [np.array(each, np.float64) for each in shape or () if len(each) >= 6]
        if not polygons:
            return [height * width]
        furthest = _FURTHEST_IN_IMAGE_SIZES * max(height, width)
        if not all(each.ndim == 1 and (abs(each) <= furthest).all() for each in polygons):
            raise ValueError("a polygon is not a flat list of places near the image")
        # Which pixels a polygon covers is defined by COCO's own library.
        library = import_extra("pycocotools.mask", "coco")
        shape = library.merge(library.frPyObjects(polygons, height, width))
    if list(shape["size"]) != [height, width]:
        raise ValueError(f"its size is {shape['size']}, but the image's {[height, width]}")
    counts = shape["counts"]
    if isinstance(counts, list):
        return counts
    return _unpacked(counts.encode() if isinstance(counts, str) else counts)


def _unpacked(text: bytes) -> list[int]:
    """Each character, less 48, holds five bits and a flag for more. The last bit is a sign. From
    the fourth on, a run is given as its difference from the run two before it.
    """
    runs: list[int] = []
    value = shift = 0
    for code in text:
        value, shift = value | ((code - 48) & 31) << shift, shift + 5
        if not (code - 48) & 32:
            value -= (value >> (shift - 1)) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
        elif shift > 60:
            raise ValueError("a run is too long")
    return runs


def _paint(mask: Array, runs: Sequence[int]) -> None:
    if sum(runs) != mask.size or min(runs) < 0:
        raise ValueError(f"its runs do not cover the image's {mask.size} pixels")
    # Only the columns that the object touches are turned into rows, which is the slow part.
    height, lengths = len(mask), np.array(runs, np.int64)
    left = lengths[0] // height
    lengths[0] %= height
    if len(lengths) % 2:
        lengths[-1] %= height
    strip = (np.arange(len(lengths)) % 2).astype(np.uint8).repeat(lengths).reshape(-1, height)
    mask[:, left : left + len(strip)] = strip.T
