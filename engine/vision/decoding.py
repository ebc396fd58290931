"""From a column of encoded images, or of lists of them, to pixels that are asked for."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...schema.ragged import Ragged
from ...schema.types import Array
from ..blocks import columns
from ..blocks.columns import Column
from . import codecs
from .images import Images
from .sources import Sources
from .values import greyed

MODES = ("RGB", "GRAY", "UNCHANGED")


class Decoding(NamedTuple):
    mode: str = "RGB"
    turns_upright: bool = False
    all_frames: bool = False

    def images(self, column: Column) -> Images | Column:
        """Single RGB images stay pending, so that only what is shown of them is decoded."""
        cells = list(columns.views(column))
        images: Images | Column
        if self.all_frames or any(map(_is_list, cells)):
            images = [self._clip(cell) for cell in cells]
        else:
            images = self._stills([codecs.file_bytes(cell) for cell in cells])
        return greyed(images) if self.mode == "GRAY" else images

    def masks(self, column: Images | Column) -> Images | Column:
        """The same for a column of masks, which may be decoded already."""
        if isinstance(column, Images) or np.ndim(columns.cell_at(column, 0)) > 1:
            return column
        return self._replace(mode="UNCHANGED").images(column)

    def _stills(self, files: list[Array]) -> Images | list[Array]:
        sources = Sources.of_files(files)
        if self.mode == "UNCHANGED":
            return [self._upright(file, codecs.decode(file, to_rgb=False)) for file in files]
        for row, file in enumerate(files if self.turns_upright else ()):
            if (orientation := codecs.orientation(file)) != 1:
                pixels = Images.whole(Sources.of_files([file])).render()[0]
                sources.cells[row] = np.ascontiguousarray(_turned(pixels, orientation))
                sources.sizes[row] = sources.cells[row].shape[:2]
        return Images.whole(sources)

    def _clip(self, cell: Any) -> Array:
        if _is_list(cell):
            frames = self._frames(list(map(codecs.file_bytes, columns.views(cell))))
        else:
            file = codecs.file_bytes(cell)
            if not self.all_frames:
                return self._frames([file])[0]
            if codecs.is_for_kernel(file):
                frames = self._frames([file])
            else:
                pages = codecs.decode_frames(file, to_rgb=self.mode != "UNCHANGED")
                frames = [self._upright(file, page) for page in pages]
        if len(shapes := sorted({frame.shape for frame in frames})) > 1:
            raise ValueError(f"The frames of a clip have the shapes {shapes[0]} and {shapes[1]}.")
        return np.stack([np.atleast_3d(frame) for frame in frames])

    def _frames(self, files: list[Array]) -> list[Array]:
        stills = self._stills(files)
        return list(stills.render() if isinstance(stills, Images) else stills)

    def _upright(self, file: Array, pixels: Array) -> Array:
        return _turned(pixels, codecs.orientation(file)) if self.turns_upright else pixels


def _is_list(cell: Any) -> bool:
    """A list of one byte string is a single image, as TFRecord files give them."""
    if isinstance(cell, Ragged):
        return len(cell) > 0
    return isinstance(cell, np.ndarray) and cell.dtype.kind in "OS" and cell.shape[:1] > (1,)


def _turned(pixels: Array, orientation: int) -> Array:
    """Orientations above 4 swap the axes, and then flip as the first four do."""
    if orientation > 4:
        pixels, orientation = pixels.swapaxes(0, 1), orientation - 4
    return pixels[:: -1 if orientation > 2 else 1, :: -1 if orientation in (2, 3) else 1]
