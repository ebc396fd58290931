# cython: boundscheck=False, wraparound=False
"""Copies many runs of items at once. NumPy would need an index for every item."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from ...schema.offsets import spans


def copy_spans(source, starts, lengths, target, slots):
    if source.dtype != target.dtype or source.dtype.hasobject:
        target[spans(slots, lengths)] = source[spans(starts, lengths)]
        return
    if source.shape[1:] != target.shape[1:] or not target.flags.c_contiguous:
        raise ValueError("the target must be contiguous, with items of the source's shape")
    if source.size and target.size:
        copy_bytes(as_bytes(np.ascontiguousarray(source)), starts, lengths, as_bytes(target), slots)


cdef as_bytes(array):
    return array.reshape(len(array), -1).view(np.uint8)


cdef copy_bytes(
    const uint8_t[:, ::1] source,
    const int64_t[:] starts,
    const int64_t[:] lengths,
    uint8_t[:, ::1] target,
    const int64_t[:] slots,
):
    cdef Py_ssize_t i, item = source.shape[1]
    if not starts.shape[0] == lengths.shape[0] == slots.shape[0]:
        raise ValueError("each span needs a start, a length and a slot")
    with nogil:
        for i in range(lengths.shape[0]):
            if not (
                lengths[i] >= 0
                and 0 <= starts[i] <= source.shape[0] - lengths[i]
                and 0 <= slots[i] <= target.shape[0] - lengths[i]
            ):
                raise IndexError("a span lies outside its array")
            memcpy(&target[slots[i], 0], &source[starts[i], 0], lengths[i] * item)
