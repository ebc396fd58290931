"""Two services for worker processes that Python's own modules cannot give."""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_SetFromErrno
from libc.signal cimport SIGKILL
from posix.mman cimport MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.signal cimport kill
from posix.types cimport pid_t
from posix.unistd cimport getpid, getppid, usleep


cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*)(void *) noexcept nogil, void *)
    unsigned long PYTHREAD_INVALID_THREAD_ID


cdef void _watch(void *parent) noexcept nogil:
    while getppid() == <pid_t><size_t>parent:
        usleep(200_000)
    kill(-getpid(), SIGKILL)
    kill(getpid(), SIGKILL)


def die_with(size_t parent):
    """Kill this process, and the group that it leads, soon after its parent has gone.

    The watching thread never takes the GIL, so native code that is stuck cannot delay it.
    """
    if PyThread_start_new_thread(_watch, <void *>parent) == PYTHREAD_INVALID_THREAD_ID:
        raise RuntimeError("can't start new thread")


cdef class Mapping:
    """A copy-on-write view of a file. Unlike `mmap.mmap`, it keeps no descriptor open."""

    cdef void *start
    cdef size_t size

    def __cinit__(self, int descriptor, size_t size):
        cdef void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0)
        if start == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.start, self.size = start, size

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self):
        if self.start != NULL:
            with nogil:
                munmap(self.start, self.size)
