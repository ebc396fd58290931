"""The contents of `feedline.dataset.vision`, under the name that MindSpore 2 scripts import."""

from .colour import Normalize, RandomColorAdjust, Rescale, ToTensor
from .decoding import Decode, RandomCropDecodeResize, ToPIL
from .enhancing import (
    AdjustBrightness,
    AdjustContrast,
    AdjustSaturation,
    AdjustSharpness,
    GaussianBlur,
    Grayscale,
    RandomAdjustSharpness,
    RandomColor,
    RandomGrayscale,
    RandomSharpness,
)
from .erasing import CutOut, RandomErasing
from .geometry import (
    HWC2CHW,
    CenterCrop,
    Pad,
    RandomCrop,
    RandomHorizontalFlip,
    RandomVerticalFlip,
)
from .joint import Joint
from .levels import (
    AutoContrast,
    Equalize,
    Invert,
    Posterize,
    RandomAutoContrast,
    RandomEqualize,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
    Solarize,
)
from .mixing import CutMixBatch, MixUpBatch
from .policies import AutoAugment, RandAugment, TrivialAugmentWide
from .resizing import RandomResizedCrop, Resize, ScaleJitter
from .utils import AutoAugmentPolicy, Border, ImageBatchFormat, Inter
from .warps import Affine, RandomAffine, RandomRotation, Rotate

__all__ = [
    "HWC2CHW",
    "AdjustBrightness",
    "AdjustContrast",
    "AdjustSaturation",
    "AdjustSharpness",
    "Affine",
    "AutoAugment",
    "AutoAugmentPolicy",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "Equalize",
    "GaussianBlur",
    "Grayscale",
    "ImageBatchFormat",
    "Inter",
    "Invert",
    "Joint",
    "MixUpBatch",
    "Normalize",
    "Pad",
    "Posterize",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutoContrast",
    "RandomColor",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSharpness",
    "RandomSolarize",
    "RandomVerticalFlip",
    "Rescale",
    "Resize",
    "Rotate",
    "ScaleJitter",
    "Solarize",
    "ToPIL",
    "ToTensor",
    "TrivialAugmentWide",
]
