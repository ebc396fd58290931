"""Transforms that crop, pad and flip. Given several columns, they do the same to each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision import boxes
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform, Movable, Movement
from .. import arguments
from . import checks
from .utils import Border


class CenterCrop(Movement):
    """Keep the middle. An image that is too small is first padded with zeros."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self._size = checks.size(size)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        lacking = np.maximum(self._size - images.size, 0)
        images = images.pad(lacking - lacking // 2, lacking // 2, Border.CONSTANT, [0])
        return images.crop((images.size - self._size) // 2, self._size)


class Pad(Movement):
    """Add a border.

    `padding` is one width, (sides, top and bottom), or (left, top, right, bottom). `fill_value` is
    one level or (red, green, blue), and is used by `Border.CONSTANT`.
    """

    def __init__(
        self,
        padding: int | Sequence[int],
        fill_value: int | Sequence[int] = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self._before, self._after = checks.padding(padding)
        self._fill = checks.colour("fill_value", fill_value)
        self._border = checks.member("padding_mode", padding_mode, Border)
        self._repeats_pixels = self._border != Border.CONSTANT

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        return images.pad(self._before, self._after, self._border, self._fill)


class RandomCrop(Movement):
    """Pad as `Pad` does, then keep a box at a random place.

    An image that is still too small is an error, unless `pad_if_needed` lets it be padded on both
    sides by what it lacks.
    """

    _draw_count = 1
    _needs_equal_sizes = True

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
        self._repeats_pixels = self._pad._repeats_pixels

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        images = self._pad._move(images, ())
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


class _RandomFlip(Movement):
    _draw_count = 1
    _axis: int

    def __init__(self, prob: float = 0.5) -> None:
        self._prob = arguments.number("prob", prob, 0, 1)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        return images.flip(self._axis, draws[0].uniform(1)[:, 0] < self._prob)


class RandomHorizontalFlip(_RandomFlip):
    """Swap left and right, with probability `prob`."""

    _axis = 1


class RandomVerticalFlip(_RandomFlip):
    """Swap top and bottom, with probability `prob`."""

    _axis = 0


class HWC2CHW(ImageTransform):
    """Put the channels before the height and width. An image with no channel axis is left alone."""

    _takes_several_columns = _puts_channels_first = True
    _gives_pil = False

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value).transpose()
