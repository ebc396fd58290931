"""Transforms that move pixels. Given several columns, they do the same to each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision import boxes
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from .. import arguments
from . import checks
from .options import Border, Inter


class Resize(ImageTransform):
    """Resize to `(height, width)`, or so that the short side is `size` and the shape is kept."""

    _takes_several_columns = True

    def __init__(self, size: int | Sequence[int], interpolation: Inter = Inter.LINEAR) -> None:
        self._size = checks.size(size)
        self._keeps_shape = not checks.is_sequence(size)
        self._method = checks.member("interpolation", interpolation, Inter)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images, size = Images.of(value), self._size
        if self._keeps_shape:
            size = size * images.size // images.size.min(axis=1, keepdims=True)
        return images.resize(size, self._method)


class CenterCrop(ImageTransform):
    """Keep the middle. An image that is too small is first padded with zeros."""

    _takes_several_columns = True

    def __init__(self, size: int | Sequence[int]) -> None:
        self._size = checks.size(size)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images = Images.of(value)
        lacking = np.maximum(self._size - images.size, 0)
        images = images.pad(lacking - lacking // 2, lacking // 2, Border.CONSTANT, [0])
        return images.crop((images.size - self._size) // 2, self._size)


class Pad(ImageTransform):
    """Add a border.

    `padding` is one width, (sides, top and bottom), or (left, top, right, bottom). `fill_value` is
    one level or (red, green, blue), and is used by `Border.CONSTANT`.
    """

    _takes_several_columns = True

    def __init__(
        self,
        padding: int | Sequence[int],
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self._before, self._after = checks.padding(padding)
        self._fill = checks.colour("fill_value", fill_value)
        self._border = checks.member("padding_mode", padding_mode, Border)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value).pad(self._before, self._after, self._border, self._fill)


class RandomCrop(ImageTransform):
    """Pad as `Pad` does, then keep a box at a random place.

    An image that is still too small is an error, unless `pad_if_needed` lets it be padded on both
    sides by what it lacks.
    """

    _draw_count = 1
    _takes_several_columns = _needs_equal_sizes = True

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self._size = checks.size(size)
        self._pad = Pad(0 if padding is None else padding, fill_value, padding_mode)
        self._pad_if_needed = arguments.flag("pad_if_needed", pad_if_needed)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images = self._pad._edit(value, ())
        lacking = np.maximum(self._size - images.size, 0)
        if lacking.any():
            if not self._pad_if_needed:
                height, width = images.size[lacking.any(axis=1).argmax()]
                raise ValueError(
                    f"A crop of {self._size[0]} x {self._size[1]} pixels does not fit an image of "
                    f"{height} x {width}. Resize it first, or pass pad_if_needed=True."
                )
            images = images.pad(lacking, lacking, self._pad._border, self._pad._fill)
        return images.crop(boxes.corner(images.size, self._size, draws[0].uniform(2)), self._size)


class RandomResizedCrop(ImageTransform):
    """Keep a random box, and resize it to `size`.

    Its share of the area is drawn from `scale`, and its width over its height from `ratio`. If no
    attempt fits the image, the box is the largest central one whose ratio is in range.
    """

    _draw_count = 1
    _takes_several_columns = _needs_equal_sizes = True

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Inter = Inter.BILINEAR,
        max_attempts: int = 10,
    ) -> None:
        self._size = checks.size(size)
        self._scale, self._ratio = checks.box_ranges(scale, ratio)
        self._method = checks.member("interpolation", interpolation, Inter)
        self._attempts = checks.attempts(max_attempts)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images = Images.of(value)
        uniform = draws[0].uniform(boxes.draws_for(self._attempts))
        corner, size = boxes.box_to_keep(images.size, self._scale, self._ratio, uniform)
        return images.crop(corner, size).resize(self._size, self._method)


class _RandomFlip(ImageTransform):
    _draw_count = 1
    _takes_several_columns = True
    _axis: int

    def __init__(self, prob: float = 0.5) -> None:
        self._prob = arguments.number("prob", prob, 0, 1)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value).flip(self._axis, draws[0].uniform(1)[:, 0] < self._prob)


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `prob`."""

    _axis = 1


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `prob`."""

    _axis = 0


class HWC2CHW(ImageTransform):
    """Put the channels before the height and width. An image with no channel axis is left alone."""

    _takes_several_columns = _puts_channels_first = True

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value).transpose()
