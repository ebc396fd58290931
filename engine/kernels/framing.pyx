# cython: boundscheck=False, wraparound=False
"""Finds the records of a TFRecord file, and frames new ones."""

from libc.errno cimport errno
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free
from posix.fcntl cimport O_CLOEXEC, O_RDONLY, open
from posix.unistd cimport close

import os
import struct

import numpy as np


cdef extern from "include/tfrecord/framing.h" nogil:
    enum:
        READ_CHUNK
        C_LARGEST_RECORD "LARGEST_RECORD"
        FRAME_CUT, FRAME_BAD_LENGTH, FRAME_TOO_LARGE

    ctypedef struct Buffer:
        uint8_t *data
        size_t size, capacity
        bint exhausted

    void crc32c_setup()
    uint32_t masked_checksum(const uint8_t *bytes, size_t size)
    int scan_frames(const uint8_t *bytes, int64_t size, int64_t *position, int64_t limit,
                    Buffer *ends)
    int c_scan_file "scan_file"(int descriptor, int64_t *position, int64_t stop, int64_t limit,
                                uint8_t *chunk, Buffer *ends)

crc32c_setup()

LARGEST_RECORD = C_LARGEST_RECORD
CUT, BAD_LENGTH, TOO_LARGE = FRAME_CUT, FRAME_BAD_LENGTH, FRAME_TOO_LARGE


def scan(const uint8_t[::1] data):
    cdef Buffer ends = Buffer(NULL, 0, 0, False)
    cdef int64_t position = 0
    cdef int verdict = scan_frames(&data[0], data.shape[0], &position, data.shape[0], &ends)
    return handed_over(&ends), verdict


def scan_file(const char *path, int64_t position, int64_t stop, int64_t size):
    cdef uint8_t[::1] chunk = np.empty(READ_CHUNK, np.uint8)
    cdef Buffer ends = Buffer(NULL, 0, 0, False)
    cdef int descriptor, verdict
    with nogil:
        descriptor = open(path, O_RDONLY | O_CLOEXEC)
        if descriptor < 0:
            verdict = -errno
        else:
            verdict = c_scan_file(descriptor, &position, min(stop, size), size, &chunk[0], &ends)
            close(descriptor)
    found = handed_over(&ends)
    if verdict < 0:
        raise OSError(-verdict, os.strerror(-verdict))
    return found, verdict


def frame(bytes record):
    length = struct.pack("<Q", len(record))
    return b"".join((length, checksum_of(length), record, checksum_of(record)))


cdef bytes checksum_of(bytes data):
    cdef uint32_t checksum = masked_checksum(data, len(data))
    return (<char *>&checksum)[:4]


cdef handed_over(Buffer *ends):
    try:
        if ends.exhausted:
            raise MemoryError
        return np.frombuffer(ends.data[:ends.size] if ends.size else b"", np.int64)
    finally:
        free(ends.data)
