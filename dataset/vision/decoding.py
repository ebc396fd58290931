"""Transforms that take encoded images: bytes, or 1-D arrays of uint8 or int8."""

from __future__ import annotations

from collections.abc import Sequence

from ...engine.blocks.columns import Column
from ...engine.runtime.draws import Draws
from ...engine.vision.images import Images
from ...engine.vision.transform import ImageTransform
from .. import arguments
from .geometry import RandomResizedCrop


class Decode(ImageTransform):
    """Decode to RGB bytes of shape (height, width, 3), whatever the file's format and colours.

    Transparency is ignored, and so is EXIF rotation except in a TIFF. A cut or damaged file, or one
    of over 80 million pixels, is an error. The result is an array even with `to_pil=True`.
    """

    _takes_several_columns = _decodes = True

    def __init__(self, to_pil: bool = False, *, rgb: bool = True) -> None:
        arguments.flag("to_pil", to_pil)
        if not arguments.flag("rgb", rgb):
            raise ValueError("Argument rgb must be True: images are always decoded to RGB.")

    def _edit(self, value: Images | Column, draws: Sequence[Draws]) -> Images:
        return Images.of(value)


class RandomCropDecodeResize(RandomResizedCrop):
    """`Decode`, then `RandomResizedCrop`. Of a JPEG, little more than the box is decoded."""

    _decodes = True
