# cython: boundscheck=False, wraparound=False, cdivision=True
"""Decodes, crops, resizes, pads, flips and converts a batch of images in one release of the GIL."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free

import os

import numpy as np

cnp.import_array()

cdef extern from "include/vision/render.h" nogil:
    ctypedef enum Outcome:
        RENDERED, OUT_OF_MEMORY, BAD_JPEG

    ctypedef struct Axis:
        int64_t start, length, scaled, offset, size, flipped

    ctypedef struct Style:
        int64_t channels, value_bytes, output_bytes
        int border, planar
        const uint8_t *fill
        const uint8_t *table

    ctypedef struct Job:
        const uint8_t *source
        size_t jpeg_size
        int64_t frames, height, width
        const Axis *y
        const Axis *x
        uint8_t *output

    ctypedef struct JpegDecoder:
        char *message

    ctypedef struct Resampler:
        int method

    ctypedef struct Workspace:
        JpegDecoder decoder
        Resampler resampler

    void choose_cpu_features()
    bint bind_libjpeg(JpegDecoder *decoder, const char *path)
    bint measure_jpeg(JpegDecoder *decoder, const uint8_t *file, size_t size, int64_t *shape)
    void complete_style(Style *style)
    Outcome render_job(Workspace *space, const Job *job, const Style *style)
    void release_workspace(Workspace *space)

choose_cpu_features()

cdef bint is_bound = False


class JpegError(Exception):
    pass


cdef class Batch:
    """Owns the C memory of one call."""

    cdef Workspace *space
    cdef Job *jobs

    def __cinit__(self, Py_ssize_t rows):
        self.space = <Workspace *>calloc(1, sizeof(Workspace))
        self.jobs = <Job *>calloc(rows + 1, sizeof(Job))
        if not self.space or not self.jobs:
            raise MemoryError

    def __dealloc__(self):
        if self.space:
            release_workspace(self.space)
        free(self.space)
        free(self.jobs)

    cdef jpeg_error(self):
        return JpegError(self.space.decoder.message.decode("ascii", "replace"))


def bind(path):
    global is_bound
    cdef Batch batch = Batch(0)
    if not is_bound:
        is_bound = bind_libjpeg(&batch.space.decoder, os.fsencode(path))
    return is_bound


def jpeg_sizes(list files):
    if not is_bound:
        raise RuntimeError("No JPEG library is bound.")
    cdef Batch batch = Batch(0)
    sizes = np.empty((len(files), 2), np.int64)
    cdef int64_t[:, ::1] out = sizes
    cdef const uint8_t[::1] file
    cdef Py_ssize_t row
    for row in range(len(files)):
        file = files[row]
        if not measure_jpeg(&batch.space.decoder, &file[0], file.shape[0], &out[row, 0]):
            raise batch.jpeg_error()
    return sizes


cdef uint8_t *cell_address(cells, Py_ssize_t row, int64_t size) except NULL:
    """Where a cell of an array, or of a list of arrays, starts. It must have `size` bytes."""
    cdef bint is_list = isinstance(cells, list)
    cdef cnp.ndarray array = <cnp.ndarray?>(cells[row] if is_list else cells)
    if not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise ValueError("An image is not contiguous.")
    if cnp.PyArray_NBYTES(array) != size * (1 if is_list else len(array)):
        raise ValueError("An image does not have the size that was planned.")
    return <uint8_t *>cnp.PyArray_DATA(array) + (0 if is_list else row * size)


cdef const Axis *checked_axis(const int64_t *fields, int64_t extent) except NULL:
    cdef const Axis *axis = <const Axis *>fields
    if min(axis.length, axis.scaled, axis.size) < 1 or not 0 <= axis.start <= extent - axis.length:
        raise ValueError("A planned crop lies outside its image.")
    return axis


def render(
    sources,
    const int64_t[:, ::1] sizes,
    const int64_t[:, :, ::1] axes,
    outputs,
    *,
    bint are_jpegs,
    int64_t frames,
    int method,
    int border,
    cnp.ndarray fill,
    cnp.ndarray table,
    bint planar,
):
    cdef Py_ssize_t row, rows = len(sources)
    if not rows == len(outputs) == sizes.shape[0] == axes.shape[0]:
        raise ValueError("Every row needs a source, a size, two axes and an output.")
    cdef Style style
    style.channels, style.value_bytes, style.output_bytes = fill.size, fill.itemsize, fill.itemsize
    style.border, style.planar, style.table = border, planar, NULL
    style.fill = cell_address([fill], 0, fill.nbytes)
    if table is not None:
        style.output_bytes = table.itemsize
        style.table = cell_address([table], 0, style.channels * 256 * style.output_bytes)
    complete_style(&style)

    cdef Batch batch = Batch(rows)
    cdef Job *job
    batch.space.resampler.method = method
    for row in range(rows):
        job = &batch.jobs[row]
        job.frames, job.height, job.width = frames, sizes[row, 0], sizes[row, 1]
        job.y = checked_axis(&axes[row, 0, 0], job.height)
        job.x = checked_axis(&axes[row, 1, 0], job.width)
        if are_jpegs:
            job.jpeg_size = len(sources[row])
            job.source = cell_address(sources, row, job.jpeg_size)
        else:
            job.source = cell_address(
                sources, row, frames * job.height * job.width * style.channels * style.value_bytes
            )
        job.output = cell_address(
            outputs, row, frames * job.y.size * job.x.size * style.channels * style.output_bytes
        )

    cdef Outcome outcome = RENDERED
    with nogil:
        for row in range(rows):
            outcome = render_job(batch.space, &batch.jobs[row], &style)
            if outcome != RENDERED:
                break
    if outcome == BAD_JPEG:
        raise batch.jpeg_error()
    if outcome == OUT_OF_MEMORY:
        raise MemoryError
