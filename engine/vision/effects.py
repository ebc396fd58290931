"""Edits that need a whole image, as the pixel kernel takes them: some numbers for each row."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...schema.types import Array

_NUMBERS = 10


class Kind(IntEnum):
    """In the order of `effects.h`. Each comment names the arguments."""

    NOTHING = 0
    SOLARIZE = 1  # The lowest and the highest level to invert.
    POSTERIZE = 2  # The bits to keep.
    BRIGHTNESS = 3  # A factor.
    CONTRAST = 4  # A factor.
    AUTO_CONTRAST = 5  # The percentage to cut off. The data flags levels to ignore.
    EQUALIZE = 6
    COLOUR = 7  # A factor.
    SHARPNESS = 8  # A factor.
    BLUR = 9  # The radii, and then the standard deviations.
    JITTER = 10  # The order of the four adjustments, and then their amounts.
    WARP = 11  # The method, the source's size and the matrix. The data is the fill.


class Effect(NamedTuple):
    numbers: Array
    data: Array | None = None

    @classmethod
    def of(
        cls, rows: int, kind: Kind | Array, *arguments: float | Array, data: Array | None = None
    ) -> Effect:
        """The kind and each argument are one value for all rows, or one for each."""
        numbers = np.zeros((rows, _NUMBERS))
        for index, values in enumerate((kind, *arguments)):
            numbers[:, index] = values
        return cls(numbers, data)

    def only(self, chosen: Array) -> Effect:
        """The same effect on the rows that are flagged, and nothing on the others."""
        return self._replace(numbers=np.where(chosen[:, None], self.numbers, Kind.NOTHING))

    def take(self, rows: list[int]) -> Effect:
        return self._replace(numbers=self.numbers[rows])
