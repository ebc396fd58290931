"""Checks of several columns that a step is given without `Joint`, and so takes for images."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from ...schema.types import Array
from ..blocks.columns import Column
from .images import Images

_ADVICE = "For boxes, masks or keypoints, use vision.Joint(steps, roles)."

# A table of boxes is no wider than this, and one of keypoints is not this long on both sides.
_WIDEST_BOXES = 6
_LEAST_SIDE = 32


def as_images(label: str, values: Sequence[Images | Column]) -> list[Images]:
    first = Images.of(values[0])
    try:
        return [first, *map(Images.of, values[1:])]
    except (TypeError, ValueError) as error:
        raise type(error)(f"{label} takes all its columns for images. {error} {_ADVICE}") from None


def check_equal_sizes(label: str, columns: Sequence[Images]) -> None:
    for other in columns[1:]:
        if (differs := (columns[0].size != other.size).any(axis=1)).any():
            sizes = _sizes(columns[0], other, differs)
            raise ValueError(
                f"{label} moves the same pixels of all its columns, but {sizes}. {_ADVICE}"
            )


def check_all_images(label: str, columns: Sequence[Images]) -> None:
    """Columns of different sizes pass if each is plainly an image, as for super-resolution."""
    first = columns[0]
    for other in columns[1:]:
        doubtful = (first.size != other.size).any(axis=1)
        doubtful &= ~(_is_plainly_image(first, other) & _is_plainly_image(other, first))
        if doubtful.any():
            sizes = _sizes(first, other, doubtful)
            raise ValueError(f"{label} takes all its columns for images, but {sizes}. {_ADVICE}")


def notice_blended_labels(label: str, columns: Sequence[Images]) -> None:
    layouts = {images.sources.layout for images in columns}
    if len(layouts) > 1 and any(x.dtype.kind in "biu" and x.channel_count == 1 for x in layouts):
        warnings.warn(
            f"{label} blends the values of all its columns. If the one of integers is a mask, that "
            f"invents classes. {_ADVICE}",
            stacklevel=1,
        )


def _is_plainly_image(images: Images, beside: Images) -> Array:
    layout = images.sources.layout
    if layout.channel_count > 4 and layout.channels != beside.sources.layout.channels:
        return np.zeros(len(images.size), bool)
    (height, width), (other_height, other_width) = images.size.T, beside.size.T
    is_scaled = height * other_width == width * other_height
    is_photo = layout.dtype == np.uint8 and bool(layout.channels)
    is_large = images.size.min(axis=1) >= _LEAST_SIDE
    flags: Array = is_photo | is_large | (is_scaled & (width > _WIDEST_BOXES))
    return flags


def _sizes(first: Images, other: Images, flagged: Array) -> str:
    sizes = [tuple(images.size[flagged.argmax()].tolist()) for images in (first, other)]
    return f"their sizes are {sizes[0]} and {sizes[1]}"
