# cython: boundscheck=False, wraparound=False
"""Copies cells into and out of columns: the only work that the engine does for every row."""

cimport cython
cimport numpy as cnp
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport INFINITY
from libc.string cimport memcmp, memcpy
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    void scalar_as_ctype "PyArray_ScalarAsCtype"(object scalar, void *out)

cdef cnp.dtype BOOL = np.dtype(bool), INT64 = np.dtype(np.int64), FLOAT64 = np.dtype(np.float64)
# The first cell may be far larger than the others, so only this much is reserved on its word.
cdef Py_ssize_t MOST_RESERVED = 64 << 20
cdef dict SCALAR_TYPES = {np.dtype(code).type: np.dtype(code) for code in "?bBhHiIlLqQefd"}


cdef inline bint is_plain(cnp.ndarray array):
    """Whether it is contiguous native numbers, which `memcpy` can move."""
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_ISCARRAY_RO(array)
        and cnp.PyArray_ISNUMBER(array)
        and not cnp.PyArray_ISCOMPLEX(array)
    )


@cython.final
cdef class ColumnCollector:
    """Packs numeric cells end to end while they differ at most in length, then lists them."""

    cdef object convert, allocate
    cdef cnp.ndarray buffer
    cdef cnp.dtype kind
    cdef bint takes_all
    cdef int ndim
    cdef cnp.npy_intp item_shape[64]
    # While all the packed cells have `first_length`, there is no list of lengths.
    cdef list lengths, loose
    cdef Py_ssize_t count, first_length, used, last_size, expected

    def __init__(self, convert, allocate, expected):
        self.convert, self.allocate, self.expected = convert, allocate, expected
        self.takes_all = convert.takes_all
        self.buffer = np.empty(0, np.uint8)

    cdef char *reserve(
        self, cnp.dtype kind, int ndim, cnp.npy_intp *shape, Py_ssize_t size
    ) except? NULL:
        """Room for a cell, or NULL if it is unlike the ones before it."""
        cdef size_t item_bytes = max(ndim - 1, 0) * sizeof(cnp.npy_intp)
        cdef Py_ssize_t length = shape[0] if ndim else 1
        cdef cnp.ndarray grown
        if self.loose is not None:
            return NULL
        if not self.count:
            self.kind, self.ndim, self.first_length = kind, ndim, length
            if item_bytes:
                memcpy(self.item_shape, shape + 1, item_bytes)
        elif ndim != self.ndim or (kind is not self.kind and kind != self.kind):
            return NULL
        elif item_bytes and memcmp(self.item_shape, shape + 1, item_bytes):
            return NULL
        if self.used + size > self.buffer.shape[0]:
            grown = self.allocate(
                max(self.used * 4, self.used + size, min(size * self.expected, MOST_RESERVED))
            )
            memcpy(grown.data, self.buffer.data, self.used)
            self.buffer = grown
        if self.lengths is None and length != self.first_length:
            self.lengths = [self.first_length] * self.count
        if self.lengths is not None:
            self.lengths.append(length)
        self.count += 1
        self.used += size
        self.last_size = size
        return self.buffer.data + self.used - size

    cdef bint pack(self, cell) except -1:
        cdef cnp.ndarray array
        cdef cnp.dtype kind
        cdef char *slot = NULL
        if cnp.PyArray_CheckExact(cell):
            array = <cnp.ndarray>cell
            if is_plain(array):
                slot = self.reserve(array.descr, array.ndim, array.shape, cnp.PyArray_NBYTES(array))
                if slot:
                    memcpy(slot, array.data, self.last_size)
        elif type(cell) is list:
            return self.pack_list(cell)
        elif type(cell) is int:
            if -0x8000000000000000 <= cell <= 0x7FFFFFFFFFFFFFFF:
                slot = self.reserve(INT64, 0, NULL, 8)
                if slot:
                    (<cnp.int64_t *>slot)[0] = cell
        elif type(cell) is float:
            slot = self.reserve(FLOAT64, 0, NULL, 8)
            if slot:
                (<double *>slot)[0] = cell
        elif type(cell) is bool:
            slot = self.reserve(BOOL, 0, NULL, 1)
            if slot:
                slot[0] = cell is True
        else:
            kind = SCALAR_TYPES.get(type(cell))
            if kind is not None:
                slot = self.reserve(kind, 0, NULL, kind.itemsize)
                if slot:
                    scalar_as_ctype(cell, slot)
        return slot != NULL

    cdef bint pack_list(self, list items) except -1:
        """A flat list of floats, or of integers that fit 64 bits, such as a tokenizer gives."""
        cdef cnp.npy_intp count = len(items), at
        cdef int overflow = 0
        cdef char *slot
        if not count or (type(items[0]) is not int and type(items[0]) is not float):
            return False
        cdef type kind = type(items[0])
        for item in items:
            if type(item) is not kind:
                return False
            if kind is int:
                PyLong_AsLongLongAndOverflow(item, &overflow)
                if overflow:
                    return False
        slot = self.reserve(INT64 if kind is int else FLOAT64, 1, &count, 8 * count)
        # Another thread may have changed the list while memory was found, so it is read with care.
        for at in range(count if slot else 0):
            with cython.boundscheck(True):
                if kind is int:
                    (<cnp.int64_t *>slot)[at] = items[at]
                else:
                    (<double *>slot)[at] = items[at]
        return slot != NULL

    cdef Py_ssize_t add(self, cell) except -1:
        """Returns the cell's size."""
        if not self.takes_all and self.pack(cell):
            return self.last_size
        if self.takes_all or (type(cell) is not str and type(cell) is not bytes):
            if not self.takes_all and self.loose is None and self.pack(as_view(cell)):
                return self.last_size
            cell = self.convert(cell)
            if self.pack(cell):
                return self.last_size
        if self.loose is None:
            self.loose = []
        self.loose.append(cell)
        return loose_size(cell)

    cdef undo(self):
        if self.loose:
            self.loose.pop()
        else:
            if self.lengths is not None:
                self.lengths.pop()
            self.count -= 1
            self.used -= self.last_size

    cdef finish(self):
        if not self.count:
            return None, None, self.loose or []
        # The only cell of another length may have been taken back.
        is_even = self.lengths is None or self.lengths.count(self.first_length) == self.count
        shape = [self.count, self.first_length] if is_even else [sum(self.lengths)]
        shape += [self.item_shape[i] for i in range(self.ndim - 1)]
        values = self.buffer[: self.used].view(self.kind)
        values = values.reshape(shape) if self.ndim else values
        return values, None if is_even else self.lengths, self.loose or []


cdef inline double now() noexcept:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef class RowCollector:
    cdef list columns
    cdef object make_converters, split, allocate
    cdef public Py_ssize_t expected
    cdef readonly Py_ssize_t count, nbytes
    cdef double most_bytes, deadline

    def __init__(self, make_converters, allocate, split=None):
        self.make_converters, self.allocate, self.split = make_converters, allocate, split
        self.columns = []
        self.most_bytes = self.deadline = INFINITY

    def limit(self, double most_bytes, double seconds=INFINITY):
        self.most_bytes, self.deadline = most_bytes, now() + seconds

    @property
    def is_full(self):
        return self.nbytes > self.most_bytes or (self.deadline < INFINITY and now() > self.deadline)

    def add(self, row):
        cdef Py_ssize_t done = 0, i
        cdef ColumnCollector column
        cdef tuple cells
        if type(row) is tuple:
            cells = <tuple>row
        elif self.split is not None:
            cells = self.split(row)
        else:
            cells = tuple(row) if isinstance(row, tuple) else (row,)
        if len(cells) != len(self.columns) or not cells:
            converters = self.make_converters(len(cells))
            if self.count:
                raise ValueError(f"a row has {len(cells)} values after one of {len(self.columns)}")
            self.columns = [ColumnCollector(c, self.allocate, self.expected) for c in converters]
        try:
            for column in self.columns:
                self.nbytes += column.add(cells[done])
                done += 1
        finally:
            # An `except` here would walk through all the generators that are running, for each row.
            if done < len(self.columns):
                for i in range(done):
                    (<ColumnCollector>self.columns[i]).undo()
        self.count += 1

    def finish(self):
        return [(<ColumnCollector>column).finish() for column in self.columns]


cdef as_view(cell):
    """A framework's tensor as an array, which saves the copy that converting it would make."""
    if cnp.PyArray_Check(cell) or not hasattr(type(cell), "__dlpack__"):
        return None
    try:
        return np.asarray(cell)
    except Exception:
        return None  # Converting it will say what is wrong.


cdef Py_ssize_t loose_size(cell) except -1:
    if isinstance(cell, (str, bytes)):
        return len(cell)
    if cnp.PyArray_Check(cell) and cnp.PyArray_ISOBJECT(cell):
        return loose_size(cell.tolist())
    if isinstance(cell, (list, tuple, dict)):
        return sum([loose_size(item) for item in (cell.values() if type(cell) is dict else cell)])
    return getattr(cell, "nbytes", 8)


def copy_rows(cnp.ndarray values not None):
    if not is_plain(values) or values.ndim < 1:
        raise TypeError("expected the rows of a contiguous array of numbers")
    cdef Py_ssize_t row, count = values.shape[0]
    cdef size_t size = cnp.PyArray_NBYTES(values) // max(count, 1)
    cdef int type_number = cnp.PyArray_TYPE(values)
    cdef const char *source = values.data
    cdef size_t[::1] targets = np.empty(count, np.uintp)
    cdef list cells = []
    for row in range(count):
        cells.append(cnp.PyArray_SimpleNew(values.ndim - 1, values.shape + 1, type_number))
        targets[row] = <size_t>cnp.PyArray_DATA(cells[row])
    with nogil:
        for row in range(count):
            memcpy(<char *>targets[row], source + row * size, size)
    return cells


cdef class CellCopies:
    cdef cnp.ndarray values
    cdef const cnp.int64_t[:] offsets
    cdef bint is_ragged
    cdef Py_ssize_t row, count, stride
    cdef cnp.npy_intp shape[64]

    def __init__(self, cnp.ndarray values, offsets=None):
        self.values = values if is_plain(values) else np.require(values, None, ["C", "A", "E"])
        if not is_plain(self.values):
            raise TypeError(f"cannot copy cells of type {values.dtype}")
        self.is_ragged = offsets is not None
        self.count = len(offsets) - 1 if self.is_ragged else len(values)
        self.stride = cnp.PyArray_NBYTES(self.values) // max(len(values), 1)
        memcpy(self.shape, values.shape, values.ndim * sizeof(cnp.npy_intp))
        if self.is_ragged:
            self.offsets = offsets

    def __iter__(self):
        return self

    def __next__(self):
        cdef cnp.ndarray cell
        cdef Py_ssize_t start = self.row
        cdef int type_number = cnp.PyArray_TYPE(self.values)
        if self.row == self.count:
            raise StopIteration
        if self.is_ragged:
            start = self.offsets[self.row]
            self.shape[0] = self.offsets[self.row + 1] - start
            cell = cnp.PyArray_SimpleNew(self.values.ndim, self.shape, type_number)
        else:
            cell = cnp.PyArray_SimpleNew(self.values.ndim - 1, self.shape + 1, type_number)
        self.row += 1
        memcpy(cell.data, self.values.data + start * self.stride, cnp.PyArray_NBYTES(cell))
        return cell
