"""The checksum of TFRecord and Record files."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uint32_t


cdef extern from "include/crc32c.h" nogil:
    void crc32c_setup()
    uint32_t crc32c_extend(uint32_t checksum, const uint8_t *bytes, size_t size)

cdef enum:
    # Below this, the checksum takes less time than getting the GIL back.
    SMALLEST_WITHOUT_GIL = 1 << 17

crc32c_setup()


def crc32c(buffer, uint32_t value=0):
    cdef Py_buffer view
    PyObject_GetBuffer(buffer, &view, PyBUF_SIMPLE)
    if view.len < SMALLEST_WITHOUT_GIL:
        value = crc32c_extend(value, <const uint8_t *>view.buf, view.len)
    else:
        with nogil:
            value = crc32c_extend(value, <const uint8_t *>view.buf, view.len)
    PyBuffer_Release(&view)
    return value
