"""Two services for worker processes that Python's own modules cannot give."""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_SetFromErrno
from libc.signal cimport SIGKILL
from posix.mman cimport MAP_FAILED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap
from posix.signal cimport kill
from posix.types cimport pid_t
from posix.unistd cimport getpid, getppid, usleep


cdef extern from "pythread.h":
    unsigned long PyThread_start_new_thread(void (*)(void *) noexcept nogil, void *)
    unsigned long PYTHREAD_INVALID_THREAD_ID

cdef extern from "<pthread.h>":
    int pthread_atfork(void (*)() noexcept nogil, void (*)(), void (*)())

# The first byte of a shared file says whether its writer may use it again.
cpdef enum Status:
    FREE
    LENT
    SPOILED

# The contents start after the status, where they are aligned for any use.
cpdef enum:
    HEADER_BYTES = 64

cdef extern from *:
    """
    #include <stdatomic.h>

    /* Any thread may drop a mapping, and a free-threaded Python has no lock that would cover it. */
    static atomic_size_t mappings;
    """
    size_t mappings
    size_t atomic_fetch_add(void *count, size_t change)
    size_t atomic_fetch_sub(void *count, size_t change)

cdef size_t forks = 0


cdef void _count_fork() noexcept nogil:
    global forks
    forks += 1


pthread_atfork(_count_fork, NULL, NULL)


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


def mapping_count():
    return mappings


cdef class Mapping:
    """A copy-on-write view of a shared file's contents, which frees the file when it is dropped.

    Unlike `mmap.mmap`, it keeps no descriptor open. A fork copies the view, and no one can tell
    when the copy is dropped, so a file that was mapped during a fork is never written again.
    """

    cdef char *start
    cdef char *status
    cdef readonly size_t nbytes
    cdef size_t forks_before

    def __cinit__(self, int descriptor, size_t nbytes):
        atomic_fetch_add(&mappings, 1)
        self.nbytes, self.forks_before = nbytes, forks
        self.status = _map(descriptor, 1, MAP_SHARED)
        self.start = _map(descriptor, HEADER_BYTES + nbytes, MAP_PRIVATE)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, self.start + HEADER_BYTES, self.nbytes, False, flags)

    def __dealloc__(self):
        atomic_fetch_sub(&mappings, 1)
        with nogil:
            if self.start != NULL:
                munmap(self.start, HEADER_BYTES + self.nbytes)
            if self.status != NULL:
                self.status[0] = FREE if forks == self.forks_before else SPOILED
                munmap(self.status, 1)


cdef char *_map(int descriptor, size_t size, int kind) except NULL:
    cdef void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, kind, descriptor, 0)
    if start == MAP_FAILED:
        PyErr_SetFromErrno(OSError)
    return <char *>start
