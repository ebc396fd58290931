"""Transforms of brightness, contrast, colour and sharpness. The factors are those of Pillow's
`ImageEnhance`: 1 changes nothing, and 0 gives a black, flat, grey or smoothed image.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision.boxes import between
from ...engine.vision.effects import Effect, Kind
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from ...engine.vision.values import greyed
from ...schema.types import Array
from .. import arguments
from . import checks
from .levels import LevelChange

# Far past the factor at which every level is 0 or 255, and still within the kernel's integers.
_LARGEST_FACTOR = 2**20
_WIDEST_BLUR = 2**12 - 1


class AdjustBrightness(LevelChange):
    """Multiply the levels by a factor."""

    _kind = Kind.BRIGHTNESS

    def __init__(self, brightness_factor: float) -> None:
        self._amounts = _factor("brightness_factor", brightness_factor)


class AdjustContrast(LevelChange):
    """Multiply each level's distance from the image's mean grey by a factor."""

    _kind = Kind.CONTRAST

    def __init__(self, contrast_factor: float) -> None:
        self._amounts = _factor("contrast_factor", contrast_factor)


class AdjustSaturation(LevelChange):
    """Multiply each pixel's distance from its own grey by a factor."""

    _kind = Kind.COLOUR

    def __init__(self, saturation_factor: float) -> None:
        self._amounts = _factor("saturation_factor", saturation_factor)


class AdjustSharpness(LevelChange):
    """Multiply the image's distance from a smoothed one by a factor."""

    _kind = Kind.SHARPNESS

    def __init__(self, sharpness_factor: float) -> None:
        self._amounts = _factor("sharpness_factor", sharpness_factor)


class RandomAdjustSharpness(LevelChange):
    """`AdjustSharpness(degree)`, with probability `prob`."""

    _kind = Kind.SHARPNESS

    def __init__(self, degree: float, prob: float = 0.5) -> None:
        self._amounts = _factor("degree", degree)
        self._sometimes(prob)


class _RandomFactor(LevelChange):
    _draw_count = 1

    def __init__(self, degrees: Sequence[float] = (0.1, 1.9)) -> None:
        self._range = checks.limits("degrees", degrees, 0, _LARGEST_FACTOR)

    def _arguments(self, draws: Sequence[Draws]) -> Sequence[Array]:
        return [between(self._range, draws[0].uniform(1)[:, 0])]


class RandomColor(_RandomFactor):
    """`AdjustSaturation`, with a factor from the (min, max) of `degrees`."""

    _kind = Kind.COLOUR


class RandomSharpness(_RandomFactor):
    """`AdjustSharpness`, with a factor from the (min, max) of `degrees`."""

    _kind = Kind.SHARPNESS


class Grayscale(ImageTransform):
    """Pillow's grey levels of a uint8 image, in one channel or repeated in three."""

    def __init__(self, num_output_channels: int = 1) -> None:
        self._channels = arguments.integer("num_output_channels", num_output_channels, 1, 3)
        if self._channels == 2:
            raise arguments.wrong_value("num_output_channels", 2, "is neither 1 nor 3")

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return greyed(value, self._channels)


class RandomGrayscale(LevelChange):
    """With probability `prob`, make the image grey. It keeps its number of channels."""

    _kind, _amounts = Kind.COLOUR, (0,)

    def __init__(self, prob: float = 0.1) -> None:
        self._sometimes(prob)


class GaussianBlur(ImageTransform):
    """Blur an image of any type, mirroring it at the edges.

    `kernel_size`, which is odd, and `sigma` are one number or (x, y). By default sigma follows from
    the size, as in OpenCV. With `sigma_range=(min, max)`, each image draws its own.
    """

    def __init__(
        self,
        kernel_size: int | Sequence[int],
        sigma: float | Sequence[float] | None = None,
        *,
        sigma_range: Sequence[float] | None = None,
    ) -> None:
        sizes = checks.size(kernel_size, "kernel_size", _WIDEST_BLUR)[::-1]
        if not (sizes % 2).all():
            raise arguments.wrong_value("kernel_size", kernel_size, "is not odd")
        given = 0 if sigma is None else sigma
        sigmas = checks.pair("sigma", given if checks.is_sequence(given) else [given] * 2, 0)[::-1]
        self._radii = sizes // 2
        self._sigmas = np.where(sigmas, sigmas, 0.3 * (self._radii - 1) + 0.8)
        self._range = None if sigma_range is None else checks.limits("sigma_range", sigma_range)
        if self._range and (sigma is not None or self._range[0] == 0):
            raise ValueError("Argument sigma_range must be positive, and takes the place of sigma.")
        self._draw_count = int(self._range is not None)

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        images, sigmas = Images.of(value), list(self._sigmas)
        if self._range:
            sigmas = [between(self._range, draws[0].uniform(1)[:, 0])] * 2
        return images.filter(Effect.of(len(images.size), Kind.BLUR, *self._radii, *sigmas))


def _factor(name: str, value: object) -> list[float]:
    return [arguments.number(name, value, 0, _LARGEST_FACTOR)]
