# cython: boundscheck=False, wraparound=False
"""Gathers rows from many arrays at once, without joining them first."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

cnp.import_array()

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void *address) noexcept nogil

cdef enum:
    # Up to this many scalars are copied in order into the CPU's cache, and then read at random.
    MOST_STAGED_ROWS = 1 << 17
    SPANS_AHEAD = 16

ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef bint are_alike(list arrays) except -1:
    """Whether all are contiguous arrays of plain data, with one type and one shape of row."""
    cdef cnp.ndarray first, array
    if not cnp.PyArray_CheckExact(arrays[0]):
        return False
    first = arrays[0]
    if not first.ndim or first.dtype.hasobject:
        return False
    for item in arrays:
        if not cnp.PyArray_CheckExact(item):
            return False
        array = item
        if not cnp.PyArray_ISCARRAY_RO(array) or array.ndim != first.ndim:
            return False
        if array.descr is not first.descr and array.descr != first.descr:
            return False
        if memcmp(array.shape + 1, first.shape + 1, (first.ndim - 1) * sizeof(cnp.npy_intp)):
            return False
    return True


cdef Py_ssize_t row_bytes(cnp.ndarray array):
    cdef Py_ssize_t axis, size = cnp.PyArray_ITEMSIZE(array)
    for axis in range(1, array.ndim):
        size *= array.shape[axis]
    return size


cdef cnp.ndarray empty_like(cnp.ndarray model, Py_ssize_t length):
    cdef cnp.npy_intp shape[64]
    if not cnp.PyArray_ISNUMBER(model):
        return np.empty((length, *(<object>model).shape[1:]), model.dtype)
    memcpy(shape, model.shape, model.ndim * sizeof(cnp.npy_intp))
    shape[0] = length
    return cnp.PyArray_SimpleNew(model.ndim, shape, cnp.PyArray_TYPE(model))


cdef void copy_items(
    Item *out, const Item *items, const int64_t *places, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = items[places[i]]


cdef class Selection:
    cdef const int64_t[::1] starts, positions
    # Where each part would begin if they were joined.
    cdef int64_t[::1] firsts
    cdef int64_t[::1] part_of, row_of
    cdef Py_ssize_t parts, count
    cdef readonly object which, rows

    def __init__(self, const int64_t[::1] starts, const int64_t[::1] stops, positions):
        cdef Py_ssize_t i, part, width, half
        self.starts, self.positions = starts, positions
        self.parts, self.count = starts.shape[0], len(positions)
        if stops.shape[0] != self.parts:
            raise ValueError("each part needs a start and a stop")
        self.firsts = np.zeros(self.parts + 1, np.int64)
        for part in range(self.parts):
            if not 0 <= starts[part] <= stops[part]:
                raise ValueError("a part stops before it starts")
            self.firsts[part + 1] = self.firsts[part] + stops[part] - starts[part]
        self.which, self.rows = np.empty((2, self.count), np.int64)
        self.part_of, self.row_of = self.which, self.rows
        cdef const int64_t *firsts = &self.firsts[0]
        cdef int64_t position
        for i in range(self.count):
            position, part, width = self.positions[i], 0, self.parts
            if not 0 <= position < firsts[width]:
                raise IndexError("a row lies outside the parts")
            # The positions are random, so this search has no branch to mispredict.
            while width > 1:
                half = width >> 1
                part += half * (firsts[part + half] <= position)
                width -= half
            self.part_of[i], self.row_of[i] = part, position - firsts[part] + starts[part]

    def take_rows(self, list columns, Py_ssize_t step):
        cdef Py_ssize_t pieces = self.count_pieces(step), part, piece, column, done = 0
        cdef Py_ssize_t[::1] sizes = np.empty(len(columns), np.intp)
        cdef size_t[:, ::1] sources = np.empty((len(columns), self.parts), np.uintp)
        cdef size_t[:, ::1] targets = np.empty((len(columns), pieces), np.uintp)
        cdef cnp.ndarray array
        results = []
        for arrays in columns:
            if len(arrays) != self.parts or not are_alike(arrays):
                results.append(None)
                continue
            for part in range(self.parts):
                array = arrays[part]
                if array.shape[0] < self.stop_of(part):
                    raise ValueError("a column is not as long as its block")
                sources[done, part] = <size_t>array.data
            sizes[done], made = row_bytes(array), []
            for piece in range(pieces):
                array = empty_like(array, min(step, self.count - piece * step))
                targets[done, piece] = <size_t>array.data
                made.append(array)
            results.append(made)
            done += 1
        cdef Py_ssize_t total = self.firsts[self.parts]
        cdef bint is_staged = total <= min(MOST_STAGED_ROWS, 4 * self.count)
        cdef uint64_t[::1] stage = np.empty(total if is_staged else 0, np.uint64)
        with nogil:
            for column in range(done if self.count else 0):
                if is_staged and sizes[column] in (1, 2, 4, 8):
                    self.copy_staged(
                        &targets[column, 0], &sources[column, 0], sizes[column], step, &stage[0]
                    )
                else:
                    self.copy_directly(
                        &targets[column, 0], &sources[column, 0], sizes[column], step
                    )
        return results

    def take_spans(self, list values, list offsets, Py_ssize_t step):
        cdef Py_ssize_t pieces = self.count_pieces(step), part, piece, i, length, first
        cdef size_t[:, ::1] table = np.empty((self.parts, 3), np.uintp)
        cdef cnp.ndarray items, bounds
        if not (are_alike(values) and are_alike(offsets) and offsets[0].dtype == np.int64):
            return None
        if not len(values) == len(offsets) == self.parts or offsets[0].ndim != 1:
            raise ValueError("each part needs its values and its offsets")
        for part in range(self.parts):
            items, bounds = values[part], offsets[part]
            if bounds.shape[0] <= self.stop_of(part):
                raise ValueError("a column is not as long as its block")
            table[part, 0], table[part, 1] = <size_t>items.data, items.shape[0]
            table[part, 2] = <size_t>bounds.data
        cdef Py_ssize_t size = row_bytes(items)
        cdef size_t[::1] sources = np.empty(self.count, np.uintp)
        cdef size_t[:, ::1] targets = np.empty((pieces, 2), np.uintp)
        cdef const int64_t *span
        cdef int64_t *ends
        results = []
        for piece in range(pieces):
            first, length = piece * step, min(step, self.count - piece * step)
            bounds = empty_like(bounds, length + 1)
            ends = <int64_t *>bounds.data
            ends[0] = 0
            for i in range(length):
                part = self.part_of[first + i]
                span = <const int64_t *>table[part, 2] + self.row_of[first + i]
                if not 0 <= span[0] <= span[1] <= <int64_t>table[part, 1]:
                    raise IndexError("a span lies outside its array")
                sources[first + i] = table[part, 0] + span[0] * size
                ends[i + 1] = ends[i] + span[1] - span[0]
            items = empty_like(items, ends[length])
            targets[piece, 0], targets[piece, 1] = <size_t>items.data, <size_t>ends
            results.append((items, bounds))
        with nogil:
            for piece in range(pieces):
                first, ends = piece * step, <int64_t *>targets[piece, 1]
                for i in range(min(step, self.count - first)):
                    prefetch(<char *>sources[min(first + i + SPANS_AHEAD, self.count - 1)])
                    memcpy(
                        <char *>targets[piece, 0] + ends[i] * size,
                        <char *>sources[first + i],
                        (ends[i + 1] - ends[i]) * size,
                    )
        return results

    cdef Py_ssize_t count_pieces(self, Py_ssize_t step) except -1:
        if step < 1:
            raise ValueError("an array must take at least one row")
        return (self.count + step - 1) // step

    cdef inline int64_t stop_of(self, Py_ssize_t part) noexcept nogil:
        return self.starts[part] + self.firsts[part + 1] - self.firsts[part]

    cdef void copy_directly(
        self, const size_t *targets, const size_t *sources, Py_ssize_t size, Py_ssize_t step
    ) noexcept nogil:
        cdef Py_ssize_t i, first = 0
        cdef char *out
        while first < self.count:
            out = <char *>targets[first // step]
            for i in range(first, min(first + step, self.count)):
                memcpy(out, <char *>sources[self.part_of[i]] + self.row_of[i] * size, size)
                out += size
            first += step

    cdef void copy_staged(
        self,
        const size_t *targets,
        const size_t *sources,
        Py_ssize_t size,
        Py_ssize_t step,
        void *stage,
    ) noexcept nogil:
        cdef Py_ssize_t part, length, first = 0
        cdef const int64_t *places
        cdef void *out
        for part in range(self.parts):
            memcpy(
                <char *>stage + self.firsts[part] * size,
                <char *>sources[part] + self.starts[part] * size,
                (self.firsts[part + 1] - self.firsts[part]) * size,
            )
        while first < self.count:
            out, places = <void *>targets[first // step], &self.positions[first]
            length = min(step, self.count - first)
            if size == 8:
                copy_items(<uint64_t *>out, <uint64_t *>stage, places, length)
            elif size == 4:
                copy_items(<uint32_t *>out, <uint32_t *>stage, places, length)
            elif size == 2:
                copy_items(<uint16_t *>out, <uint16_t *>stage, places, length)
            else:
                copy_items(<uint8_t *>out, <uint8_t *>stage, places, length)
            first += step
