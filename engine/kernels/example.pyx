# cython: boundscheck=False, wraparound=False, cdivision=True
"""Checks and parses framed `Example` records straight into columns, without the GIL."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

import numpy as np


cdef extern from "include/tfrecord/example.h" nogil:
    enum:
        STORE_INTEGERS, STORE_FLOATS, STORE_HALVES, STORE_STRINGS
        FEATURES, FEATURE_LISTS, LIST_ITEM, ENTRY_VALUE
        NOT_TEXT, LONGEST_VARINT

    ctypedef int Storage

    ctypedef struct Span:
        const uint8_t *at
        const uint8_t *end

    ctypedef struct Field:
        uint32_t tag

    ctypedef struct Buffer:
        uint8_t *data
        size_t size

    ctypedef struct ValueType:
        Storage storage
        int64_t width, kinds, lowest, highest

    ctypedef struct ColumnPlan:
        Span name
        ValueType type
        int64_t count, item_count, step_count
        bint has_default, is_sequence

    ctypedef struct Column:
        int64_t *offsets
        Buffer values, steps, defaulted

    ctypedef struct Parser:
        Column *columns
        Buffer reports

    void crc32c_setup()
    void varints_setup()
    bint parser_open(Parser *parser, const ColumnPlan *plans, int64_t count, int64_t rows)
    bint parse_frames(Parser *parser, Span data, const int64_t *starts, const int64_t *sizes,
                      int64_t rows)
    void parser_close(Parser *parser)
    bint next_field(Span *message, Field *field)
    bint next_with_tag(Span *message, uint32_t tag, Span *bytes)
    bint read_key(Span entry, Span *key)
    int kind_of(uint32_t tag)

cnp.import_array()
crc32c_setup()
varints_setup()

cdef cnp.dtype INT64 = np.dtype(np.int64), FLOAT32 = np.dtype(np.float32)


cdef class ExampleParser:
    cdef ColumnPlan *plans
    cdef tuple columns

    def __cinit__(self, columns):
        self.columns = tuple(columns)
        self.plans = <ColumnPlan *>calloc(len(self.columns) + 1, sizeof(ColumnPlan))
        if not self.plans:
            raise MemoryError
        cdef ColumnPlan *plan = self.plans
        for column in self.columns:
            plan.name = span_of(column.key)
            plan.type = value_type(column.dtype, column.kinds)
            plan.count, plan.item_count = column.cell_count, max(column.item_count, 1)
            plan.step_count, plan.has_default = column.step_count, column.has_default
            plan.is_sequence = column.is_sequence
            plan += 1

    def __dealloc__(self):
        free(self.plans)

    def __reduce__(self):
        return ExampleParser, (self.columns,)

    def parse(self, const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] sizes):
        cdef Py_ssize_t rows = starts.shape[0], count = len(self.columns), i
        cdef Span everything = Span(&data[0], &data[0] + data.shape[0])
        cdef Parser parser
        cdef bint done
        if sizes.shape[0] != rows:
            raise ValueError("each frame needs a start and a size")
        for i in range(rows):
            if not (0 <= sizes[i] <= data.shape[0] and 0 <= starts[i] <= data.shape[0] - sizes[i]):
                raise ValueError("a frame lies outside the data")
        try:
            with nogil:
                done = parser_open(&parser, self.plans, count, rows)
                done = done and parse_frames(&parser, everything, &starts[0], &sizes[0], rows)
            if not done:
                raise MemoryError
            reports = adopted(&parser.reports, INT64).reshape(-1, 4).tolist()
            return [self.collect(&parser.columns[i], i, rows, reports) for i in range(count)], reports
        finally:
            parser_close(&parser)

    cdef tuple collect(self, Column *column, Py_ssize_t number, Py_ssize_t rows, list reports):
        offsets = steps = defaulted = None
        if column.offsets:
            offsets = np.array(<int64_t[:rows + 1]>column.offsets)
        if column.steps.size:
            steps = adopted(&column.steps, INT64)
        if column.defaulted.size:
            defaulted = adopted(&column.defaulted, INT64)
        stored = self.columns[number].dtype
        if self.plans[number].type.storage == STORE_HALVES:
            return adopted(&column.values, FLOAT32).astype(stored), offsets, steps, defaulted
        if self.plans[number].type.storage != STORE_STRINGS:
            return adopted(&column.values, stored), offsets, steps, defaulted
        values, undecodable = strings(&column.values, stored.kind == "U")
        if undecodable:
            bounds = np.arange(rows + 1) * self.plans[number].count if offsets is None else offsets
            bounds = bounds if steps is None else steps[bounds]
            for row in np.unique(bounds.searchsorted(undecodable, "right") - 1).tolist():
                reports.append([row, number, NOT_TEXT, 0])
        return values, offsets, steps, defaulted


def list_features(bytes record):
    return entries(span_of(record), FEATURES), entries(span_of(record), FEATURE_LISTS)


def pack_varints(const int64_t[::1] values):
    cdef bytearray packed = bytearray(values.shape[0] * LONGEST_VARINT)
    cdef uint8_t *start = packed
    cdef uint8_t *out = start
    cdef uint64_t value
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        value = values[i]
        while value >= 128:
            out[0] = <uint8_t>value | 128
            out += 1
            value >>= 7
        out[0] = value
        out += 1
    return start[:out - start]


cdef dict entries(Span record, uint32_t tag):
    cdef Span mapping, entry, key, value, step
    cdef dict kinds = {}
    cdef int kind
    while next_with_tag(&record, tag, &mapping):
        while next_with_tag(&mapping, LIST_ITEM, &entry) and read_key(entry, &key):
            kind = 0
            while next_with_tag(&entry, ENTRY_VALUE, &value):
                if tag == FEATURES:
                    kind = last_kind(value) or kind
                while tag == FEATURE_LISTS and next_with_tag(&value, LIST_ITEM, &step):
                    kind = kind or last_kind(step)
            kinds[key.at[:key.end - key.at]] = kind
    return kinds


cdef int last_kind(Span feature) noexcept:
    cdef Field field
    cdef int kind = 0
    while next_field(&feature, &field):
        kind = kind_of(field.tag) or kind
    return kind


cdef Span span_of(bytes data):
    cdef const uint8_t *start = data
    return Span(start, start + len(data))


cdef ValueType value_type(stored, kinds):
    cdef ValueType result = ValueType(STORE_INTEGERS, stored.itemsize, 0, INT64_MIN, INT64_MAX)
    result.kinds = sum(1 << kind for kind in kinds)
    if stored.kind in "SU":
        result.storage, result.width = STORE_STRINGS, sizeof(Span)
    elif stored == np.float16:
        result.storage, result.width = STORE_HALVES, sizeof(float)
    elif stored.kind == "f":
        result.storage = STORE_FLOATS
    elif stored.kind == "b":
        result.lowest, result.highest = 0, 1
    else:
        result.lowest, result.highest = np.iinfo(stored).min, min(np.iinfo(stored).max, INT64_MAX)
    return result


cdef tuple strings(Buffer *buffer, bint as_text):
    """An object array of the buffer's spans, and the positions of those that are not UTF-8."""
    cdef Span *spans = <Span *>buffer.data
    cdef Py_ssize_t count = buffer.size // sizeof(Span), i, size
    cdef object[::1] out
    cdef list undecodable = []
    out = result = np.empty(count, object)
    for i in range(count):
        size = spans[i].end - spans[i].at
        if not as_text:
            out[i] = PyBytes_FromStringAndSize(<const char *>spans[i].at, size)
            continue
        try:
            out[i] = PyUnicode_DecodeUTF8(<char *>spans[i].at, size, NULL)
        except UnicodeDecodeError:
            out[i] = ""
            undecodable.append(i)
    return result, undecodable


cdef class Allocation:
    """Frees a buffer's memory when the last array that views it is gone."""

    cdef void *data

    def __dealloc__(self):
        free(self.data)


cdef cnp.ndarray adopted(Buffer *buffer, cnp.dtype kind):
    cdef Allocation owner = Allocation.__new__(Allocation)
    cdef cnp.npy_intp count = buffer.size // kind.itemsize
    owner.data, buffer.data = buffer.data, NULL
    cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(1, &count, kind.type_num, owner.data)
    cnp.set_array_base(array, owner)
    return array
