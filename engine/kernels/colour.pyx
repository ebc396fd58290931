# cython: boundscheck=False, wraparound=False, cdivision=True
"""Brightness, contrast, saturation and hue. Each loop is simple enough to be vectorized."""

from libc.math cimport INFINITY, copysignf, fabsf
from libc.stdint cimport int64_t, uint8_t

import numpy as np

ctypedef fused Value:
    uint8_t
    float

cdef enum:
    BRIGHTNESS, CONTRAST, SATURATION, HUE

cdef struct Planes:
    float *red
    float *green
    float *blue
    Py_ssize_t size
    float lowest, highest


cdef inline float clip(float value, float lowest, float highest) noexcept nogil:
    return min(max(value, lowest), highest)


cdef inline float grey_at(Planes image, Py_ssize_t i) noexcept nogil:
    return <float>0.299 * image.red[i] + <float>0.587 * image.green[i] + <float>0.114 * image.blue[i]


cdef float mean_grey(Planes image) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(image.size):
        total += grey_at(image, i)
    return total / image.size


cdef void blend(Planes image, float factor, float level, float grey_share) noexcept nogil:
    """Move each pixel away from `level` plus a share of its own grey, by `factor`."""
    cdef Py_ssize_t i
    cdef float base, rest = 1 - factor
    for i in range(image.size):
        base = (level + grey_share * grey_at(image, i)) * rest
        image.red[i] = clip(image.red[i] * factor + base, image.lowest, image.highest)
        image.green[i] = clip(image.green[i] * factor + base, image.lowest, image.highest)
        image.blue[i] = clip(image.blue[i] * factor + base, image.lowest, image.highest)


cdef inline float depth(float hue, float peak) noexcept nogil:
    """How far a primary falls from the brightest channel. Hues are in sixths of a turn."""
    cdef float ahead = hue - peak + <float>12
    cdef float distance = fabsf(ahead - 6 * <int>((ahead + <float>3) * <float>(1.0 / 6)))
    return (fabsf(distance - <float>1) - fabsf(distance - <float>2) + <float>1) * <float>0.5


cdef void turn_hue(Planes image, float turns) noexcept nogil:
    cdef Py_ssize_t i
    cdef float red, green, blue, top, bottom, from_red, hue
    for i in range(image.size):
        red, green, blue = image.red[i], image.green[i], image.blue[i]
        top, bottom = max(red, green, blue), min(red, green, blue)
        from_red = (top - red) + (green - bottom) + (blue - bottom)
        hue = copysignf(from_red / (top - bottom + <float>1e-30), green - blue) + <float>6 * turns
        image.red[i] = top - (top - bottom) * depth(hue, 0)
        image.green[i] = top - (top - bottom) * depth(hue, 2)
        image.blue[i] = top - (top - bottom) * depth(hue, 4)


def adjust(
    const Value[:, ::1] pixels, const int64_t[:] order, const double[:] amounts, Value[:, ::1] out
):
    if pixels.shape[0] != out.shape[0] or not pixels.shape[1] == out.shape[1] == 3:
        raise ValueError("The input and the output must both have the shape (count, 3).")
    cdef Py_ssize_t size = pixels.shape[0], i, step
    cdef const Value *source = &pixels[0, 0]
    cdef Value *target = &out[0, 0]
    cdef float[:, ::1] planes = np.empty((3, size), np.float32)
    cdef Planes image = Planes(&planes[0, 0], &planes[1, 0], &planes[2, 0], size, 0, 255)
    cdef float amount, rounding = 0.5
    if Value is float:
        image.lowest, image.highest, rounding = -INFINITY, INFINITY, 0
    with nogil:
        for i in range(size):
            image.red[i] = source[3 * i]
            image.green[i] = source[3 * i + 1]
            image.blue[i] = source[3 * i + 2]
        for step in range(order.shape[0]):
            amount = amounts[order[step]]
            if order[step] == HUE:
                if amount != 0:
                    turn_hue(image, amount)
            elif amount != 1:
                blend(
                    image,
                    amount,
                    mean_grey(image) if order[step] == CONTRAST else 0,
                    order[step] == SATURATION,
                )
        for i in range(size):
            target[3 * i] = <Value>(image.red[i] + rounding)
            target[3 * i + 1] = <Value>(image.green[i] + rounding)
            target[3 * i + 2] = <Value>(image.blue[i] + rounding)
