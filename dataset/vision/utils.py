"""The named choices that image transforms take."""

from enum import IntEnum, StrEnum

__all__ = ["AutoAugmentPolicy", "Border", "ImageBatchFormat", "Inter"]


class Inter(IntEnum):
    """How to interpolate. `ANTIALIAS` is Pillow's Lanczos filter, and `PILCUBIC` its bicubic one.

    The others are OpenCV's, of which only `AREA` averages away detail when shrinking, unless
    `antialias=True` asks for Pillow's of the same kind.
    """

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(StrEnum):
    """What padding shows: a fill value, the edge pixel, or the image mirrored.

    `REFLECT` leaves the edge pixel out of the mirror image, and `SYMMETRIC` repeats it.
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class AutoAugmentPolicy(StrEnum):
    """The data set on which a policy of `AutoAugment` was learned."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


class ImageBatchFormat(IntEnum):
    """Whether the images of a batch have their channels last or first."""

    NHWC = 0
    NCHW = 1
