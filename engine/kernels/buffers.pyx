# cython: boundscheck=False, wraparound=False
"""Gathers runs of items from many buffers, such as the chunks of a memory-mapped table."""

from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

import numpy as np


cdef class Buffers:
    cdef list views
    cdef uintptr_t[::1] addresses
    cdef int64_t[::1] counts
    cdef int64_t width

    def __init__(self, buffers, int64_t width):
        cdef const uint8_t[::1] view
        cdef Py_ssize_t number
        # A view keeps its buffer alive and in place.
        self.views = [memoryview(buffer).cast("B") for buffer in buffers]
        self.addresses = np.zeros(len(self.views), np.uintp)
        self.counts = np.zeros(len(self.views), np.int64)
        self.width = width
        for number in range(len(self.views)):
            view = self.views[number]
            if view.shape[0] and width > 0:
                self.addresses[number] = <uintptr_t>&view[0]
                self.counts[number] = view.shape[0] // width

    def gather(self, const int64_t[::1] which, const int64_t[::1] starts,
               const int64_t[::1] lengths):
        cdef int64_t run, size, total = 0, runs = which.shape[0], width = self.width
        cdef const uint8_t *source
        if not runs == starts.shape[0] == lengths.shape[0]:
            raise ValueError("each run needs a buffer, a start and a length")
        for run in range(runs):
            if not 0 <= which[run] < self.counts.shape[0] or lengths[run] < 0 or (
                lengths[run] and not 0 <= starts[run] <= self.counts[which[run]] - lengths[run]
            ):
                raise IndexError("a run lies outside its buffer")
            total += lengths[run]
        result = np.empty(total * width, np.uint8)
        cdef uint8_t[::1] out = result
        cdef uint8_t *target = &out[0]
        with nogil:
            for run in range(runs):
                source = <const uint8_t *>self.addresses[which[run]] + starts[run] * width
                size = lengths[run] * width
                # A copy of a known size needs no call.
                if size == 8:
                    memcpy(target, source, 8)
                elif size == 4:
                    memcpy(target, source, 4)
                elif size:
                    memcpy(target, source, size)
                target += size
        return result
