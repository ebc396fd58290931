# cython: boundscheck=False, wraparound=False
"""Decodes Parquet columns of numbers, all of a batch in one release of the GIL."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

cnp.import_array()

cdef extern from "include/parquet/column.h" nogil:
    ctypedef enum Outcome:
        DECODED, STARVED, DECLINED
    ctypedef struct Buffer:
        uint8_t *data
        size_t size, capacity
    ctypedef struct Libraries:
        pass
    ctypedef struct Pages:
        int codec, width, is_list, top_definition
        const uint8_t *next
        const uint8_t *end
        int64_t needed, levels
    ctypedef struct Column:
        Pages pages
        uint32_t item_definition, list_definition
        int64_t rows, items
        Buffer values, offsets, null_items, null_lists
    void columns_setup()
    void *buffer_reserve(Buffer *buffer, size_t extra)
    Outcome fill_batch(Column *column, Libraries *libraries, int64_t wanted)
    void free_pages(Pages *pages)
    void free_context(Libraries *libraries)

# Room for a batch is made at once, but a footer's claim is believed only up to this size.
cdef double MOST_RESERVED_BYTES = 1 << 24

columns_setup()


class Declined(Exception):
    pass


cdef class Decoder:
    cdef Column *columns
    cdef Py_ssize_t count
    cdef int64_t rows_left
    cdef Libraries libraries
    cdef list inputs

    def __cinit__(self, list layouts, int64_t rows, tuple functions):
        cdef Column *column
        cdef Py_ssize_t number
        cdef size_t addresses[4]
        cdef bint has_null_lists, has_null_items
        addresses = functions
        memcpy(&self.libraries, addresses, sizeof(addresses))
        self.columns = <Column *>calloc(len(layouts) + 1, sizeof(Column))
        if not self.columns:
            raise MemoryError
        self.count, self.rows_left, self.inputs = len(layouts), rows, [None] * len(layouts)
        for number, (shape, codec, levels) in enumerate(layouts):
            column = self.columns + number
            column.pages.width, column.pages.is_list, has_null_lists, has_null_items = shape
            column.pages.codec, column.pages.levels = codec, levels
            if column.pages.width not in (4, 8) or levels < 0:
                raise Declined
            column.list_definition = has_null_lists
            column.item_definition = has_null_lists + column.pages.is_list
            column.pages.top_definition = column.item_definition + has_null_items

    def __dealloc__(self):
        cdef Py_ssize_t number
        cdef Column *column
        for number in range(self.count):
            column = self.columns + number
            free_pages(&column.pages)
            free(column.values.data)
            free(column.offsets.data)
            free(column.null_items.data)
            free(column.null_lists.data)
        free(self.columns)

    def feed(self, Py_ssize_t number, cnp.ndarray data):
        if not cnp.PyArray_ISCARRAY_RO(data):
            raise ValueError("the bytes must be contiguous")
        self.inputs[range(self.count).index(number)] = data
        self.columns[number].pages.next = <uint8_t *>data.data
        self.columns[number].pages.end = <uint8_t *>data.data + cnp.PyArray_NBYTES(data)

    def decode(self, int64_t rows):
        cdef Py_ssize_t number
        cdef Column *column
        cdef Outcome outcome = DECODED
        cdef double expected
        if not 0 < rows <= self.rows_left:
            raise Declined
        with nogil:
            for number in range(self.count):
                column = self.columns + number
                if not column.values.data:
                    expected = 1.02 * column.pages.levels * column.pages.width * rows / self.rows_left
                    buffer_reserve(&column.values, <size_t>min(expected, MOST_RESERVED_BYTES))
                outcome = fill_batch(column, &self.libraries, rows)
                if outcome == DECLINED:
                    break
                if outcome == DECODED:
                    column.pages.needed = 0
            free_context(&self.libraries)
        if outcome == DECLINED:
            raise Declined
        starved = []
        for number in range(self.count):
            column = self.columns + number
            if column.pages.needed:
                data = self.inputs[number]
                unused = column.pages.end - column.pages.next
                starved.append((number, data[len(data) - unused:] if unused else None,
                                column.pages.needed - unused))
        return starved

    def batch(self):
        cdef Py_ssize_t number
        cdef Column *column
        results = []
        self.rows_left -= self.columns.rows
        for number in range(self.count):
            column = self.columns + number
            if column.pages.levels and not self.rows_left:
                raise Declined
            if not column.pages.levels:
                column.pages.next = column.pages.end = NULL
                self.inputs[number] = None
            results.append((column.items, taken(&column.values), taken(&column.null_items),
                            taken(&column.offsets), taken(&column.null_lists)))
            column.rows = column.items = 0
        return results


cdef void free_capsule(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, NULL))


cdef object taken(Buffer *buffer):
    """The buffer's bytes as an array that owns them, or None if there is no buffer."""
    cdef cnp.npy_intp size = buffer.size
    cdef uint8_t *data = buffer.data
    if not data:
        return None
    owner = PyCapsule_New(data, NULL, free_capsule)
    buffer.data, buffer.size, buffer.capacity = NULL, 0, 0
    array = cnp.PyArray_SimpleNewFromData(1, &size, cnp.NPY_UINT8, data)
    cnp.set_array_base(array, owner)
    return array
