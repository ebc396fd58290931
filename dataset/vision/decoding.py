"""Transforms that take encoded images: bytes, or 1-D arrays of uint8 or int8."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision.decoding import MODES, Decoding
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from .. import arguments
from .resizing import RandomResizedCrop


class Decode(ImageTransform):
    """Decode to RGB bytes of shape (height, width, 3), whatever the file's format and colours.

    `mode="GRAY"` gives (height, width, 1). `mode="UNCHANGED"` gives what the file stores: palette
    indices, alpha and 16-bit samples, with no channel axis if there is one channel. EXIF rotation
    is ignored, except in a TIFF, unless `apply_exif_orientation` is set.

    A list of several files gives a clip, of shape (frames, height, width, channels). With
    `frames=True`, so does a list of one, and a file gives all its frames or pages.

    A cut or damaged file, or one of over 80 million pixels, is an error. `to_pil=True` is `ToPIL`.
    """

    _takes_several_columns = True

    def __init__(
        self,
        to_pil: bool = False,
        *,
        rgb: bool = True,
        mode: str = "RGB",
        apply_exif_orientation: bool = False,
        frames: bool = False,
    ) -> None:
        self._gives_pil = arguments.flag("to_pil", to_pil)
        if not arguments.flag("rgb", rgb):
            raise ValueError("Argument rgb must be True; mode chooses other channels.")
        self._decoding = Decoding(
            arguments.choice("mode", mode, MODES),
            arguments.flag("apply_exif_orientation", apply_exif_orientation),
            arguments.flag("frames", frames),
        )

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images | Column:
        return value


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode`, then `RandomResizedCrop`. Of a JPEG, little more than the box is decoded."""

    _decoding = Decoding()


class ToPIL(ImageTransform):
    """Give a PIL image to the caller, or to the next function of the same `map`.

    Built-in steps may come between, up to one that makes floats or puts the channels first. What
    leaves a `map` is always an array.
    """

    _takes_several_columns = _gives_pil = True

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value)
