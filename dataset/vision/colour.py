"""Transforms that change the values of pixels. Each takes one column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision import boxes, painting
from ...engine.vision.images import Images, rendered
from ...engine.vision.transform import ImageTransform
from ...engine.vision.values import map_values
from ...schema.types import Array, to_dtype
from .. import arguments
from . import checks

# Keeps the kernel's float32 arithmetic finite.
_LARGEST_FACTOR = 2**24
_FLOAT32_RANGE = float(np.finfo(np.float32).min), float(np.finfo(np.float32).max)


class Rescale(ImageTransform):
    """`image * rescale + shift`, in float32."""

    def __init__(self, rescale: float, shift: float) -> None:
        self._factor = np.float32(arguments.number("rescale", rescale, *_FLOAT32_RANGE))
        self._shift = np.float32(arguments.number("shift", shift, *_FLOAT32_RANGE))

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return map_values(value, lambda x: x.astype(np.float32) * self._factor + self._shift)


class Normalize(ImageTransform):
    """`(image - mean) / std` in float32, with one value for each channel or one for all.

    With `is_hwc=False`, the channels come before the height and width.
    """

    def __init__(self, mean: Sequence[float], std: Sequence[float], is_hwc: bool = True) -> None:
        self._mean = np.array(checks.numbers("mean", mean, *_FLOAT32_RANGE), np.float32)
        self._std = np.array(checks.numbers("std", std, 0, _FLOAT32_RANGE[1]), np.float32)
        self._planar = not arguments.flag("is_hwc", is_hwc)
        if not 0 < len(self._mean) == len(self._std):
            raise ValueError(
                "Arguments mean and std need the same number of values, at least one, "
                f"but have {len(self._mean)} and {len(self._std)}."
            )
        if not self._std.all():
            raise arguments.wrong_value("std", std, "is not positive")

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return map_values(value, self._normalize, self._planar)

    def _normalize(self, values: Array) -> Array:
        if len(self._mean) not in (1, values.shape[-1]):
            raise ValueError(
                f"mean and std have {len(self._mean)} values, but with is_hwc={not self._planar} "
                f"the image has {values.shape[-1]} channels. "
                "Pass is_hwc=False after ToTensor or HWC2CHW, and only then."
            )
        mean, std, result = self._mean, self._std, values.astype(np.float32)
        if values.ndim > 2 and values.flags.c_contiguous:
            # NumPy is slow to repeat a few channels, but not a whole row of pixels.
            mean, std = (np.resize(each, values.shape[-2:]) for each in (mean, std))
        result -= mean
        result /= std
        return result


class ToTensor(ImageTransform):
    """Divide by 255, convert to `output_type`, and give the shape (channels, height, width)."""

    _puts_channels_first = True

    def __init__(self, output_type: Any = np.float32) -> None:
        self._type = to_dtype(output_type, "output_type")
        if self._type.kind not in "biuf":
            raise arguments.wrong_type("output_type", output_type, "numeric dtype")

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return map_values(Images.of(value).with_channel_axis().transpose(), self._convert)

    def _convert(self, values: Array) -> Array:
        precise = np.promote_types(self._type, np.float32)
        scaled: Array = values.astype(precise) / 255
        return scaled.astype(self._type, copy=False)


class RandomColorAdjust(ImageTransform):
    """Change the brightness, contrast, saturation and hue of an RGB image, in a random order.

    Each argument is the (min, max) of a factor, or for `hue` of a turn within [-0.5, 0.5]. A single
    number is how far that may stray from no change. Images are uint8, or float32 and not clipped.
    """

    _draw_count = 1

    def __init__(
        self,
        brightness: float | Sequence[float] = (1, 1),
        contrast: float | Sequence[float] = (1, 1),
        saturation: float | Sequence[float] = (1, 1),
        hue: float | Sequence[float] = (0, 0),
    ) -> None:
        if not checks.is_sequence(hue):
            reach = arguments.number("hue", hue, 0, 0.5)
            hue = (-reach, reach)
        self._ranges = [
            _factors("brightness", brightness),
            _factors("contrast", contrast),
            _factors("saturation", saturation),
            checks.limits("hue", hue, -0.5, 0.5),
        ]

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Column:
        uniform = draws[0].uniform(8)
        amounts = np.stack(list(map(boxes.between, self._ranges, uniform.T)), axis=1)
        orders = uniform[:, 4:].argsort(axis=1, kind="stable")
        return painting.adjust_colours(rendered(value), orders, amounts)


class RandomErasing(ImageTransform):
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

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Column:
        images = painting.own_copy(value)
        uniform = draws[0].uniform(2 + boxes.draws_for(self._attempts))
        sizes = painting.planar_sizes(images)
        corners, extents = boxes.box_to_erase(sizes, self._scale, self._ratio, uniform[:, 2:])
        for row in np.flatnonzero(uniform[:, 0] < self._prob):
            painting.erase(images[row], corners[row], extents[row], self._colour, uniform[row, 1])
        return images


def _factors(name: str, value: object) -> boxes.Range:
    if checks.is_sequence(value):
        return checks.limits(name, value, 0, _LARGEST_FACTOR)
    reach = arguments.number(name, value, 0, _LARGEST_FACTOR)
    return max(0, 1 - reach), 1 + reach
