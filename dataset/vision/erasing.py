"""Transforms that paint over random boxes. Each takes one column."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.operators.transform import Transform
from ...engine.runtime.draws import Draws
from ...engine.vision import boxes, painting
from ...engine.vision.codecs import MAX_PIXELS
from ...engine.vision.transform import ImageTransform, Painting
from ...schema.types import Array
from .. import arguments
from . import checks

_MOST_PATCHES = 10_000


class RandomErasing(Painting):
    """With probability `prob`, paint over a random box of a (channels, height, width) image.

    `scale` is the range of the box's share of the area, and `ratio` of its width over its height.
    `value` is one level, (red, green, blue), or "random" for standard normal noise. If no attempt
    fits, nothing is erased. The input is never changed, even with `inplace=True`.
    """

    _draw_count = 1

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: int | str | Sequence[int] = 0,
        inplace: bool = False,
        max_attempts: int = 10,
    ) -> None:
        self._prob = arguments.number("prob", prob, 0, 1)
        self._scale, self._ratio = checks.box_ranges(scale, ratio)
        if isinstance(value, str):
            arguments.choice("value", value, ["random"])
        self._colour = None if isinstance(value, str) else checks.colour("value", value)
        arguments.flag("inplace", inplace)
        self._attempts = checks.attempts(max_attempts)

    def _paint(self, images: Array | list[Array], draws: Sequence[Draws]) -> None:
        uniform = draws[0].uniform(2 + boxes.draws_for(self._attempts))
        sizes = painting.sizes_of(images, True, "Put HWC2CHW or ToTensor first.")
        corners, extents = boxes.box_to_erase(sizes, self._scale, self._ratio, uniform[:, 2:])
        chosen = uniform[:, 0] < self._prob
        ends = corners + extents * chosen[:, None]
        if self._colour is None:
            for row in np.flatnonzero(chosen):
                painting.add_noise(images[row], corners[row], ends[row], uniform[row, 1])
        elif self._prob:
            painting.erase(images, sizes, True, (corners[:, None], ends[:, None]), self._colour)


class CutOut(Painting):
    """Set `num_patches` squares of side `length` to zero.

    Each has its centre at a random pixel, and is cut off at the image's edges. With `is_hwc=False`,
    the channels come before the height and width.
    """

    _draw_count = 1

    def __init__(self, length: int, num_patches: int = 1, is_hwc: bool = True) -> None:
        self._length = arguments.integer("length", length, 1, MAX_PIXELS)
        self._patches = arguments.integer("num_patches", num_patches, 1, _MOST_PATCHES)
        self._planar = not arguments.flag("is_hwc", is_hwc)

    def _objection(self, earlier: Transform) -> str | None:
        is_planar = isinstance(earlier, ImageTransform) and earlier._puts_channels_first
        if self._planar or not is_planar:
            return None
        return f"{earlier._label} has put the channels first, so CutOut needs is_hwc=False."

    def _paint(self, images: Array | list[Array], draws: Sequence[Draws]) -> None:
        sizes = painting.sizes_of(images, self._planar, "Pass is_hwc=True.")
        uniform = draws[0].uniform(2 * self._patches).reshape(len(sizes), -1, 2)
        corners = (uniform * sizes[:, None]).astype(np.int64) - self._length // 2
        starts, ends = (each.clip(0, sizes[:, None]) for each in (corners, corners + self._length))
        painting.erase(images, sizes, self._planar, (starts, ends), [0])
