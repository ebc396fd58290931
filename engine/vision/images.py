"""Edits that are noted for a whole column of images, and then carried out in a single pass.

One pass can crop, resize, crop or pad, flip, apply effects, change values and transpose. An edit
that does not fit into the pending pass renders that first, so the result never depends on how edits
were grouped.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ...schema import arrays
from ...schema.types import Array, DType
from ..blocks import columns
from ..blocks.columns import Column
from . import codecs, rendering
from .effects import Effect, Kind
from .rendering import NEAREST
from .sources import ImageLayout, Sources, checked_numbers

# These keep the fixed-point coordinates of a warp within 64 bits.
_LARGEST_WARP = np.array([1e5, 1e5, 1e13])
_NO_WARP = np.eye(2, 3)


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
    antialias: bool = False
    border: str | None = None
    fill: Array | None = None
    effects: tuple[Effect, ...] = ()
    # What each byte becomes, as an image of 256 pixels.
    table: Array | None = None
    # For each change of values, the factors, shifts and divisors with which it filled the table.
    stages: tuple[Array, ...] = ()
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

    @property
    def layout(self) -> ImageLayout:
        """That of the images as they will be."""
        layout = self.sources.layout
        return layout if self.table is None else layout._replace(dtype=self.table.dtype)

    @property
    def _changes_values(self) -> bool:
        return self.table is not None or bool(self.effects)

    def crop(self, corner: Array, size: Array) -> Images:
        """Keep a box that lies within the image."""
        if self.effects:
            return self._flushed().crop(corner, size)
        size = np.broadcast_to(size, self.size.shape)
        corner = np.where(self.flipped, self.size - size - corner, corner)
        if self.method is None and self.border is None:
            return self._replace(start=self.start + corner, length=size, scaled=size, size=size)
        return self._replace(offset=self.offset + corner, size=size)

    def pad(self, before: Array, after: Array, border: str, fill: Sequence[int]) -> Images:
        if not before.any() and not after.any():
            return self
        if self.border or self._changes_values or (self.size != self.scaled).any():
            return self._flushed().pad(before, after, border, fill)
        size = self.size + before + after
        codecs.check_limit(size)
        offset = -np.where(self.flipped, after, before)
        pixel = _pixel(tuple(fill), self.sources.layout) if border == "constant" else None
        return self._replace(offset=offset, size=size, border=border, fill=pixel)

    def resize(self, size: Array, method: int, antialias: bool) -> Images:
        """With `antialias`, the method is Pillow's of that name, and otherwise OpenCV's."""
        if self.method is not None or self.border or self._changes_values or self.flipped.any():
            return self._flushed().resize(size, method, antialias)
        size = np.broadcast_to(size, self.size.shape)
        codecs.check_limit(size)
        resized = self._replace(scaled=size, size=size, method=method, antialias=antialias)
        if method == NEAREST or self.sources.layout.dtype == np.uint8:
            return resized
        return resized._rendered_as_doubles()

    def warp(self, warps: Array, size: Array, method: int, fill: Sequence[int]) -> Images:
        """Each of `warps` takes a place in the result, which has that `size`, to its source."""
        if not (abs(warps) <= _LARGEST_WARP).all():
            raise ValueError("The scale or shear is so extreme that it flattens the image.")
        # The kernel keeps an image's size, so another size is reached by padding and cropping.
        images = self.pad(np.zeros_like(size), np.maximum(size - self.size, 0), "edge", ())
        layout = images.layout
        pixel = _pixel(tuple(fill), layout)
        is_exact = method == NEAREST or layout.dtype == np.uint8
        arguments = method, *self.size.T, *warps.reshape(-1, 6).T
        data = pixel if is_exact else pixel.astype(np.float64)
        effect = Effect.of(len(size), Kind.WARP, *arguments, data=data)
        effect = effect.only((warps != _NO_WARP).any(axis=(1, 2)))
        images = images.with_effect(effect) if is_exact else images.filter(effect)
        return images if (images.size == size).all() else images.crop(np.zeros_like(size), size)

    def with_effect(self, effect: Effect) -> Images:
        """The caller has checked that the effect takes images of this `layout`."""
        images = self if self.table is None else self._flushed()
        return images._replace(effects=(*images.effects, effect))

    def filter(self, effect: Effect) -> Images:
        """An effect that blends pixels of any type."""
        if self.layout.dtype == np.uint8:
            return self.with_effect(effect)
        return self._flushed().with_effect(effect)._rendered_as_doubles()

    def change_levels(self, effect: Effect) -> Images:
        """An effect on the 256 levels of a grey or RGB image."""
        layout = self.layout
        if layout.dtype != np.uint8 or layout.channel_count not in (1, 3):
            advice = "Put this step before Normalize, Rescale, ToTensor and HWC2CHW."
            if layout.dtype == np.uint8 and layout.channel_count in (2, 4):
                advice = "Drop the alpha channel first, as Decode() does."
            elif layout.dtype.kind != "f" and layout.dtype != np.uint8:
                advice = "Map the pixels to uint8 levels from 0 to 255 first."
            raise ValueError(
                "Expected a uint8 image of shape (..., height, width, 1 or 3), but found "
                f"{layout.dtype} with {layout.channel_count} channels. {advice}"
            )
        return self.with_effect(effect)

    def flip(self, axis: int, chosen: Array) -> Images:
        if self.effects:
            return self._flushed().flip(axis, chosen)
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

    def take(self, rows: list[int]) -> Images:
        cells, sizes = [self.sources.cells[row] for row in rows], self.sources.sizes[rows]
        return self._replace(
            sources=self.sources._replace(cells=cells, sizes=sizes),
            effects=tuple(effect.take(rows) for effect in self.effects),
            **{name: getattr(self, name)[rows] for name in rendering.AXIS_FIELDS},
        )

    def render(self, batch_size: int | None = None) -> Array | list[Array]:
        """New arrays: if all the images have one size, a single one or one for each batch."""
        outputs = rendering.allocate(self, batch_size)
        rendering.render_into(self, outputs)
        return outputs

    def _flushed(self) -> Images:
        return Images.of(self.render())

    def _rendered_as_doubles(self) -> Images:
        """The kernel interpolates only bytes and doubles."""
        layout = self.sources.layout
        double = np.dtype(np.float64)
        cells = map_arrays(self.sources.cells, lambda array: array.astype(double))
        sources = self.sources._replace(cells=cells, layout=layout._replace(dtype=double))
        doubles = self._replace(sources=sources).render()
        return Images.of(map_arrays(doubles, partial(rounded, layout.dtype)))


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
    try:
        return arrays.cast_exactly(np.array(fill), layout.dtype)
    except ValueError:
        raise ValueError(f"Pixels of {layout.dtype} cannot hold the fill {list(fill)}.") from None


def rounded(dtype: DType, values: Array) -> Array:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        # The largest 64-bit integers would round up to a double that is out of range.
        highest = np.nextafter(limits.max, 0) if dtype.itemsize == 8 else limits.max
        values = np.rint(values).clip(limits.min, highest)
    return values >= 0.5 if dtype.kind == "b" else values.astype(dtype, copy=False)
