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
    Item *out, const Item *items, const uint32_t *places, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = items[places[i]]


def gather_rows(
    list columns,
    const int64_t[::1] starts,
    const int64_t[::1] stops,
    const int64_t[::1] which,
    const int64_t[::1] rows,
    Py_ssize_t step,
):
    cdef Py_ssize_t count = which.shape[0], parts = starts.shape[0]
    cdef Py_ssize_t i, part, column, piece, first, length, size, total, done = 0
    cdef Py_ssize_t pieces = (count + step - 1) // step
    cdef bint uses_stage
    cdef Py_ssize_t[::1] sizes = np.empty(len(columns), np.intp)
    cdef size_t[:, ::1] sources = np.empty((len(columns), parts), np.uintp)
    cdef size_t[:, ::1] targets = np.empty((len(columns), pieces), np.uintp)
    cdef int64_t[::1] firsts = np.zeros(parts + 1, np.int64)
    cdef uint32_t[::1] places = np.empty(count, np.uint32)
    cdef cnp.ndarray array
    cdef char *out
    if step < 1 or rows.shape[0] != count or stops.shape[0] != parts:
        raise ValueError("each row needs a part, and each part a start and a stop")
    for part in range(parts):
        if not 0 <= starts[part] <= stops[part]:
            raise ValueError("a part stops before it starts")
        firsts[part + 1] = firsts[part] + stops[part] - starts[part]
    for i in range(count):
        part = which[i]
        if not (0 <= part < parts and starts[part] <= rows[i] < stops[part]):
            raise IndexError("a row lies outside its part")
        places[i] = firsts[part] + rows[i] - starts[part]
    results = []
    for arrays in columns:
        if len(arrays) != parts or not are_alike(arrays):
            results.append(None)
            continue
        for part in range(parts):
            array = arrays[part]
            if array.shape[0] < stops[part]:
                raise ValueError("a column is not as long as its block")
            sources[done, part] = <size_t>array.data
        sizes[done], made = row_bytes(array), []
        for piece in range(pieces):
            array = empty_like(array, min(step, count - piece * step))
            targets[done, piece] = <size_t>array.data
            made.append(array)
        results.append(made)
        done += 1
    total = firsts[parts]
    cdef bint is_staged = total <= min(MOST_STAGED_ROWS, 4 * count)
    cdef uint64_t[::1] stage = np.empty(total if is_staged else 0, np.uint64)
    with nogil:
        for column in range(done if count else 0):
            size = sizes[column]
            uses_stage = is_staged and size in (1, 2, 4, 8)
            for part in range(parts if uses_stage else 0):
                memcpy(
                    <char *>&stage[0] + firsts[part] * size,
                    <char *>sources[column, part] + starts[part] * size,
                    (stops[part] - starts[part]) * size,
                )
            for piece in range(pieces):
                out, first = <char *>targets[column, piece], piece * step
                length = min(step, count - first)
                if not uses_stage:
                    for i in range(first, first + length):
                        memcpy(out, <char *>sources[column, which[i]] + rows[i] * size, size)
                        out += size
                elif size == 8:
                    copy_items(<uint64_t *>out, <uint64_t *>&stage[0], &places[first], length)
                elif size == 4:
                    copy_items(<uint32_t *>out, <uint32_t *>&stage[0], &places[first], length)
                elif size == 2:
                    copy_items(<uint16_t *>out, <uint16_t *>&stage[0], &places[first], length)
                else:
                    copy_items(<uint8_t *>out, <uint8_t *>&stage[0], &places[first], length)
    return results


def gather_spans(list values, list offsets, const int64_t[::1] which, const int64_t[::1] rows):
    cdef Py_ssize_t count = which.shape[0], parts = len(values), i, part, size
    cdef size_t[:, ::1] table = np.empty((parts, 4), np.uintp)
    cdef cnp.ndarray items, bounds, out
    cdef const int64_t *span
    if not (are_alike(values) and are_alike(offsets) and offsets[0].dtype == np.int64):
        return None
    if rows.shape[0] != count or len(offsets) != parts or offsets[0].ndim != 1:
        raise ValueError("each row needs a part, and each part its offsets")
    for part in range(parts):
        items, bounds = values[part], offsets[part]
        table[part, 0], table[part, 1] = <size_t>items.data, items.shape[0]
        table[part, 2], table[part, 3] = <size_t>bounds.data, bounds.shape[0]
    new_offsets, size = np.zeros(count + 1, np.int64), row_bytes(values[0])
    cdef int64_t[::1] ends = new_offsets
    cdef size_t[::1] starts = np.empty(count, np.uintp)
    for i in range(count):
        if not (0 <= which[i] < parts and 0 <= rows[i] < <int64_t>table[which[i], 3] - 1):
            raise IndexError("a row lies outside its array")
        span = <const int64_t *>table[which[i], 2] + rows[i]
        if not 0 <= span[0] <= span[1] <= <int64_t>table[which[i], 1]:
            raise IndexError("a span lies outside its array")
        starts[i], ends[i + 1] = table[which[i], 0] + span[0] * size, ends[i] + span[1] - span[0]
    out = np.empty((ends[count], *values[0].shape[1:]), values[0].dtype)
    cdef char *target = out.data
    with nogil:
        for i in range(count):
            if i + 8 < count:
                prefetch(<char *>starts[i + 8])
            memcpy(target + ends[i] * size, <char *>starts[i], (ends[i + 1] - ends[i]) * size)
    return out, new_offsets
