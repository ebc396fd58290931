"""Random boxes, for all rows at once. Sizes and corners are (y, x) pairs."""

from __future__ import annotations

import math

import numpy as np

from ...schema.types import Array

Range = tuple[float, float]


def between(limits: Range, uniform: Array) -> Array:
    return limits[0] + (limits[1] - limits[0]) * uniform


def corner(image: Array, box: Array, uniform: Array) -> Array:
    """Each place at which the box fits is equally likely."""
    chosen: Array = (uniform * (image - box + 1)).astype(np.int64)
    return chosen


def draws_for(attempts: int) -> int:
    """How many numbers a row needs: two for the corner, and two for each attempt."""
    return 2 + 2 * attempts


def box_to_keep(image: Array, scale: Range, ratio: Range, uniform: Array) -> tuple[Array, Array]:
    """The corner and size of the first box that fits, with a log-uniform ratio.

    If none does, the box is the largest central one whose ratio is in range.
    """
    ratios = np.exp(between((math.log(ratio[0]), math.log(ratio[1])), uniform[:, 3::2]))
    found, box = _first_fit(image, between(scale, uniform[:, 2::2]), ratios, image)
    height, width = image.T
    largest = np.rint(np.stack([width / ratio[0], height * ratio[1]], axis=1))
    box = np.where(found, box, largest.clip(1, image).astype(np.int64))
    return np.where(found, corner(image, box, uniform[:, :2]), (image - box) // 2), box


def box_to_erase(image: Array, scale: Range, ratio: Range, uniform: Array) -> tuple[Array, Array]:
    """The corner and size of the first box that is smaller than the image, or else an empty one."""
    shares, ratios = between(scale, uniform[:, 2::2]), between(ratio, uniform[:, 3::2])
    found, box = _first_fit(image, shares, ratios, image - 1)
    box = np.where(found, box, 0)
    return corner(image, box, uniform[:, :2]), box


def _first_fit(image: Array, shares: Array, ratios: Array, limit: Array) -> tuple[Array, Array]:
    """Each row's first attempt, at a share of the area and a width over height, that fits."""
    widths = np.rint(np.sqrt(image.prod(axis=1, keepdims=True) * shares * ratios))
    boxes = np.stack([np.rint(widths / ratios), widths], axis=2)
    fits: Array = np.all((boxes >= 1) & (boxes <= limit[:, None]), axis=2)
    first = boxes[np.arange(len(image)), fits.argmax(axis=1)].clip(0, image)
    return np.asarray(fits.any(axis=1, keepdims=True)), first.astype(np.int64)
