# cython: boundscheck=False, wraparound=False, cdivision=True
"""Reads many spans of many local files in one call, without the GIL."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport EINTR, errno
from libc.stdint cimport INT64_MAX, int64_t, intptr_t, uint8_t
from libc.string cimport memcpy
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open
from posix.stat cimport fstat, struct_stat
from posix.unistd cimport close, pread

import numpy as np

cdef extern from *:
    """
    #ifdef __APPLE__
    #define st_mtim st_mtimespec
    #define st_ctim st_ctimespec
    #endif
    #define modified_ns(s) ((int64_t)(s)->st_mtim.tv_sec * 1000000000 + (s)->st_mtim.tv_nsec)
    #define changed_ns(s) ((int64_t)(s)->st_ctim.tv_sec * 1000000000 + (s)->st_ctim.tv_nsec)
    """
    int64_t modified_ns(struct_stat *status) nogil
    int64_t changed_ns(struct_stat *status) nogil

cdef extern from "include/tar.h" nogil:
    enum: TAR_BLOCK, NAME_BYTES, KIND_AT, REGULAR_FILE
    int64_t plain_size(const uint8_t *header)

cdef enum:
    CHANGED = -1
    # Copying a gap of this size costs about as much as one more system call.
    GAP = 4096
    # Small enough to stay in the CPU's cache while spans are copied out of it.
    SCRATCH = 131072
    MEMBERS_AT_ONCE = 128

ctypedef struct Span:
    int64_t file, offset, length, target

ctypedef struct Stamp:
    int64_t size, modified, changed, inode


def gather(const uint8_t[::1] paths, const int64_t[:, ::1] files, const int64_t[:, ::1] spans,
           uint8_t[::1] out):
    cdef int64_t[:, ::1] copy = checked(files, spans)
    cdef Span *span = <Span *>&copy[0, 0]
    cdef Py_ssize_t row
    for row in range(copy.shape[0]):
        if not 0 <= span[row].target <= out.shape[0] - span[row].length:
            raise ValueError("a span lies outside the buffer")
        span[row].target += <intptr_t>&out[0]
    return read_files(paths, files, span, copy.shape[0])


def gather_strings(const uint8_t[::1] paths, const int64_t[:, ::1] files,
                   const int64_t[:, ::1] spans, object[::1] out):
    cdef int64_t[:, ::1] copy = checked(files, spans)
    cdef Span *span = <Span *>&copy[0, 0]
    cdef Py_ssize_t row
    cdef list strings = []  # Keeps each one alive while it is filled.
    for row in range(copy.shape[0]):
        if not 0 <= span[row].target < out.shape[0]:
            raise ValueError("a span lies outside the buffer")
        string = PyBytes_FromStringAndSize(NULL, span[row].length)
        strings.append(string)
        out[span[row].target] = string
        span[row].target = <intptr_t>PyBytes_AS_STRING(string)
    return read_files(paths, files, span, copy.shape[0])


def fill(const char *path, tuple stamp, int64_t offset, uint8_t[::1] out):
    cdef Stamp known = Stamp(stamp[0], stamp[1], stamp[2], stamp[3])
    cdef Span span = Span(0, offset, out.shape[0], <intptr_t>&out[0])
    cdef int failure
    with nogil:
        failure = read_file(path, &known, &span, &span + 1, NULL)
    return failure


def tar_members(const char *path, tuple stamp, int64_t offset, int64_t largest):
    cdef Stamp known = Stamp(stamp[0], stamp[1], stamp[2], stamp[3])
    cdef uint8_t[:, ::1] headers = np.empty((MEMBERS_AT_ONCE, TAR_BLOCK), np.uint8)
    cdef int64_t places[MEMBERS_AT_ONCE][3]
    cdef int64_t count = 0, number, size, stop
    cdef int descriptor, failure
    with nogil:
        descriptor = open(path, O_RDONLY | O_CLOEXEC)
        failure = errno if descriptor < 0 else 0
        while not failure and count < MEMBERS_AT_ONCE and offset + TAR_BLOCK <= known.size:
            failure = read_fully(descriptor, &headers[count, 0], offset, offset + TAR_BLOCK)
            size = -1 if failure else plain_size(&headers[count, 0])
            stop = offset + TAR_BLOCK + (size + TAR_BLOCK - 1) // TAR_BLOCK * TAR_BLOCK
            if not 0 <= size <= largest or stop > known.size:
                break
            places[count][0], places[count][1], places[count][2] = size, offset, stop
            count, offset = count + (headers[count, KIND_AT] == REGULAR_FILE), stop
        if descriptor >= 0:
            failure = finish(descriptor, &known, failure)
    members = []
    for number in range(count):
        headers[number, NAME_BYTES] = 0
        name = (<const char *>&headers[number, 0]).decode("utf-8", "surrogateescape")
        members.append((name, places[number][0], places[number][1], places[number][2]))
    return failure, members


cdef checked(const int64_t[:, ::1] files, const int64_t[:, ::1] spans):
    """A copy of spans that all lie within their files."""
    cdef const Span *span = <const Span *>&spans[0, 0]
    cdef Py_ssize_t row
    for row in range(spans.shape[0]):
        if not (
            0 <= span[row].file < files.shape[0]
            and 0 <= span[row].length
            and 0 <= span[row].offset <= files[span[row].file, 1] - span[row].length
        ):
            raise ValueError("a span lies outside its file")
    return np.array(spans)


cdef tuple read_files(const uint8_t[::1] paths, const int64_t[:, ::1] files, const Span *span,
                      Py_ssize_t count):
    """From here on, a span's target is an address."""
    cdef uint8_t[::1] scratch = np.empty(SCRATCH, np.uint8)
    cdef Py_ssize_t first = 0, last
    cdef int64_t file = 0
    cdef int failure = 0
    with nogil:
        while first < count and not failure:
            file, last = span[first].file, first
            while last < count and span[last].file == file:
                last += 1
            failure = read_file(<const char *>&paths[files[file, 0]], <const Stamp *>&files[file, 1],
                                span + first, span + last, &scratch[0])
            first = last
    return failure, file


cdef int read_file(const char *path, const Stamp *known, const Span *span,
                   const Span *stop, uint8_t *scratch) noexcept nogil:
    cdef int descriptor = open(path, O_RDONLY | O_CLOEXEC)
    if descriptor < 0:
        return errno
    return finish(descriptor, known, read_spans(descriptor, span, stop, scratch))


cdef int finish(int descriptor, const Stamp *known, int failure) noexcept nogil:
    """Closes the file, and gives the failure of its reads, or else says if it has changed."""
    cdef struct_stat status
    # Looking afterwards also catches a write that came during the reads.
    if not failure and fstat(descriptor, &status):
        failure = errno
    if not failure and differs(known, &status):
        failure = CHANGED
    close(descriptor)
    return failure


cdef bint differs(const Stamp *known, struct_stat *status) noexcept nogil:
    # FUSE may renumber an inode, and `chmod` changes the status, but only a swap does both.
    cdef bint swapped = (known.inode and known.inode != <int64_t>status.st_ino & INT64_MAX
                         and known.changed != changed_ns(status))
    return swapped or known.size != status.st_size or known.modified != modified_ns(status)


cdef int read_spans(int descriptor, const Span *span, const Span *stop,
                    uint8_t *scratch) noexcept nogil:
    cdef const Span *after
    cdef int64_t start, end
    cdef bint direct
    cdef int failure
    while span < stop:
        start, end = span.offset, span.offset + span.length
        after, direct = span + 1, True
        while after < stop and start <= after.offset <= end + GAP:
            if not (direct and after.offset == end and after.target == span.target + end - start):
                if max(end, after.offset + after.length) - start > SCRATCH:
                    break
                direct = False
            end = max(end, after.offset + after.length)
            after += 1
        failure = read_fully(descriptor, <uint8_t *>span.target if direct else scratch, start, end)
        if failure:
            return failure
        while not direct and span < after:
            memcpy(<uint8_t *>span.target, scratch + span.offset - start, span.length)
            span += 1
        span = after
    return 0


cdef int read_fully(int descriptor, uint8_t *target, int64_t start, int64_t end) noexcept nogil:
    cdef Py_ssize_t count
    while start < end:
        count = pread(descriptor, target, min(end - start, 1 << 30), start)
        if count == 0:
            return CHANGED
        if count > 0:
            target += count
            start += count
        elif errno != EINTR:
            return errno
    return 0
