"""Painting over boxes of finished images, in place."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...schema import arrays
from ...schema.types import Array
from ..blocks import columns
from ..kernels import hashing, pixels
from .sources import UnlikeImagesError, checked_image


def sizes_of(images: Array | list[Array], is_planar: bool, advice: str = "") -> Array:
    """Each image's height and width. `advice` is for planar images that seem not to be."""
    cells = [columns.cell_at(images, row) for row in columns.samples(images)]
    shapes = [checked_image(cell).shape for cell in cells]
    for shape in shapes if is_planar else ():
        if len(shape) < 3:
            raise ValueError(f"Expected an image of shape (channels, height, width), not {shape}.")
        if shape[-3] > 4 and shape[-1] == 3:
            raise ValueError(
                f"Expected an image of shape (channels, height, width), but {shape} seems to have "
                f"its channels last. {advice}"
            )
    parts = [_split(shape, is_planar) for shape in shapes]
    if len({(c.dtype, p[0], p[2]) for c, p in zip(cells, parts, strict=True)}) > 1:
        raise UnlikeImagesError
    return np.resize(np.array([size for _, size, _ in parts], np.int64), (len(images), 2))


def erase(
    images: Array | list[Array],
    sizes: Array,
    is_planar: bool,
    boxes: tuple[Array, Array],
    levels: Sequence[int],
) -> None:
    """`boxes` is corners and ends, each of shape (rows, boxes, 2). `levels` is one for all
    channels or, if the images are planar, one for each.
    """
    first = images[0]
    frames, _, channels = _split(first.shape, is_planar)
    if len(levels) > 1 and len(levels) != frames[-1]:
        raise ValueError(f"value has {len(levels)} levels, but the image {frames[-1]} channels.")
    colours = arrays.cast_exactly(np.array(levels), first.dtype)[:, None]
    colours = colours.repeat(math.prod(channels), axis=1)
    pixels.erase(images, sizes, np.stack(boxes, axis=-1), math.prod(frames), colours)


def add_noise(image: Array, corner: Array, end: Array, draw: float) -> None:
    """Fill a box of a planar image with the standard normal noise that `draw` picks."""
    box = image[..., corner[0] : end[0], corner[1] : end[1]]
    noise = _normal(int(draw * 2**53), box.shape[-3:])
    box[...] = noise.clip(0, None) if image.dtype.kind == "u" else noise


def _split(shape: tuple[int, ...], is_planar: bool) -> tuple[tuple[int, ...], ...]:
    """The axes before the height and width, those two, and the axes after them."""
    at = len(shape) - (2 if is_planar or len(shape) == 2 else 3)
    return shape[:at], shape[at : at + 2], shape[at + 2 :]


def _normal(key: int, shape: tuple[int, ...]) -> Array:
    """Box and Muller's method, on our own draws: NumPy's may change between versions."""
    radii, angles = hashing.uniform(key, np.arange(2), math.prod(shape)).reshape(2, *shape)
    noise: Array = np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * angles)
    return noise
