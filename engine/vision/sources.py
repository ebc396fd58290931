"""A column of images as it arrives: pixels or encoded files, in any of a column's forms."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...schema.types import Array, DType, type_name, type_of
from ..blocks import columns
from ..blocks.columns import Column
from ..blocks.exporting import LISTED_ADVICE, CellList
from . import codecs


class UnlikeImagesError(Exception):
    """The cells differ in more than height and width, so they must go one at a time."""


class ImageLayout(NamedTuple):
    """A cell's type, and the parts of its shape before and after its height and width."""

    dtype: DType
    frames: tuple[int, ...]
    channels: tuple[int, ...]

    @property
    def channel_count(self) -> int:
        return self.channels[0] if self.channels else 1


class Sources(NamedTuple):
    """Among `encoded` cells, one with three axes has been decoded already."""

    cells: Array | list[Array]
    sizes: Array
    layout: ImageLayout
    encoded: bool = False

    @classmethod
    def of_pixels(cls, column: Column) -> Sources:
        if isinstance(column, np.ndarray):
            layout, size = _examine(columns.cell_at(column, 0))
            return cls(_packed(column), np.full((len(column), 2), size, np.int64), layout)
        cells = list(columns.views(column))
        layouts, sizes = zip(*map(_examine, cells), strict=True)
        if len(set(layouts)) > 1:
            raise UnlikeImagesError
        return cls([_packed(cell) for cell in cells], np.array(sizes, np.int64), layouts[0])

    @classmethod
    def of_files(cls, column: Column) -> Sources:
        files = [codecs.file_bytes(cell) for cell in columns.views(column)]
        return cls(files, codecs.measure(files), ImageLayout(np.dtype(np.uint8), (), (3,)), True)


def checked_numbers(cell: Any) -> Array:
    if isinstance(cell, CellList):
        raise TypeError(LISTED_ADVICE)
    if not isinstance(cell, np.ndarray):
        raise TypeError(f"Expected an image, but found a {type(cell).__name__}.")
    if cell.dtype.kind not in "biuf":
        found, advice = type_name(type_of(cell)), "An encoded image needs Decode first."
        if found == "string":
            advice = "If it is a path, map it to the file's bytes, and Decode those."
        raise TypeError(f"Expected an image, but found {found}. {advice}")
    return cell


def checked_image(cell: Any) -> Array:
    image = checked_numbers(cell)
    if image.ndim < 2 or 0 in image.shape[-3:]:
        hint = " An encoded image needs Decode first." if image.ndim == 1 else ""
        raise ValueError(
            "Expected an image of shape (height, width) or (..., height, width, channels), "
            f"but found shape {image.shape}.{hint}"
        )
    return image


def _examine(cell: Any) -> tuple[ImageLayout, tuple[int, ...]]:
    shape = checked_image(cell).shape
    if len(shape) == 2:
        return ImageLayout(cell.dtype, (), ()), shape
    return ImageLayout(cell.dtype, shape[:-3], shape[-1:]), shape[-3:-1]


def _packed(array: Array) -> Array:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()
