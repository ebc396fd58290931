"""Policies that choose a few operations for each image. They mean what torchvision's do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.runtime.draws import Draws
from ...engine.vision import matrices
from ...engine.vision.effects import Effect, Kind
from ...engine.vision.transform import Movable
from ...schema.types import Array
from .. import arguments
from . import checks, learned
from .utils import AutoAugmentPolicy, Inter
from .warps import Warp

# The operations. RandAugment and TrivialAugmentWide choose among all but the last.
_WARPS = ("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
_LEVEL_CHANGES = {
    "Brightness": Kind.BRIGHTNESS,
    "Color": Kind.COLOUR,
    "Contrast": Kind.CONTRAST,
    "Sharpness": Kind.SHARPNESS,
    "Posterize": Kind.POSTERIZE,
    "Solarize": Kind.SOLARIZE,
    "AutoContrast": Kind.AUTO_CONTRAST,
    "Equalize": Kind.EQUALIZE,
    "Invert": Kind.SOLARIZE,
}
OPERATIONS = (*_WARPS, *_LEVEL_CHANGES)
_KINDS = np.array([Kind.NOTHING] * len(_WARPS) + list(_LEVEL_CHANGES.values()))

_MOST_OPS = 1000
_MOST_BINS = 2**24


class _Strongest(NamedTuple):
    """What the operations do at the highest magnitude."""

    shear: float = 0.3
    shift_share: float = 150 / 331
    shift_pixels: float = 0
    degrees: float = 30
    factor: float = 0.9
    bits_dropped: int = 4


class _Policy(Warp):
    _draw_count = 1
    _takes_several_columns = False
    _strongest = _Strongest()

    def _operate(self, images: Movable, chosen: Array, level: Array, uniform: Array) -> Movable:
        """Apply each row's operation, at a level in [0, 1] and in the direction that is drawn."""
        most, size = self._strongest, images.size
        is_chosen = {name: chosen == number for number, name in enumerate(OPERATIONS)}
        signed = np.where(uniform < 0.5, -level, level)

        shifts = np.trunc(signed[:, None] * (most.shift_share * size + most.shift_pixels))
        warps = matrices.rotation(size, signed * most.degrees * is_chosen["Rotate"])
        warps[:, 0, 1] += signed * most.shear * is_chosen["ShearX"]
        warps[:, 1, 0] += signed * most.shear * is_chosen["ShearY"]
        warps[:, 0, 2] -= shifts[:, 1] * is_chosen["TranslateX"]
        warps[:, 1, 2] -= shifts[:, 0] * is_chosen["TranslateY"]

        amounts = 1 + signed * most.factor
        amounts = np.where(is_chosen["Posterize"], 8 - np.rint(level * most.bits_dropped), amounts)
        # The rounding keeps a threshold that is a whole level from passing over that level.
        amounts = np.where(is_chosen["Solarize"], (255 * (1 - level)).round(6), amounts)
        amounts[is_chosen["AutoContrast"] | is_chosen["Invert"]] = 0
        images = images.change_levels(Effect.of(len(size), _KINDS[chosen], amounts, 255))
        return images.warp(warps, size, self._method, self._fill)


class RandAugment(_Policy):
    """Apply `num_ops` of fourteen operations, chosen at random, to a uint8 image.

    `magnitude` counts from 0, and is below `num_magnitude_bins`. Warps use `interpolation` and
    `fill_value`. The method is from "RandAugment" by Cubuk, Zoph, Shlens and Le (2019).
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__("interpolation", interpolation, fill_value)
        self._count = arguments.integer("num_ops", num_ops, 0, _MOST_OPS)
        highest = arguments.integer("num_magnitude_bins", num_magnitude_bins, 2, _MOST_BINS) - 1
        self._level = arguments.integer("magnitude", magnitude, 0, highest) / highest

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        uniform = draws[0].uniform(2 * self._count).T
        for which, direction in zip(uniform[::2], uniform[1::2], strict=True):
            chosen = _one_of(len(OPERATIONS) - 1, which)
            images = self._operate(images, chosen, np.full(len(chosen), self._level), direction)
        return images


class TrivialAugmentWide(_Policy):
    """Apply one of `RandAugment`'s operations, at a random magnitude from a wider range.

    The method is from "TrivialAugment" by Müller and Hutter (2021).
    """

    _strongest = _Strongest(0.99, 0, 32, 135, 0.99, 6)

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__("interpolation", interpolation, fill_value)
        self._bins = arguments.integer("num_magnitude_bins", num_magnitude_bins, 2, _MOST_BINS)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        which, strength, direction = draws[0].uniform(3).T
        level = _one_of(self._bins, strength) / (self._bins - 1)
        return self._operate(images, _one_of(len(OPERATIONS) - 1, which), level, direction)


class AutoAugment(_Policy):
    """Apply one of a learned policy's 25 pairs of operations, each with its own probability.

    The policies are from "AutoAugment" by Cubuk, Zoph, Mané, Vasudevan and Le (2018).
    """

    def __init__(
        self,
        policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET,
        interpolation: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__("interpolation", interpolation, fill_value)
        steps = learned.steps(checks.member("policy", policy, AutoAugmentPolicy))
        table = [(OPERATIONS.index(name), prob, level) for name, prob, level in steps]
        self._pairs = np.array(table).reshape(-1, 2, 3)

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        which, *uniform = draws[0].uniform(5).T
        pairs = self._pairs[_one_of(len(self._pairs), which)]
        for step in range(2):
            operation, prob, level = pairs[:, step].T
            chosen = operation.astype(np.int64) * (uniform[2 * step] < prob)
            images = self._operate(images, chosen, level, uniform[2 * step + 1])
        return images


def _one_of(count: int, uniform: Array) -> Array:
    return (uniform * count).astype(np.int64)
