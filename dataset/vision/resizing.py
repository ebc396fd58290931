"""Transforms that resize. Given several columns, they do the same to each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.runtime.draws import Draws
from ...engine.vision import boxes
from ...engine.vision.codecs import MAX_PIXELS
from ...engine.vision.transform import Movable, Movement
from ...schema.types import Array
from .. import arguments
from . import checks
from .utils import Inter


class _Resizing(Movement):
    def __init__(self, interpolation: Inter, antialias: bool) -> None:
        method = checks.member("interpolation", interpolation, Inter)
        is_pillows = method in (Inter.ANTIALIAS, Inter.PILCUBIC)
        self._antialias = arguments.flag("antialias", antialias) or is_pillows
        self._method = Inter.CUBIC if method == Inter.PILCUBIC else method
        self._blends = method != Inter.NEAREST

    def _resized(self, images: Movable, size: Array) -> Movable:
        return images.resize(size, self._method, self._antialias)


class Resize(_Resizing):
    """Resize to `(height, width)`, or so that the short side is `size` and the shape is kept.

    If the long side would then be over `max_size`, it is that instead. With `antialias=True`, the
    result is Pillow's to the byte, as it always is with `Inter.PILCUBIC` and `Inter.ANTIALIAS`.
    Unlike in Pillow, colours are not weighed by an alpha channel.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        interpolation: Inter = Inter.LINEAR,
        *,
        max_size: int | None = None,
        antialias: bool = False,
    ) -> None:
        self._size = checks.size(size)
        self._keeps_shape = not checks.is_sequence(size)
        super().__init__(interpolation, antialias)
        if max_size is not None and not self._keeps_shape:
            raise ValueError("Argument max_size needs one number for size, the short side.")
        self._longest = arguments.optional_integer("max_size", max_size, self._size[0], MAX_PIXELS)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        size = self._size
        if self._keeps_shape:
            size = size * images.size // images.size.min(axis=1, keepdims=True)
        if self._longest:
            longest = size.max(axis=1, keepdims=True)
            size = np.maximum(size * np.minimum(longest, self._longest) // longest, 1)
        return self._resized(images, size)


class ScaleJitter(_Resizing):
    """Resize to fit into `target_size`, times a factor from `scale_range`. The shape is kept.

    With `RandomCrop(target_size, pad_if_needed=True)` after it, this is the large-scale jitter that
    detectors are trained with.
    """

    _draw_count = 1

    def __init__(
        self,
        target_size: int | Sequence[int],
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Inter = Inter.BILINEAR,
        *,
        antialias: bool = False,
    ) -> None:
        self._size = checks.size(target_size, "target_size")
        self._range = checks.limits("scale_range", scale_range, 0, MAX_PIXELS)
        super().__init__(interpolation, antialias)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        fit = (self._size / images.size).min(axis=1, keepdims=True)
        size = np.rint(images.size * fit * boxes.between(self._range, draws[0].uniform(1)))
        return self._resized(images, size.astype(np.int64).clip(1))


class RandomResizedCrop(_Resizing):
    """Keep a random box, and resize it to `size`.

    Its share of the area is drawn from `scale`, and its width over its height from `ratio`. If no
    attempt fits the image, the box is the largest central one whose ratio is in range.
    `antialias` is as in `Resize`.
    """

    _draw_count = 1
    _needs_equal_sizes = True

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
        *,
        antialias: bool = False,
    ) -> None:
        self._size = checks.size(size)
        self._scale, self._ratio = checks.box_ranges(scale, ratio)
        super().__init__(interpolation, antialias)
        self._attempts = checks.attempts(max_attempts)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        uniform = draws[0].uniform(boxes.draws_for(self._attempts))
        corner, size = boxes.box_to_keep(images.size, self._scale, self._ratio, uniform)
        return self._resized(images.crop(corner, size), self._size)
