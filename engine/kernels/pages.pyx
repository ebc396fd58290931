# cython: boundscheck=False, wraparound=False, cdivision=True
"""Moves rows into and out of the pages of Record files. See docs/record-format.md."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint32_t, uintptr_t
from libc.string cimport memcpy

import numpy as np


cdef extern from "include/crc32c.h" nogil:
    void crc32c_setup()
    uint32_t crc32c_extend(uint32_t checksum, const uint8_t *bytes, size_t size)
    uint32_t load32(const uint8_t *bytes)

cdef enum:
    LENGTH_BYTES = 4
    CHECKSUM_BYTES = 4
    # Keeps the product of a width and a number of rows far from overflowing.
    MOST_ROWS = 1 << 16

ctypedef struct Page:
    int64_t start, size, rows, first, stop

# `width` is negative in a variable stream. `data` and `offsets` are where its rows lie in memory.
ctypedef struct Stream:
    int64_t width, wanted
    uintptr_t data, offsets

crc32c_setup()


def intact(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] sizes,
           const int64_t[::1] addresses):
    result = np.zeros(starts.shape[0], np.bool_)
    cdef uint8_t[::1] verdicts = result.view(np.uint8)
    cdef Py_ssize_t page
    cdef const uint8_t *body
    cdef int64_t size
    cdef uint32_t checksum
    if not starts.shape[0] == sizes.shape[0] == addresses.shape[0]:
        raise ValueError("each page needs a start, a size and an address")
    with nogil:
        for page in range(starts.shape[0]):
            if sizes[page] >= CHECKSUM_BYTES and 0 <= starts[page] <= data.shape[0] - sizes[page]:
                body, size = &data[starts[page]], sizes[page] - CHECKSUM_BYTES
                checksum = crc32c_extend(0, <const uint8_t *>&addresses[page], 8)
                verdicts[page] = crc32c_extend(checksum, body, size) == load32(body + size)
    return result


def unpack(const uint8_t[::1] data, const int64_t[:, ::1] pages, const int64_t[::1] rows,
           widths, wanted):
    cdef int64_t[:, ::1] table = _stream_table(widths, wanted)
    cdef Stream *streams = <Stream *>&table[0, 0]
    cdef const Page *page = <const Page *>&pages[0, 0]
    cdef Py_ssize_t count = table.shape[0], number
    cdef bint sound = True
    _check_pages(pages, rows, data.shape[0])
    offsets = [
        np.zeros(rows.shape[0] + 1, np.int64) if want and width < 0 else None
        for width, want in zip(widths, wanted)
    ]
    for number in range(count):
        if offsets[number] is not None:
            streams[number].offsets = _address(offsets[number])
    with nogil:
        for number in range(pages.shape[0]):
            sound = sound and measure(&data[0], page + number, &rows[0], streams, count)
    if not sound:
        raise ValueError("the lengths in a page do not add up to its size")

    result = [None] * count
    for number in range(count):
        if streams[number].wanted:
            ends = offsets[number]
            size = rows.shape[0] * streams[number].width if ends is None else ends[len(ends) - 1]
            values = np.empty(size, np.uint8)
            streams[number].data = _address(values)
            result[number] = values, ends
    with nogil:
        for number in range(pages.shape[0]):
            copy_out(&data[0], page + number, &rows[0], streams, count)
    return result


def pack(parts, widths, Py_ssize_t rows, Py_ssize_t page_rows):
    cdef int64_t[:, ::1] table = _stream_table(widths, [True] * len(widths))
    cdef Stream *streams = <Stream *>&table[0, 0]
    cdef Py_ssize_t number, first, stop, row, total = 0, at = 0
    cdef const int64_t *offsets
    cdef uint32_t length
    if page_rows < 1 or len(parts) != len(widths):
        raise ValueError("pages need rows, and streams need widths")
    for number, (values, ends) in enumerate(parts):
        if ends.dtype != np.int64 or len(ends) != rows + 1 or ends[0] or ends[rows] != len(values):
            raise ValueError("the offsets of a stream do not span its bytes")
        if (np.diff(ends) < 0).any():
            raise ValueError("the offsets of a stream do not rise")
        streams[number].data, streams[number].offsets = _address(values), _address(ends)
        total += len(values) + (rows * LENGTH_BYTES if streams[number].width < 0 else 0)

    result, bounds = np.empty(total, np.uint8), [0]
    cdef uint8_t *out = <uint8_t *>_address(result)
    first = 0
    while first < rows:
        stop = min(first + page_rows, rows)
        for number in range(table.shape[0]):
            offsets = <const int64_t *>streams[number].offsets
            if streams[number].width < 0:
                for row in range(first, stop):
                    length = offsets[row + 1] - offsets[row]
                    memcpy(out + at, &length, LENGTH_BYTES)
                    at += LENGTH_BYTES
            memcpy(out + at, <uint8_t *>streams[number].data + offsets[first],
                   offsets[stop] - offsets[first])
            at += offsets[stop] - offsets[first]
        bounds.append(at)
        first = stop
    return result, bounds


def strings(const uint8_t[::1] data, const int64_t[::1] offsets, bint text):
    result = np.empty(offsets.shape[0] - 1, object)
    cdef object[::1] items = result
    cdef const char *characters = <const char *>&data[0]
    cdef Py_ssize_t item, start, stop
    for item in range(items.shape[0]):
        start, stop = offsets[item], offsets[item + 1]
        if not 0 <= start <= stop <= data.shape[0]:
            raise ValueError("a string lies outside its bytes")
        if text:
            items[item] = PyUnicode_DecodeUTF8(characters + start, stop - start, "surrogatepass")
        else:
            items[item] = PyBytes_FromStringAndSize(characters + start, stop - start)
    return result


cdef _stream_table(widths, wanted):
    table = np.zeros((len(widths), 4), np.int64)
    table[:, 0], table[:, 1] = widths, wanted
    if table[:, 0].max() >= 2**32:
        raise ValueError("a stream is wider than any page")
    return table


cdef uintptr_t _address(array) except? 0:
    cdef const uint8_t[::1] view = array.view(np.uint8)
    return <uintptr_t>&view[0]


cdef _check_pages(const int64_t[:, ::1] pages, const int64_t[::1] rows, int64_t size):
    """Pages must lie in the data, and own all of `rows` in turn, each a rising run of its rows."""
    cdef const Page *page
    cdef int64_t number, at = 0, least
    if pages.shape[1] * sizeof(int64_t) != sizeof(Page):
        raise ValueError("a page is described by five numbers")
    for number in range(pages.shape[0]):
        page = <const Page *>&pages[number, 0]
        if not (0 <= page.size <= size and 0 <= page.start <= size - page.size
                and at == page.first < page.stop <= rows.shape[0] and page.rows <= MOST_ROWS):
            raise ValueError("a page lies outside its data")
        least = 0
        while at < page.stop:
            if not least <= rows[at] < page.rows:
                raise ValueError("a row lies outside its page")
            least, at = rows[at] + 1, at + 1
    if at != rows.shape[0]:
        raise ValueError("a row has no page")


cdef bint measure(const uint8_t *data, const Page *page, const int64_t *rows,
                  const Stream *streams, Py_ssize_t count) noexcept nogil:
    """Whether the page is well formed. Fills in the offsets of its rows in variable streams."""
    cdef const uint8_t *lengths
    cdef int64_t *offsets
    cdef int64_t used = 0, number, row, pick
    for number in range(count):
        if streams[number].width >= 0:
            used += page.rows * streams[number].width
        else:
            lengths = data + page.start + used
            used += page.rows * LENGTH_BYTES
            if used > page.size:
                return False
            for row in range(page.rows):
                used += load32(lengths + row * LENGTH_BYTES)
            if streams[number].wanted:
                offsets = <int64_t *>streams[number].offsets
                for pick in range(page.first, page.stop):
                    offsets[pick + 1] = offsets[pick] + load32(lengths + rows[pick] * LENGTH_BYTES)
        if used > page.size:
            return False
    return used == page.size


cdef void copy_out(const uint8_t *data, const Page *page, const int64_t *rows,
                   const Stream *streams, Py_ssize_t count) noexcept nogil:
    cdef const uint8_t *source = data + page.start
    cdef const uint8_t *lengths
    cdef const int64_t *offsets
    cdef uint8_t *out
    cdef int64_t number, width, row, pick, length
    for number in range(count):
        width, out = streams[number].width, <uint8_t *>streams[number].data
        if width < 0:
            offsets, pick = <const int64_t *>streams[number].offsets, page.first
            lengths, source = source, source + page.rows * LENGTH_BYTES
            for row in range(page.rows):
                length = load32(lengths + row * LENGTH_BYTES)
                if streams[number].wanted and pick < page.stop and rows[pick] == row:
                    memcpy(out + offsets[pick], source, length)
                    pick += 1
                source += length
            continue
        if streams[number].wanted and page.stop - page.first == page.rows:
            memcpy(out + page.first * width, source, page.rows * width)
        elif streams[number].wanted:
            for pick in range(page.first, page.stop):
                copy_cell(out + pick * width, source + rows[pick] * width, width)
        source += page.rows * width


cdef inline void copy_cell(uint8_t *target, const uint8_t *source, int64_t width) noexcept nogil:
    # With a constant size, the compiler makes one move of the call.
    if width == 8:
        memcpy(target, source, 8)
    elif width == 4:
        memcpy(target, source, 4)
    else:
        memcpy(target, source, width)
