# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Finds and parses the rows of MindRecord files. See docs/mindrecord.md."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

cdef enum:
    IS_ABSENT, IS_INTEGER, IS_FLOAT, IS_STRING, IS_OTHER

ABSENT, INTEGER, FLOAT, STRING, OTHER = IS_ABSENT, IS_INTEGER, IS_FLOAT, IS_STRING, IS_OTHER

ctypedef struct Cursor:
    const uint8_t *at
    const uint8_t *end

# A string's `bits` are its address.
ctypedef struct Value:
    int kind
    int64_t bits, length


def walk(const uint8_t[::1] data, int64_t room, int64_t[::1] ends):
    cdef int64_t at = 0, found = 0
    cdef uint64_t length
    with nogil:
        while found < ends.shape[0] and at <= min(data.shape[0], room) - 8:
            memcpy(&length, &data[at], 8)
            if length > <uint64_t>(room - at - 8):
                break
            at += 8 + length
            ends[found] = at
            found += 1
    return found


def read_maps(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] lengths, keys):
    cdef Py_ssize_t rows = starts.shape[0], count = len(keys), row, key
    cdef const uint8_t[::1] names = b"".join(keys)
    cdef const int64_t[::1] name_offsets = np.cumsum([0, *map(len, keys)], dtype=np.int64)
    tables = np.zeros(rows, bool), *[np.zeros((count, rows), t) for t in ("u1", "i8", "i8")]
    cdef uint8_t[::1] sound = tables[0].view(np.uint8)
    cdef uint8_t[:, ::1] kinds = tables[1]
    cdef int64_t[:, ::1] values = tables[2], sizes = tables[3]
    cdef Cursor cursor
    cdef Value name, value
    cdef int64_t entries
    _check_spans(data.shape[0], starts, lengths)
    with nogil:
        for row in range(rows):
            cursor.at = &data[0] + starts[row]
            cursor.end = cursor.at + lengths[row]
            entries, key = map_size(&cursor), 0
            while entries > 0 and next_value(&cursor, &name) and next_value(&cursor, &value):
                if name.kind != IS_STRING:
                    break
                entries -= 1
                if find_key(&name, &names[0], &name_offsets[0], count, &key):
                    if value.kind == IS_STRING:
                        value.bits -= <int64_t>&data[0]
                    kinds[key, row], values[key, row] = value.kind, value.bits
                    sizes[key, row] = value.length
                    key += 1
            sound[row] = entries == 0 and cursor.at == cursor.end
    return tables


def unpack_integers(const uint8_t[::1] data, const int64_t[::1] starts,
                    const int64_t[::1] lengths, const int64_t[::1] offsets, out):
    cdef uint8_t[::1] target = out.view(np.uint8)
    cdef int64_t width = out.itemsize, size = len(out), row
    result = np.zeros(starts.shape[0], bool)
    cdef uint8_t[::1] sound = result.view(np.uint8)
    _check_spans(data.shape[0], starts, lengths)
    if width not in (4, 8) or offsets.shape[0] != starts.shape[0] + 1:
        raise ValueError("each row needs its place among integers of 4 or 8 bytes")
    with nogil:
        for row in range(starts.shape[0]):
            if 0 <= offsets[row] <= offsets[row + 1] <= size:
                sound[row] = expand(
                    &data[0] + starts[row], lengths[row], offsets[row + 1] - offsets[row],
                    &target[0] + offsets[row] * width, width,
                )
    return result


def strings(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] lengths,
            bint text):
    result, not_text = np.empty(starts.shape[0], object), []
    cdef object[::1] items = result
    cdef const char *characters = <const char *>&data[0]
    cdef Py_ssize_t row
    _check_spans(data.shape[0], starts, lengths)
    for row in range(starts.shape[0]):
        if not text:
            items[row] = PyBytes_FromStringAndSize(characters + starts[row], lengths[row])
            continue
        try:
            items[row] = PyUnicode_DecodeUTF8(characters + starts[row], lengths[row], NULL)
        except UnicodeDecodeError:
            items[row] = ""
            not_text.append(row)
    return result, not_text


cdef _check_spans(int64_t size, const int64_t[::1] starts, const int64_t[::1] lengths):
    cdef Py_ssize_t row
    if starts.shape[0] != lengths.shape[0]:
        raise ValueError("each span needs a start and a length")
    for row in range(starts.shape[0]):
        if not (0 <= lengths[row] <= size and 0 <= starts[row] <= size - lengths[row]):
            raise ValueError("a span lies outside its data")


cdef inline bint big_endian(Cursor *cursor, int size, uint64_t *number) noexcept nogil:
    cdef int _
    if cursor.end - cursor.at < size:
        return False
    number[0] = 0
    for _ in range(size):
        number[0] = number[0] << 8 | cursor.at[0]
        cursor.at += 1
    return True


cdef inline int64_t map_size(Cursor *cursor) noexcept nogil:
    """-1 if no map starts here."""
    cdef uint64_t tag, size
    if not big_endian(cursor, 1, &tag):
        return -1
    if tag & 0xF0 == 0x80:
        return tag & 0x0F
    if (tag == 0xDE or tag == 0xDF) and big_endian(cursor, 2 if tag == 0xDE else 4, &size):
        return size
    return -1


cdef inline bint next_value(Cursor *cursor, Value *value) noexcept nogil:
    """False at anything but nil, a bool, a number or a string."""
    cdef uint64_t tag, bits = 0
    cdef uint32_t narrow
    cdef float single
    cdef double wide
    cdef int spare
    value.length = 0
    if not big_endian(cursor, 1, &tag):
        return False
    if tag < 0x80 or tag >= 0xE0:
        value.kind, value.bits = IS_INTEGER, <signed char>tag
    elif 0xA0 <= tag <= 0xBF or 0xD9 <= tag <= 0xDB:
        if tag <= 0xBF:
            bits = tag & 0x1F
        elif not big_endian(cursor, 1 << (tag - 0xD9), &bits):
            return False
        if bits > <uint64_t>(cursor.end - cursor.at):
            return False
        value.kind, value.bits, value.length = IS_STRING, <int64_t>cursor.at, bits
        cursor.at += bits
    elif 0xCC <= tag <= 0xD3:
        if not big_endian(cursor, 1 << (tag & 3), &bits):
            return False
        spare = 0 if tag < 0xD0 else 64 - (8 << (tag & 3))
        value.bits = <int64_t>(bits << spare) >> spare
        value.kind = IS_OTHER if tag < 0xD0 and value.bits < 0 else IS_INTEGER
    elif tag == 0xCA or tag == 0xCB:
        if not big_endian(cursor, 4 if tag == 0xCA else 8, &bits):
            return False
        if tag == 0xCA:
            narrow = <uint32_t>bits
            memcpy(&single, &narrow, 4)
            wide = single
            memcpy(&bits, &wide, 8)
        value.kind, value.bits = IS_FLOAT, <int64_t>bits
    else:
        value.kind, value.bits = IS_OTHER, 0
        return tag == 0xC0 or tag == 0xC2 or tag == 0xC3
    return True


cdef inline bint find_key(const Value *name, const uint8_t *names, const int64_t *offsets,
                          Py_ssize_t count, Py_ssize_t *key) noexcept nogil:
    """The search starts at `key`, since the writer sorts each row's keys as ours are sorted."""
    cdef Py_ssize_t step, at
    for step in range(count):
        at = key[0] + step - (count if key[0] + step >= count else 0)
        if offsets[at + 1] - offsets[at] == name.length:
            if memcmp(names + offsets[at], <const void *>name.bits, name.length) == 0:
                key[0] = at
                return True
    return False


cdef inline bint expand(const uint8_t *codes, int64_t length, int64_t count, uint8_t *out,
                        int64_t width) noexcept nogil:
    cdef int64_t at = (count + 3) // 4, item, size, value
    cdef uint64_t bits
    cdef bint fits = True
    for item in range(count if at <= length else 0):
        size = 1 << (codes[item >> 2] >> (6 - 2 * (item & 3)) & 3)
        if length - at >= 8:
            memcpy(&bits, codes + at, 8)
        elif length - at >= size:
            bits = 0
            memcpy(&bits, codes + at, size)
        else:
            return False
        value = <int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size)
        at += size
        if width == 8:
            (<int64_t *>out)[item] = value
        else:
            (<int32_t *>out)[item] = <int32_t>value
            fits &= value == <int32_t>value
    return fits and at == length
