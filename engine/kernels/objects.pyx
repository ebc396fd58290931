# cython: boundscheck=False, wraparound=False, auto_pickle=False
"""Cells that are made of Python objects: plain values, text and bytes."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_GetBuffer
from cpython.dict cimport PyDict_Copy

import numpy as np

from feedline.schema.objects import plain

cnp.import_array()

cdef extern from "Python.h":
    Py_UCS4 *PyUnicode_AsUCS4(object text, Py_UCS4 *out, Py_ssize_t size, int nul) except NULL


cdef inline bint is_scalar(value):
    cdef type kind = type(value)
    return (
        kind is str or kind is int or kind is float or value is None or kind is bool
        or kind is bytes
    )


cpdef copy_plain(value, Py_ssize_t levels, other=plain):
    cdef dict copy
    if is_scalar(value):
        return value
    if levels > 0 and type(value) is list:
        return [copy_plain(item, levels - 1, other) for item in <list>value]
    if levels > 0 and type(value) is dict:
        copy = PyDict_Copy(value)
        for key, item in (<dict>value).items():
            if not is_scalar(key):
                return plain(value, levels)
            if not is_scalar(item):
                copy[key] = copy_plain(item, levels - 1, other)
        return copy
    return other(value, levels)


cpdef object_cell(type cls, value):
    cdef cnp.ndarray cell = cnp.PyArray_New(cls, 0, NULL, cnp.NPY_OBJECT, NULL, NULL, 0, 0, None)
    cnp.PyArray_SETITEM(cell, cell.data, value)
    return cell


def text_cell(text):
    cdef Py_ssize_t length = len(text)
    cdef cnp.ndarray cell
    if not length:
        return np.array("")
    if text[length - 1] == "\0" or length >= 2**29:
        return object_cell(np.ndarray, text)
    cell = cnp.PyArray_New(np.ndarray, 0, NULL, cnp.NPY_UNICODE, NULL, NULL, 4 * length, 0, None)
    PyUnicode_AsUCS4(text, <Py_UCS4 *>cell.data, length, 0)
    return cell


cdef class ContentBuffer:
    def __getbuffer__(self, Py_buffer *view, int flags):
        PyObject_GetBuffer(self.tobytes(), view, flags)
