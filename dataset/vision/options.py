"""The named choices that image transforms take."""

from enum import IntEnum, StrEnum


class Inter(IntEnum):
    """How to interpolate. As in OpenCV, only `AREA` averages away detail when shrinking."""

    NEAREST = 0
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4


class Border(StrEnum):
    """What padding shows: a fill value, the edge pixel, or the image mirrored.

    `REFLECT` leaves the edge pixel out of the mirror image, and `SYMMETRIC` repeats it.
    """

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"
