# cython: boundscheck=False, wraparound=False
"""Parses JSON objects straight into columns, and finds those of an array, without the GIL."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy

cimport cython
cimport numpy as cnp


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void *container)


cdef extern from "include/json/rows.h" nogil:
    enum:
        STORE_INTEGERS, STORE_FLOATS, STORE_BOOLS, STORE_STRINGS, STORE_JSON
        MOST_LEVELS
        TAPE_NULL, TAPE_TRUE, TAPE_FALSE, TAPE_INTEGER, TAPE_FLOAT, TAPE_STRING, TAPE_DIGITS
        TAPE_LIST, TAPE_OBJECT, TAPE_END

    ctypedef int Storage

    ctypedef struct Buffer:
        uint8_t *data
        size_t size

    ctypedef struct Column:
        Storage storage
        int64_t width, lowest, highest, count
        int depth
        int64_t sizes[MOST_LEVELS]
        bint takes_nulls, takes_numbers
        Buffer values, nulls
        Buffer ends[MOST_LEVELS + 1]

    ctypedef struct Key:
        const uint8_t *name
        size_t size
        int64_t field

    ctypedef struct Field:
        const Key *keys
        int64_t key_count
        Column *first
        Column *stop

    ctypedef struct Parser:
        Field *fields
        bint all_keys, flattens
        Buffer scratch

    void integer_lists_setup()
    bint is_space(uint8_t byte)
    bint add_int64(Buffer *buffer, int64_t value)
    bint read_row(Parser *parser, const uint8_t *at, int64_t size, int64_t rows)


cdef extern from "include/json/array.h" nogil:
    ctypedef struct Extent:
        const uint8_t *stop
        int64_t deepest, line_feeds

    Extent measure_item(const uint8_t *at, const uint8_t *end)

cnp.import_array()
integer_lists_setup()

DEEPEST_CELL = MOST_LEVELS

cdef enum:
    RECENT_STRINGS = 256
    LONGEST_SHARED = 24


def parse(cnp.ndarray data, cnp.ndarray starts, cnp.ndarray lengths, plans, fields,
          bint all_keys, bint flattens):
    cdef const uint8_t *text = <const uint8_t *>items_of(data, cnp.NPY_UINT8)
    cdef const int64_t *first = <const int64_t *>items_of(starts, cnp.NPY_INT64)
    cdef const int64_t *sizes = <const int64_t *>items_of(lengths, cnp.NPY_INT64)
    cdef int64_t row, rows = len(starts), size = len(data), count = 0
    if len(lengths) != rows:
        raise ValueError("each start needs a length")
    for row in range(rows):
        if not (0 <= sizes[row] <= size and 0 <= first[row] <= size - sizes[row]):
            raise ValueError("a record lies outside the data")
    cdef Parsing parsing = Parsing(plans, fields, all_keys, flattens)
    cdef cnp.ndarray parsed = new_array(rows, cnp.NPY_BOOL)
    cdef uint8_t *is_parsed = <uint8_t *>parsed.data
    with nogil:
        for row in range(rows):
            is_parsed[row] = read_row(&parsing.parser, text + first[row], sizes[row], count)
            count += is_parsed[row]
    return parsed, [collected(&parsing.columns[i], plan.dtype) for i, plan in enumerate(plans)]


def nesting(bytes record):
    cdef const uint8_t *text = record
    return measure_item(text, text + len(record)).deepest


def split_array(cnp.ndarray data, int64_t line):
    cdef const uint8_t *text = <const uint8_t *>items_of(data, cnp.NPY_UINT8)
    cdef const uint8_t *end = text + len(data)
    cdef const uint8_t *separator = text
    cdef const uint8_t *start
    cdef const uint8_t *stop
    cdef int64_t first_line
    cdef Extent extent
    cdef Buffer *found = <Buffer *>zeros(1, sizeof(Buffer))
    cdef bint has_room = True
    with nogil:
        while separator < end and separator[0] != b"]" and has_room:
            start, first_line = separator + 1, line
            while start < end and is_space(start[0]):
                first_line += start[0] == b"\n"
                start += 1
            extent = measure_item(start, end)
            if extent.stop == end:
                break
            stop = extent.stop
            while stop > start and is_space((stop - 1)[0]):
                stop -= 1
            if stop > start:
                add_int64(found, start - text)
                add_int64(found, stop - start)
                has_room = add_int64(found, first_line)
            separator, line = extent.stop, first_line + extent.line_feeds
    try:
        if not has_room:
            raise MemoryError
        return copied(found, cnp.NPY_INT64).reshape(-1, 3).T.copy(), separator - text, line
    finally:
        free(found.data)
        free(found)


cdef class Parsing:
    """Owns the memory of one call of `parse`. The keys' names belong to `fields`."""

    cdef Parser parser
    cdef Column *columns
    cdef Key *keys
    cdef Py_ssize_t count

    def __cinit__(self, plans, fields, bint all_keys, bint flattens):
        self.columns = <Column *>zeros(len(plans), sizeof(Column))
        self.count = len(plans)
        self.keys = <Key *>zeros(sum([len(found.keys) for found in fields]), sizeof(Key))
        self.parser.fields = <Field *>zeros(len(fields), sizeof(Field))
        self.parser.all_keys, self.parser.flattens = all_keys, flattens
        cdef Py_ssize_t i, first, stop
        for i, plan in enumerate(plans):
            set_up(&self.columns[i], plan)
        cdef Key *key = self.keys
        cdef bytes name
        for i, (keys, first, stop) in enumerate(fields):
            self.parser.fields[i].keys, self.parser.fields[i].key_count = key, len(keys)
            self.parser.fields[i].first = self.columns + first
            self.parser.fields[i].stop = self.columns + stop
            for name, field in keys:
                key.name = name
                key.size, key.field = len(name), field
                key += 1

    def __dealloc__(self):
        cdef Py_ssize_t i, level
        for i in range(self.count):
            free(self.columns[i].values.data)
            free(self.columns[i].nulls.data)
            for level in range(MOST_LEVELS + 1):
                free(self.columns[i].ends[level].data)
        free(self.columns)
        free(self.keys)
        free(self.parser.fields)
        free(self.parser.scratch.data)


cdef int set_up(Column *column, plan) except -1:
    if len(plan.sizes) > MOST_LEVELS:
        raise ValueError("a cell has too many levels")
    column.depth = len(plan.sizes)
    column.takes_nulls, column.takes_numbers = plan.takes_nulls, plan.takes_numbers
    cdef int level
    for level in range(column.depth):
        column.sizes[level] = plan.sizes[level]
    kind, column.width = plan.dtype.kind, plan.dtype.itemsize
    if kind == "O":
        column.storage = STORE_JSON
    elif kind == "U" or kind == "S":
        column.storage = STORE_STRINGS
    elif kind == "b":
        column.storage = STORE_BOOLS
    elif kind == "f":
        column.storage = STORE_FLOATS
        column.highest = 2**24 if column.width == 4 else 2**53
    else:
        column.storage = STORE_INTEGERS
        column.highest = INT64_MAX >> max(64 - 8 * column.width - (kind == "u"), 0)
        column.lowest = 0 if kind == "u" else -column.highest - 1
    return 0


cdef tuple collected(Column *column, cnp.dtype kind):
    if column.storage == STORE_JSON:
        values = TapeReader().values(column.values.data, column.count)
    elif column.storage == STORE_STRINGS:
        values = strings(column, kind.kind == b"U")
    else:
        values = copied(&column.values, kind.type_num)
    ends = [copied(&column.ends[level], cnp.NPY_INT64) for level in range(column.depth)]
    return values, ends, copied(&column.nulls, cnp.NPY_INT64)


@cython.final
cdef class TapeReader:
    """Makes the objects of a tape. Short strings recur, as keys above all, and so are shared."""

    cdef const uint8_t *at
    cdef list recent
    # Where each recent string lies on the tape, from its length on.
    cdef const uint8_t *places[RECENT_STRINGS]

    cdef list values(self, const uint8_t *tape, int64_t count):
        self.at, self.recent = tape, [None] * RECENT_STRINGS
        return [self.value() for _ in range(count)]

    cdef value(self):
        cdef uint8_t tag = self.at[0]
        cdef int64_t whole
        cdef double real
        self.at += 1
        if tag == TAPE_STRING:
            return self.string()
        if tag == TAPE_OBJECT or tag == TAPE_LIST:
            return self.object() if tag == TAPE_OBJECT else self.items()
        if tag == TAPE_INTEGER:
            self.take_word(&whole)
            return whole
        if tag == TAPE_FLOAT:
            self.take_word(&real)
            return real
        if tag == TAPE_DIGITS:
            return int(self.string())
        return None if tag == TAPE_NULL else tag == TAPE_TRUE

    cdef list items(self):
        cdef list found = []
        while self.at[0] != TAPE_END:
            found.append(self.value())
        self.at += 1
        # Users get copies, so it is never part of a cycle, and the collector can pass it over.
        PyObject_GC_UnTrack(<void *>found)
        return found

    cdef dict object(self):
        cdef dict found = {}
        while self.at[0] != TAPE_END:
            key = self.value()
            found[key] = self.value()
        self.at += 1
        return found

    cdef string(self):
        cdef const uint8_t *place = self.at
        cdef int64_t size, i
        self.take_word(&size)
        cdef const char *content = <const char *>self.at
        self.at += size
        if size > LONGEST_SHARED:
            return PyUnicode_DecodeUTF8(content, size, NULL)
        cdef size_t slot = 0
        for i in range(size):
            slot = (31 * slot + <uint8_t>content[i]) % RECENT_STRINGS
        cdef const uint8_t *known = self.places[slot]
        if not known or memcmp(known, place, 8) or memcmp(known + 8, content, size):
            self.places[slot], self.recent[slot] = place, PyUnicode_DecodeUTF8(content, size, NULL)
        return self.recent[slot]

    cdef inline void take_word(self, void *word) noexcept:
        memcpy(word, self.at, 8)
        self.at += 8


cdef list strings(Column *column, bint as_text):
    cdef const int64_t *ends = <const int64_t *>column.ends[column.depth].data
    cdef char *content = <char *>column.values.data
    cdef int64_t i, start = 0
    cdef list found = []
    for i in range(column.count):
        if ends[i] == start:
            found.append("" if as_text else b"")
        elif as_text:
            found.append(PyUnicode_DecodeUTF8(content + start, ends[i] - start, NULL))
        else:
            found.append(PyBytes_FromStringAndSize(content + start, ends[i] - start))
        start = ends[i]
    return found


cdef cnp.ndarray copied(const Buffer *buffer, int type_number):
    cdef Py_ssize_t width = cnp.PyArray_DescrFromType(type_number).itemsize
    cdef cnp.ndarray array = new_array(buffer.size // width, type_number)
    if buffer.size:
        memcpy(array.data, buffer.data, buffer.size)
    return array


cdef cnp.ndarray new_array(cnp.npy_intp count, int type_number):
    return cnp.PyArray_EMPTY(1, &count, type_number, 0)


cdef void *items_of(cnp.ndarray array, int type_number) except NULL:
    is_flat = array.ndim == 1 and cnp.PyArray_ISCARRAY_RO(array)
    if not is_flat or not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number):
        raise ValueError("an array is not contiguous, or has another type")
    return array.data


cdef void *zeros(size_t count, size_t size) except NULL:
    cdef void *memory = calloc(count + 1, size)
    if not memory:
        raise MemoryError
    return memory
