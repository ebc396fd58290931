"""Transforms that change the values of pixels. Each takes one column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision import boxes
from ...engine.vision.effects import Effect, Kind
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from ...engine.vision.values import map_values, stage
from ...schema.types import Array, to_dtype
from .. import arguments
from . import checks

# Keeps the kernel's float32 arithmetic finite.
_LARGEST_FACTOR = 2**24
_FLOAT32_RANGE = float(np.finfo(np.float32).min), float(np.finfo(np.float32).max)


class Rescale(ImageTransform):
    """`image * rescale + shift`, in float32."""

    _gives_pil = False

    def __init__(self, rescale: float, shift: float) -> None:
        self._factor = np.float32(arguments.number("rescale", rescale, *_FLOAT32_RANGE))
        self._shift = np.float32(arguments.number("shift", shift, *_FLOAT32_RANGE))
        self._formula = stage(self._factor, self._shift)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return map_values(value, self._rescale, self._formula)

    def _rescale(self, values: Array) -> Array:
        return values.astype(np.float32) * self._factor + self._shift


class Normalize(ImageTransform):
    """`(image - mean) / std` in float32, with one value for each channel or one for all.

    With `is_hwc=False`, the channels come before the height and width.
    """

    _gives_pil = False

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
        self._formula = stage(1, -self._mean, self._std)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return map_values(value, self._normalize, self._formula, self._planar)

    def _normalize(self, values: Array) -> Array:
        if len(self._mean) not in (1, values.shape[-1]):
            raise ValueError(
                f"mean and std have {len(self._mean)} values, but with is_hwc={not self._planar} "
                f"the image has {values.shape[-1]} channels. Give one value, or one for each "
                "channel. Pass is_hwc=False after ToTensor or HWC2CHW, and only then."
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

    _puts_channels_first, _gives_pil = True, False
    _formula = stage(divisor=255)

    def __init__(self, output_type: Any = np.float32) -> None:
        self._type = to_dtype(output_type, "output_type")
        if self._type.kind not in "biuf":
            raise arguments.wrong_type("output_type", output_type, "numeric dtype")

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        planar = Images.of(value).with_channel_axis().transpose()
        return map_values(planar, self._convert, self._formula)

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

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images, uniform = Images.of(value), draws[0].uniform(8)
        dtype, _, channels = images.layout
        if channels != (3,) or dtype not in (np.uint8, np.float32):
            raise ValueError(
                "Expected a uint8 or float32 image of shape (height, width, 3), or a clip of them, "
                f"but found {dtype} with {images.layout.channel_count} channels."
            )
        amounts = map(boxes.between, self._ranges, uniform.T)
        orders = uniform[:, 4:].argsort(axis=1, kind="stable").T
        return images.with_effect(Effect.of(len(uniform), Kind.JITTER, *orders, *amounts))


def _factors(name: str, value: object) -> boxes.Range:
    if checks.is_sequence(value):
        return checks.limits(name, value, 0, _LARGEST_FACTOR)
    reach = arguments.number(name, value, 0, _LARGEST_FACTOR)
    return max(0, 1 - reach), 1 + reach
