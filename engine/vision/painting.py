"""Edits that need finished pixels, and so end a pass."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...schema import arrays
from ...schema.types import Array
from ..blocks import columns
from ..blocks.columns import Column
from ..kernels import colour, hashing
from .images import Images, map_arrays
from .sources import checked_image


def adjust_colours(column: Column, orders: Array, amounts: Array) -> Column:
    """Adjust each image by its row of `orders` and `amounts`, as the colour kernel defines them."""
    results = map_arrays(column, lambda stack: np.empty(stack.shape, stack.dtype))
    for row, cell in enumerate(columns.views(column)):
        image = checked_image(cell)
        if image.shape[2:] != (3,) or image.dtype not in (np.uint8, np.float32):
            raise ValueError(
                "Expected a uint8 or float32 image of shape (height, width, 3), "
                f"but found {image.dtype} of shape {image.shape}."
            )
        pixels = np.ascontiguousarray(image).reshape(-1, 3)
        colour.adjust(pixels, orders[row], amounts[row], results[row].reshape(-1, 3))
    return results


def own_copy(value: Images | Column) -> Array | list[Array]:
    """Images that may be written to."""
    return value.render() if isinstance(value, Images) else map_arrays(value, np.ndarray.copy)


def planar_sizes(images: Array | list[Array]) -> Array:
    shapes = [image.shape for image in columns.views(images)]
    for shape in shapes:
        if len(shape) != 3 or 0 in shape:
            raise ValueError(f"Expected an image of shape (channels, height, width), not {shape}.")
        if shape[0] > 4 and shape[2] == 3:
            raise ValueError(
                f"Expected an image of shape (channels, height, width), but {shape} seems to have "
                "its channels last. Put HWC2CHW or ToTensor first."
            )
    return np.array(shapes, np.int64)[:, 1:]


def erase(
    image: Array, corner: Array, size: Array, levels: Sequence[int] | None, draw: float
) -> None:
    """Paint a box with a level for each channel, or with the noise that `draw` picks."""
    (top, left), (bottom, right) = corner, corner + size
    box = image[:, top:bottom, left:right]
    if levels is None:
        noise = _normal(int(draw * 2**53), box.shape)
        box[...] = noise.clip(0, None) if image.dtype.kind == "u" else noise
    elif len(levels) in (1, len(image)):
        box[...] = arrays.cast_exactly(np.array(levels), image.dtype)[:, None, None]
    else:
        raise ValueError(f"value has {len(levels)} levels, but the image {len(image)} channels.")


def _normal(key: int, shape: tuple[int, ...]) -> Array:
    """Box and Muller's method, on our own draws: NumPy's may change between versions."""
    radii, angles = hashing.uniform(key, np.arange(2), math.prod(shape)).reshape(2, *shape)
    noise: Array = np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * angles)
    return noise
