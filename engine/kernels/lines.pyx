# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Finds where the records of a text file begin and end, so that they can be indexed."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy

import numpy as np

cdef enum:
    LF = 10
    CR = 13
    STRETCH = 240
    FINE = 0
    UNCLOSED_QUOTE = 1
    TEXT_AFTER_QUOTE = 2


def split(const uint8_t[::1] data, bint last, int64_t line, uint8_t ending, bint keep_empty=False):
    cdef int64_t size = data.shape[0], start = 0, end, length, count = 0
    cdef int64_t[:, ::1] found = room_for_records(data, ending, ending)
    with nogil:
        while start < size:
            end = next_of(&data[0], start, size, ending)
            if end == size and not last:
                break
            length = end - start
            while length and data[start + length - 1] == CR:
                length -= 1
            if length or keep_empty:
                found[0, count], found[1, count], found[2, count] = start, length, line
                count += 1
            start, line = end + 1, line + 1
    return np.asarray(found)[:, :count].copy(), min(start, size), line, FINE


def split_quoted(const uint8_t[::1] data, bint last, int64_t line, uint8_t delimiter, int quote):
    cdef int64_t size = data.shape[0], start = 0, at, count = 0, inner_lines
    cdef int64_t next_lf = -1, next_cr = -1, next_quote = -1 if quote >= 0 else size, end = 0
    cdef int64_t[:, ::1] found = room_for_records(data, LF, CR)
    cdef const uint8_t *text = &data[0]
    cdef int problem = FINE
    with nogil:
        while start < size:
            at, inner_lines = start, 0
            while not problem:
                if next_lf < at:
                    next_lf = next_of(text, at, size, LF)
                if next_cr < at:
                    next_cr = next_of(text, at, size, CR)
                if next_quote < at:
                    next_quote = next_of(text, at, size, quote)
                end = min(next_lf, next_cr)
                if next_quote >= end:
                    break
                at = next_quote + 1
                # Anywhere but at the start of a field, a quote is an ordinary character.
                if next_quote > start and text[next_quote - 1] != delimiter:
                    continue
                at = after_quoted(text, at, size, quote)
                if at > size:
                    problem = UNCLOSED_QUOTE
                elif at < size and text[at] != delimiter and text[at] != LF and text[at] != CR:
                    problem = TEXT_AFTER_QUOTE
                elif end < at:
                    inner_lines += count_endings(text, end, at)
            if problem:
                break
            # A CR at the very end may be the first half of a CRLF.
            if not last and (end == size or (end == size - 1 and text[end] == CR)):
                break
            if end > start:
                found[0, count], found[1, count], found[2, count] = start, end - start, line
                count += 1
            start = end + (2 if end + 1 < size and text[end] == CR and text[end + 1] == LF else 1)
            line += inner_lines + 1
    if problem == UNCLOSED_QUOTE and not last:
        problem = FINE
    return np.asarray(found)[:, :count].copy(), min(start, size), line, problem


def count_fields(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] lengths,
                 uint8_t delimiter, int quote):
    cdef int64_t row, at, end
    check_spans(data, starts, lengths)
    result = np.zeros(starts.shape[0], np.int64)
    cdef int64_t[::1] counts = result
    with nogil:
        for row in range(starts.shape[0]):
            at, end = starts[row], starts[row] + lengths[row]
            while at <= end:
                if at < end and data[at] == quote:
                    at = min(after_quoted(&data[0], at + 1, end, quote), end)
                at = next_of(&data[0], at, end, delimiter) + 1
                counts[row] += 1
    return result


def join(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] lengths):
    cdef int64_t row, at = 1, total = 1 + check_spans(data, starts, lengths) + starts.shape[0]
    joined = np.empty(total, np.uint8)
    cdef uint8_t[::1] out = joined
    with nogil:
        out[0] = LF
        for row in range(starts.shape[0]):
            memcpy(&out[at], &data[starts[row]], lengths[row])
            at += lengths[row] + 1
            out[at - 1] = LF
    return joined


cdef room_for_records(const uint8_t[::1] data, uint8_t ending, uint8_t other_ending):
    cdef int64_t at, start = 0, size = data.shape[0], endings = 0
    cdef uint8_t in_stretch
    with nogil:
        # A count that fits a byte lets the compiler add a whole vector of them at a time.
        while start < size:
            in_stretch = 0
            for at in range(start, min(start + STRETCH, size)):
                in_stretch += (data[at] == ending) | (data[at] == other_ending)
            start, endings = start + STRETCH, endings + in_stretch
    return np.empty((3, endings + 1), np.int64)


cdef int64_t check_spans(const uint8_t[::1] data, const int64_t[::1] starts,
                         const int64_t[::1] lengths) except -1:
    """Their total length."""
    cdef int64_t row, total = 0, size = data.shape[0]
    if starts.shape[0] != lengths.shape[0]:
        raise ValueError("each start needs a length")
    for row in range(starts.shape[0]):
        if not (0 <= lengths[row] <= size and 0 <= starts[row] <= size - lengths[row]):
            raise ValueError("a record lies outside the data")
        total += lengths[row]
    return total


cdef inline int64_t next_of(const uint8_t *text, int64_t at, int64_t size, int byte) noexcept nogil:
    cdef const uint8_t *found = <const uint8_t *>memchr(text + at, byte, size - at)
    return found - text if found else size


cdef int64_t after_quoted(const uint8_t *text, int64_t at, int64_t size, int quote) noexcept nogil:
    """Just past the closing quote, or past `size` if there is none."""
    at = next_of(text, at, size, quote) + 1
    while at < size and text[at] == quote:
        at = next_of(text, at + 1, size, quote) + 1
    return at


cdef int64_t count_endings(const uint8_t *text, int64_t start, int64_t stop) noexcept nogil:
    cdef int64_t at, count = 0
    for at in range(start, stop - 1):
        count += text[at] == LF or (text[at] == CR and text[at + 1] != LF)
    return count
