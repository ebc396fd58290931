# cython: boundscheck=False, wraparound=False
"""Joins the ids of many texts in one pass. NumPy would wait for the GIL once for every text."""

cimport numpy as cnp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t

import numpy as np

cnp.import_array()

ctypedef fused Id:
    uint32_t
    uint64_t


cdef uint64_t narrow(const Id *ids, Py_ssize_t count, int32_t *target) noexcept nogil:
    """Gives every bit that any id has."""
    cdef Py_ssize_t i
    cdef Id bits = 0
    for i in range(count):
        bits |= ids[i]
        target[i] = <int32_t>ids[i]
    return bits


def join_ids(each, const int32_t[::1] before, const int32_t[::1] after, Py_ssize_t limit):
    cdef tuple held = tuple(each)
    cdef Py_ssize_t i, count, added = before.shape[0] + after.shape[0]
    cdef cnp.ndarray ids
    offsets = np.zeros(len(held) + 1, np.int64)
    cdef int64_t[::1] starts = offsets
    cdef size_t[::1] addresses = np.empty(len(held), np.uintp)
    cdef char[::1] widths = np.empty(len(held), np.byte)
    for i, ids in enumerate(held):
        if ids.ndim != 1 or not cnp.PyArray_ISCARRAY_RO(ids) or not cnp.PyArray_ISINTEGER(ids):
            raise TypeError("ids must be contiguous arrays of integers")
        if cnp.PyArray_ITEMSIZE(ids) < 4:
            raise TypeError("ids must have 32 or 64 bits")
        addresses[i], widths[i] = <size_t>ids.data, cnp.PyArray_ITEMSIZE(ids)
        starts[i + 1] = starts[i] + added + min(ids.shape[0], max(limit, 0))

    cdef cnp.ndarray values = np.empty(offsets[len(held)], np.int32)
    cdef int32_t *target = <int32_t *>values.data
    cdef uint64_t bits = 0
    with nogil:
        for i in range(addresses.shape[0]):
            count = starts[i + 1] - starts[i] - added
            narrow(<const uint32_t *>&before[0], before.shape[0], target)
            target += before.shape[0]
            if widths[i] == 4:
                bits |= narrow(<const uint32_t *>addresses[i], count, target)
            else:
                bits |= narrow(<const uint64_t *>addresses[i], count, target)
            narrow(<const uint32_t *>&after[0], after.shape[0], target + count)
            target += count + after.shape[0]
    if bits > INT32_MAX:
        largest = max([int(array[:limit].max(initial=0)) for array in held])
        raise ValueError(f"the token id {largest} does not fit int32")
    return values, offsets
