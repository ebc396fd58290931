"""Rotations and other affine warps. They sample and round as Pillow's `Image.transform` does."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...engine.runtime.draws import Draws
from ...engine.vision import matrices
from ...engine.vision.boxes import Range, between
from ...engine.vision.transform import Movable, Movement
from ...schema.types import Array
from .. import arguments
from . import checks
from .utils import Inter

_METHODS = {Inter.AREA: Inter.LINEAR, Inter.PILCUBIC: Inter.CUBIC}


class Warp(Movement):
    _needs_equal_sizes = True

    def __init__(self, name: str, method: Inter, fill_value: int | Sequence[int]) -> None:
        method = checks.member(name, method, Inter)
        if method == Inter.ANTIALIAS:
            raise arguments.wrong_value(name, method, "is only for resizing")
        self._method = _METHODS.get(method, method)
        self._blends = method != Inter.NEAREST
        self._fill = checks.colour("fill_value", fill_value)


class _Drawn(Warp):
    _ranges: list[Range]

    def _values(self, rows: int, draws: Sequence[Draws]) -> Array:
        """For each range, a value for each row. A step that makes no draws takes the minimum."""
        count = len(self._ranges)
        uniform = draws[0].uniform(count) if draws else np.zeros((rows, count))
        return np.array(list(map(between, self._ranges, uniform.T)))


class RandomRotation(_Drawn):
    """Turn anticlockwise by an angle from the range `degrees`, or from (-degrees, degrees).

    The turn is about the (x, y) point `center`, or the middle. `expand=True` enlarges the result
    to hold the whole image. What is uncovered gets `fill_value`: one level or (red, green, blue).
    """

    _draw_count = 1

    def __init__(
        self,
        degrees: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__("resample", resample, fill_value)
        self._ranges = [checks.either_way("degrees", degrees)]
        self._expands = arguments.flag("expand", expand)
        self._centre = None if center is None else np.array(checks.pair("center", center))

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        size, (degrees,) = images.size, self._values(len(images.size), draws)
        # About any centre, the whole of a turned image looks the same.
        warps = matrices.rotation(size, degrees, None if self._expands else self._centre)
        if self._expands:
            warps, size = matrices.expanded(warps, size)
        return images.warp(warps, size, self._method, self._fill)


class Rotate(RandomRotation):
    """Turn anticlockwise by `degrees`. The other arguments are those of `RandomRotation`."""

    _draw_count = 0

    def __init__(
        self,
        degrees: float,
        resample: Inter = Inter.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        angle = arguments.number("degrees", degrees)
        super().__init__((angle, angle), resample, expand, center, fill_value)


class RandomAffine(_Drawn):
    """`Affine`, with each amount drawn from a (min, max) range.

    One number for `degrees` or `shear` means that much either way. `translate` and `shear` are a
    range for x alone, or four numbers: a range for x and one for y. So up to a tenth of the size
    in any direction is `translate=(-0.1, 0.1, -0.1, 0.1)`.
    """

    _draw_count = 1

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        resample: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        super().__init__("resample", resample, fill_value)
        if shear is not None and not checks.is_sequence(shear):
            shear = checks.either_way("shear", shear)
        scales = (1.0, 1.0) if scale is None else checks.limits("scale", scale)
        if scales[0] == 0:
            raise arguments.wrong_value("scale", scale, "is not positive")
        self._ranges = [
            checks.either_way("degrees", degrees),
            scales,
            *_for_each_axis("translate", translate, 1),
            *_for_each_axis("shear", shear, 180),
        ]

    def _move(self, images: Movable, draws: Sequence[Draws]) -> Movable:
        size, values = images.size, self._values(len(images.size), draws)
        shifts = values[2:4].T * size[:, ::-1]
        warps = matrices.affine(size, values[0], shifts, values[1], values[4:].T)
        return images.warp(warps, size, self._method, self._fill)


class Affine(RandomAffine):
    """Shear, scale and turn clockwise about the middle, and then shift. The size stays.

    `translate` is (x, y) in shares of the width and height. `shear` is in degrees, along x or as
    (x, y). What is uncovered gets `fill_value`: one level or (red, green, blue).
    """

    _draw_count = 0

    def __init__(
        self,
        degrees: float,
        translate: Sequence[float],
        scale: float,
        shear: float | Sequence[float],
        resample: Inter = Inter.NEAREST,
        fill_value: int | Sequence[int] = 0,
    ) -> None:
        shears = shear if checks.is_sequence(shear) else (shear, 0)
        super().__init__(
            [arguments.number("degrees", degrees)] * 2,
            np.repeat(checks.pair("translate", translate, -1, 1), 2).tolist(),
            [arguments.number("scale", scale, 0)] * 2,
            np.repeat(checks.pair("shear", shears, -180, 180), 2).tolist(),
            resample,
            fill_value,
        )


def _for_each_axis(name: str, value: object, most: float) -> list[Range]:
    ends = [0.0, 0.0] if value is None else checks.numbers(name, value, -most, most)
    if len(ends) not in (2, 4):
        raise arguments.wrong_value(name, value, "has neither two numbers nor four")
    return [checks.limits(name, pair, -most, most) for pair in (ends[:2], ends[2:] or [0, 0])]
