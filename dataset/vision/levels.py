"""Transforms that give each level of a uint8 image a new one, exactly as Pillow's `ImageOps` do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision.effects import Effect, Kind
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from ...schema.types import Array
from .. import arguments
from . import checks


class LevelChange(ImageTransform):
    """One effect, on every row or on a share of them."""

    _kind: Kind
    _amounts: Sequence[float] = ()
    _data: Array | None = None
    _prob: float | None = None

    def _sometimes(self, prob: object) -> None:
        self._prob, self._draw_count = arguments.number("prob", prob, 0, 1), 1

    def _arguments(self, draws: Sequence[Draws]) -> Sequence[float | Array]:
        return self._amounts

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        images = Images.of(value)
        effect = Effect.of(len(images.size), self._kind, *self._arguments(draws), data=self._data)
        if self._prob is not None:
            effect = effect.only(draws[0].uniform(1)[:, 0] < self._prob)
        return images.change_levels(effect)


class AutoContrast(LevelChange):
    """Stretch each channel to the full range, less `cutoff` percent of its pixels at each end.

    `ignore` is a level, or several, that do not count, such as a background's.
    """

    _kind = Kind.AUTO_CONTRAST

    def __init__(self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None) -> None:
        self._amounts = [arguments.number("cutoff", cutoff, 0, 50)]
        if ignore is not None:
            levels = [arguments.integer("ignore", each, 0, 255) for each in checks.listed(ignore)]
            self._data = np.isin(np.arange(256), levels)


class RandomAutoContrast(AutoContrast):
    """`AutoContrast`, with probability `prob`."""

    def __init__(
        self, cutoff: float = 0.0, ignore: int | Sequence[int] | None = None, prob: float = 0.5
    ) -> None:
        super().__init__(cutoff, ignore)
        self._sometimes(prob)


class Equalize(LevelChange):
    """Make the histogram of each channel as flat as it can be."""

    _kind = Kind.EQUALIZE


class RandomEqualize(Equalize):
    """`Equalize`, with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self._sometimes(prob)


class Invert(LevelChange):
    """Replace each level with 255 less itself."""

    _kind, _amounts = Kind.SOLARIZE, (0, 255)


class RandomInvert(Invert):
    """`Invert`, with probability `prob`."""

    def __init__(self, prob: float = 0.5) -> None:
        self._sometimes(prob)


class Solarize(LevelChange):
    """Invert the levels from `threshold` up, or those within a (min, max) pair that differ."""

    _kind = Kind.SOLARIZE

    def __init__(self, threshold: float | Sequence[float]) -> None:
        ends = threshold if checks.is_sequence(threshold) else (threshold, threshold)
        lowest, highest = checks.limits("threshold", ends, 0, 255)
        self._amounts = lowest, 255 if lowest == highest else highest


class RandomSolarize(LevelChange):
    """`Solarize` between two levels that are both drawn from the (min, max) of `threshold`."""

    _kind, _draw_count = Kind.SOLARIZE, 1

    def __init__(self, threshold: Sequence[int] = (0, 255)) -> None:
        self._range = checks.whole_limits("threshold", threshold, 0, 255)

    def _arguments(self, draws: Sequence[Draws]) -> Sequence[Array]:
        lowest, highest = np.sort(_whole(self._range, draws[0].uniform(2)), axis=1).T
        return lowest, np.where(lowest == highest, 255, highest)


class Posterize(LevelChange):
    """Keep the highest `bits` of each level."""

    _kind = Kind.POSTERIZE

    def __init__(self, bits: int) -> None:
        self._amounts = [arguments.integer("bits", bits, 0, 8)]


class RandomPosterize(LevelChange):
    """`Posterize`, with a number of bits from the (min, max) of `bits`."""

    _kind, _draw_count = Kind.POSTERIZE, 1

    def __init__(self, bits: int | Sequence[int] = (8, 8)) -> None:
        ends = bits if checks.is_sequence(bits) else (bits, bits)
        self._range = checks.whole_limits("bits", ends, 1, 8)

    def _arguments(self, draws: Sequence[Draws]) -> Sequence[Array]:
        return [_whole(self._range, draws[0].uniform(1)[:, 0])]


def _whole(limits: tuple[int, int], uniform: Array) -> Array:
    return (uniform * (limits[1] - limits[0] + 1)).astype(np.int64) + limits[0]
