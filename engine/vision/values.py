"""Edits that change each value by itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ...schema.types import Array
from ..blocks.columns import Column
from .effects import Effect, Kind
from .images import Images, map_arrays, rendered
from .sources import checked_image

_EVERY_BYTE = np.arange(256, dtype=np.uint8)


def stage(factor: ArrayLike = 1, shift: ArrayLike = 0, divisor: ArrayLike = 1) -> Array:
    """`(x * factor + shift) / divisor`, for three channels."""
    return np.array([np.resize(each, 3) for each in (factor, shift, divisor)], np.float32)


def map_values(
    value: Images | Column,
    function: Callable[[Array], Array],
    formula: Array,
    planar: bool | None = None,
) -> Images | Column:
    """Apply a function of each value and its channel, which broadcasts along the last axis.

    `planar` says whether the channels come before the height and width, or is None if they do not
    matter. On bytes the function only fills a table, in which the pending pass looks values up.
    `formula` is the function as a `stage`, which the pass may compute where that is quicker.
    """
    if isinstance(value, Images) and planar not in (None, value.planar):
        value = value.render()
    if not isinstance(value, Images) and not planar and _are_byte_images(value):
        value = Images.of(value)
    if isinstance(value, Images) and value.sources.layout.dtype == np.uint8:
        table = value.table
        if table is None:
            table = _EVERY_BYTE[:, None].repeat(value.sources.layout.channel_count, axis=1)
        return value._replace(table=function(table), stages=(*value.stages, formula))
    return map_arrays(rendered(value), partial(_with_channels_last, function, planar))


def greyed(value: Images | Column, channels: int = 1) -> Images | Column:
    """Pillow's grey levels, in each of so many channels."""
    images = Images.of(value).with_channel_axis()
    grey = images.change_levels(Effect.of(len(images.size), Kind.COLOUR, 0))
    if grey.layout.channel_count == channels:
        return grey
    return map_arrays(grey.render(), lambda stack: stack[..., :1].repeat(channels, axis=-1))


def _are_byte_images(column: Column) -> bool:
    if not isinstance(column, np.ndarray) or column.dtype != np.uint8:
        return False
    # With more channels than that, the table could be larger than the images.
    return column.size > 0 and (column.ndim == 3 or (column.ndim > 3 and column.shape[-1] <= 4))


def _with_channels_last(
    function: Callable[[Array], Array], planar: bool | None, stack: Array
) -> Array:
    if planar is None:
        return function(stack)
    checked_image(stack[0, ...])
    if stack.ndim == 3:
        return function(stack[..., None])[..., 0]
    if not planar:
        return function(stack)
    return np.ascontiguousarray(np.moveaxis(function(np.moveaxis(stack, -3, -1)), -1, -3))
