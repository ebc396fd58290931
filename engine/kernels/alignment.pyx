"""Has NumPy start new arrays on 64-byte boundaries, where XLA can use them without a copy."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New

cnp.import_array()

cdef extern from *:
    """
    #include <stdlib.h>

    static void *aligned_malloc(void *context, size_t size) {
        void *memory;
        return posix_memalign(&memory, 64, size ? size : 1) ? NULL : memory;
    }

    /* Alignment only saves a copy, which is worth less than lazy zeros or growing in place. */
    static void *plain_calloc(void *context, size_t count, size_t size) {
        return calloc(count, size);
    }
    static void *plain_realloc(void *context, void *memory, size_t size) {
        return realloc(memory, size);
    }
    static void plain_free(void *context, void *memory, size_t size) { free(memory); }

    static PyDataMem_Handler aligned_handler = {
        "feedline_aligned", 1, {NULL, aligned_malloc, plain_calloc, plain_realloc, plain_free}
    };
    """
    ctypedef struct PyDataMem_Handler:
        pass
    PyDataMem_Handler aligned_handler
    object PyDataMem_SetHandler(object handler)

cdef object HANDLER = PyCapsule_New(&aligned_handler, "mem_handler", NULL)


def aligned_next(iterator):
    """`next(iterator)`, aligning the arrays that it makes. NumPy keeps this in a context variable."""
    before = PyDataMem_SetHandler(HANDLER)
    try:
        return next(iterator)
    finally:
        PyDataMem_SetHandler(before)
