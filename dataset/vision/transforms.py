"""The contents of `feedline.dataset.vision`, under the name that MindSpore 2 scripts import."""

from .colour import Normalize, RandomColorAdjust, RandomErasing, Rescale, ToTensor
from .decoding import Decode, RandomCropDecodeResize
from .geometry import (
    HWC2CHW,
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
)
from .options import Border, Inter

__all__ = [
    "HWC2CHW",
    "Border",
    "CenterCrop",
    "Decode",
    "Inter",
    "Normalize",
    "Pad",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Rescale",
    "Resize",
    "ToTensor",
]
