"""Edits that are noted for a whole column of images, and then carried out in a single pass.

One pass can crop, resize, crop or pad, flip, change values and transpose. An edit that does not fit
into the pending pass renders that first, so the result never depends on how edits were grouped.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ...schema import arrays
from ...schema.types import Array, DType
from ..blocks import columns
from ..blocks.columns import Column
from ..kernels import pixels
from . import codecs
from .sources import ImageLayout, Sources, checked_numbers

# The numbers by which the pixel kernel knows them.
NEAREST = 0
BORDERS = ("constant", "edge", "reflect", "symmetric")

# Smaller images cost less to copy out of a block than to place in their batch one by one.
_LARGE_IMAGE_BYTES = 4096


class Images(NamedTuple):
    """The `length` pixels from `start` are stretched to `scaled`, and the `size` from `offset` are
    shown, perhaps `flipped`. Each of these arrays holds a (y, x) pair for every row.
    """

    sources: Sources
    start: Array
    length: Array
    scaled: Array
    offset: Array
    size: Array
    flipped: Array
    method: int | None = None
    border: str | None = None
    fill: Array | None = None
    # What each byte becomes, as an image of 256 pixels.
    table: Array | None = None
    planar: bool = False

    @classmethod
    def whole(cls, sources: Sources) -> Images:
        sizes, zeros = sources.sizes, np.zeros_like(sources.sizes)
        return cls(sources, zeros, sizes, sizes, zeros, sizes, zeros)

    @classmethod
    def of(cls, value: Images | Column) -> Images:
        """`value`, ready for an edit. Transposed images are taken for what their shape now says."""
        if isinstance(value, Images) and not value.planar:
            return value
        return cls.whole(Sources.of_pixels(rendered(value)))

    def crop(self, corner: Array, size: Array) -> Images:
        """Keep a box that lies within the image."""
        size = np.broadcast_to(size, self.size.shape)
        corner = np.where(self.flipped, self.size - size - corner, corner)
        if self.method is None and self.border is None:
            return self._replace(start=self.start + corner, length=size, scaled=size, size=size)
        return self._replace(offset=self.offset + corner, size=size)

    def pad(self, before: Array, after: Array, border: str, fill: Sequence[int]) -> Images:
        if not before.any() and not after.any():
            return self
        if self.border or self.table is not None or (self.size != self.scaled).any():
            return self._flushed().pad(before, after, border, fill)
        size = self.size + before + after
        codecs.check_limit(size)
        offset = -np.where(self.flipped, after, before)
        pixel = _pixel(tuple(fill), self.sources.layout) if border == "constant" else None
        return self._replace(offset=offset, size=size, border=border, fill=pixel)

    def resize(self, size: Array, method: int) -> Images:
        if self.method is not None or self.border or self.table is not None or self.flipped.any():
            return self._flushed().resize(size, method)
        size = np.broadcast_to(size, self.size.shape)
        codecs.check_limit(size)
        resized = self._replace(scaled=size, size=size, method=method)
        if method == NEAREST or self.sources.layout.dtype == np.uint8:
            return resized
        return Images.of(resized._rendered_as_doubles())

    def flip(self, axis: int, chosen: Array) -> Images:
        flipped = self.flipped.copy()
        flipped[:, axis] ^= chosen
        return self._replace(flipped=flipped)

    def transpose(self) -> Images:
        """Put the channels before the height and width."""
        return self._replace(planar=True)

    def with_channel_axis(self) -> Images:
        layout = self.sources.layout
        layout = layout._replace(channels=(layout.channel_count,))
        return self._replace(sources=self.sources._replace(layout=layout))

    def render(self, batch_size: int | None = None) -> Array | list[Array]:
        """New arrays: if all the images have one size, a single one or one for each batch."""
        sources, layout = self.sources, self.sources.layout
        outputs = self._allocate(batch_size)
        fields = (self.start, self.length, self.scaled, self.offset, self.size, self.flipped)
        axes = np.empty((len(self.size), 2, len(fields)), np.int64)
        for index, field in enumerate(fields):
            axes[..., index] = field
        render = partial(
            pixels.render,
            frames=math.prod(layout.frames),
            method=self.method or NEAREST,
            border=BORDERS.index(self.border or "constant"),
            fill=np.zeros(layout.channel_count, layout.dtype) if self.fill is None else self.fill,
            table=None if self.table is None else np.ascontiguousarray(self.table.T),
            planar=self.planar,
        )
        if not sources.encoded:
            render(sources.cells, sources.sizes, axes, outputs, are_jpegs=False)
            return outputs
        jpegs = []
        for row, file in enumerate(sources.cells):
            if codecs.is_for_kernel(file):
                jpegs.append(row)
            else:
                decoded = [codecs.decode(file)]
                render(decoded, sources.sizes[[row]], axes[[row]], [outputs[row]], are_jpegs=False)
        files, places = [sources.cells[row] for row in jpegs], [outputs[row] for row in jpegs]
        with codecs.reporting_damage():
            render(files, sources.sizes[jpegs], axes[jpegs], places, are_jpegs=True)
        return outputs

    def _allocate(self, batch_size: int | None) -> Array | list[Array]:
        dtype, frames, channels = self.sources.layout
        dtype = dtype if self.table is None else self.table.dtype
        before, after = ((*frames, *channels), ()) if self.planar else (frames, channels)
        if (self.size != self.size[0]).any():
            return [np.empty((*before, *size, *after), dtype) for size in self.size.tolist()]
        rows, shape = len(self.size), (*before, *self.size[0].tolist(), *after)
        is_large = math.prod(shape) * dtype.itemsize >= _LARGE_IMAGE_BYTES
        if not (is_large and batch_size and batch_size < rows):
            return np.empty((rows, *shape), dtype)
        sizes = (min(batch_size, rows - start) for start in range(0, rows, batch_size))
        return columns.RowsOfBatches([np.empty((size, *shape), dtype) for size in sizes])

    def _flushed(self) -> Images:
        return Images.of(self.render())

    def _rendered_as_doubles(self) -> Column:
        """The kernel interpolates only bytes and doubles."""
        layout = self.sources.layout
        double = np.dtype(np.float64)
        cells = map_arrays(self.sources.cells, lambda array: array.astype(double))
        sources = self.sources._replace(cells=cells, layout=layout._replace(dtype=double))
        return map_arrays(self._replace(sources=sources).render(), partial(_round, layout.dtype))


def rendered(value: Images | Column, batch_size: int | None = None) -> Column:
    return value.render(batch_size) if isinstance(value, Images) else value


def map_arrays(column: Column, function: Callable[[Array], Array]) -> Array | list[Array]:
    """Call `function` on stacks of cells, whose first axis counts the cells."""
    if isinstance(column, np.ndarray):
        return function(checked_numbers(column))
    return [function(checked_numbers(cell)[None])[0, ...] for cell in columns.views(column)]


@lru_cache(maxsize=64)
def _pixel(fill: tuple[int, ...], layout: ImageLayout) -> Array:
    count = layout.channel_count
    if count == 1 or len(set(fill)) == 1:
        fill = fill[:1] * count
    if len(fill) != count:
        raise ValueError(f"fill_value has {len(fill)} values, but the image {count} channels.")
    return arrays.cast_exactly(np.array(fill), layout.dtype)


def _round(dtype: DType, values: Array) -> Array:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        # The largest 64-bit integers would round up to a double that is out of range.
        highest = np.nextafter(limits.max, 0) if dtype.itemsize == 8 else limits.max
        values = np.rint(values).clip(limits.min, highest)
    return values >= 0.5 if dtype.kind == "b" else values.astype(dtype)
