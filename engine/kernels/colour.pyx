# cython: boundscheck=False, wraparound=False
"""Changes the brightness, contrast, saturation and hue of one image, without the GIL."""

from libc.stdint cimport int64_t, uint8_t

import numpy as np

cdef extern from "include/vision/colour.h" nogil:
    enum: ADJUSTMENTS

    ctypedef struct Adjustment:
        const void *source
        void *target
        float *planes
        int64_t size
        int on_bytes
        const int64_t *order
        const double *amounts

    void choose_cpu_features()
    void adjust_colours(Adjustment job)

ctypedef fused Value:
    uint8_t
    float

choose_cpu_features()


def adjust(
    const Value[:, ::1] pixels,
    const int64_t[::1] order,
    const double[::1] amounts,
    Value[:, ::1] out,
):
    cdef Py_ssize_t size = pixels.shape[0]
    if size != out.shape[0] or not pixels.shape[1] == out.shape[1] == 3:
        raise ValueError("The input and the output must both have the shape (count, 3).")
    if amounts.shape[0] != ADJUSTMENTS or sorted(order) != list(range(ADJUSTMENTS)):
        raise ValueError("Each adjustment needs an amount, and a place in the order.")
    cdef float[::1] planes = np.empty(3 * size, np.float32)
    cdef Adjustment job = Adjustment(
        &pixels[0, 0], &out[0, 0], &planes[0], size, sizeof(Value) == 1, &order[0], &amounts[0]
    )
    with nogil:
        adjust_colours(job)
