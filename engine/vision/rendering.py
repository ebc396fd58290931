"""Carrying out the pending edits of `Images`, with the pixel kernel."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ...schema.types import Array
from ..blocks import columns
from ..kernels import pixels
from ..runtime import recycling
from ..runtime.control import current_control
from . import codecs

if TYPE_CHECKING:
    from .images import Images

# The kernel knows these by their numbers and places.
NEAREST = 0
AXIS_FIELDS = ("start", "length", "scaled", "offset", "size", "flipped")
_BORDERS = ("constant", "edge", "reflect", "symmetric")

# Smaller images cost less to copy out of a block than to place in their batch one by one.
_LARGE_IMAGE_BYTES = 4096


def render_into(images: Images, outputs: Array | list[Array]) -> None:
    cells = images.sources.cells
    if not images.sources.encoded:
        _run_kernel(images, cells, outputs, are_jpegs=False)
        return
    jpegs = []
    for row, cell in enumerate(cells):
        if codecs.is_for_kernel(cell):
            jpegs.append(row)
        else:
            decoded = cell if cell.ndim > 1 else codecs.decode(cell)
            _run_kernel(images.take([row]), [decoded], [outputs[row]], are_jpegs=False)
    rest = images if len(jpegs) == len(cells) else images.take(jpegs)
    with codecs.reporting_damage():
        _run_kernel(rest, rest.sources.cells, [outputs[row] for row in jpegs], are_jpegs=True)


def _run_kernel(
    images: Images, cells: Array | list[Array], outputs: Array | list[Array], are_jpegs: bool
) -> None:
    layout = images.sources.layout
    axes = np.empty((len(images.size), 2, len(AXIS_FIELDS)), np.int64)
    for index, name in enumerate(AXIS_FIELDS):
        axes[..., index] = getattr(images, name)
    pixels.render(
        cells,
        images.sources.sizes,
        axes,
        outputs,
        are_jpegs=are_jpegs,
        frames=math.prod(layout.frames),
        method=images.method or NEAREST,
        antialias=images.antialias,
        border=_BORDERS.index(images.border or "constant"),
        fill=np.zeros(layout.channel_count, layout.dtype) if images.fill is None else images.fill,
        effects=list(images.effects),
        table=None if images.table is None else np.ascontiguousarray(images.table.T),
        stages=np.array(images.stages) if images.stages else None,
        planar=images.planar,
    )


def allocate(images: Images, batch_size: int | None) -> Array | list[Array]:
    dtype, frames, channels = images.layout
    values = int(images.size.prod(axis=1).sum()) * math.prod((*frames, *channels))
    current_control().check(values * dtype.itemsize)
    before, after = ((*frames, *channels), ()) if images.planar else (frames, channels)
    if (images.size != images.size[0]).any():
        return [np.empty((*before, *size, *after), dtype) for size in images.size.tolist()]
    rows, shape = len(images.size), (*before, *images.size[0].tolist(), *after)
    is_large = math.prod(shape) * dtype.itemsize >= _LARGE_IMAGE_BYTES
    if not (is_large and batch_size and batch_size < rows):
        return recycling.empty((rows, *shape), dtype)
    sizes = (min(batch_size, rows - start) for start in range(0, rows, batch_size))
    return columns.RowsOfBatches([recycling.empty((size, *shape), dtype) for size in sizes])
