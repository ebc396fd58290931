# cython: boundscheck=False, wraparound=False, cdivision=True
"""Decodes, edits and converts a batch of images in one release of the GIL."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free

import os

import numpy as np

cnp.import_array()

cdef extern from "include/vision/render.h" nogil:
    ctypedef enum Outcome:
        RENDERED, OUT_OF_MEMORY, BAD_JPEG

    enum: EFFECT_NUMBERS

    ctypedef struct Span:
        int64_t begin, end

    ctypedef struct Effect:
        const double *numbers
        const uint8_t *data

    ctypedef struct Axis:
        int64_t start, length, scaled, offset, size, flipped

    ctypedef struct Stage:
        pass

    ctypedef struct Style:
        const Stage *stages
        int64_t stage_count
        int64_t channels, value_bytes, output_bytes
        int border, planar
        const uint8_t *fill
        const uint8_t *table

    ctypedef struct Job:
        const uint8_t *source
        size_t jpeg_size
        int64_t row, frames, height, width
        const Axis *y
        const Axis *x
        uint8_t *output

    ctypedef struct JpegDecoder:
        char *message

    ctypedef struct Resampler:
        int method, antialias

    ctypedef struct Workspace:
        JpegDecoder decoder
        Resampler resampler

    void choose_cpu_features()
    bint bind_libjpeg(JpegDecoder *decoder, const char *path, bint may_walk)
    bint measure_jpeg(JpegDecoder *decoder, const uint8_t *file, size_t size, int64_t *shape)
    void complete_style(Style *style)
    Outcome render_job(Workspace *, const Job *, const Style *, const Effect *, int64_t count)
    void erase_box(const Job *, Span, Span, const uint8_t *colours, int64_t count, int64_t size)
    void release_workspace(Workspace *space)

choose_cpu_features()

cdef bint is_bound = False


class JpegError(Exception):
    pass


cdef class Batch:
    """Owns the C memory of one call."""

    cdef Workspace *space
    cdef Job *jobs
    cdef Effect *effects

    def __cinit__(self, Py_ssize_t rows, Py_ssize_t effects=0):
        self.space = <Workspace *>calloc(1, sizeof(Workspace))
        self.jobs = <Job *>calloc(rows + 1, sizeof(Job))
        self.effects = <Effect *>calloc(effects + 1, sizeof(Effect))
        if not (self.space and self.jobs and self.effects):
            raise MemoryError

    def __dealloc__(self):
        if self.space:
            release_workspace(self.space)
        free(self.space)
        free(self.jobs)
        free(self.effects)

    cdef jpeg_error(self):
        return JpegError(self.space.decoder.message.decode("ascii", "replace"))


def bind(path, bint may_walk):
    global is_bound
    cdef Batch batch = Batch(0)
    is_bound = bind_libjpeg(&batch.space.decoder, os.fsencode(path), may_walk)
    return is_bound


def jpeg_sizes(list files):
    if not is_bound:
        raise RuntimeError("No JPEG library is bound.")
    cdef Batch batch = Batch(0)
    sizes = np.empty((len(files), 2), np.int64)
    cdef int64_t *out = <int64_t *>numbers_of(sizes, cnp.NPY_INT64, 2 * len(files))
    cdef Py_ssize_t row, size
    for row in range(len(files)):
        size = len(files[row])
        if not measure_jpeg(&batch.space.decoder, cell_address(files, row, size), size, out):
            raise batch.jpeg_error()
        out += 2
    return sizes


cdef void *numbers_of(cnp.ndarray array, int kind, int64_t count) except NULL:
    if not (cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind) and array.size == count):
        raise ValueError("A plan does not have the type or size that its images need.")
    return cell_address([array], 0, array.nbytes)


cdef uint8_t *cell_address(cells, Py_ssize_t row, int64_t size) except NULL:
    """Where a cell of an array, or of a list of arrays, starts. It must have `size` bytes."""
    cdef bint is_list = isinstance(cells, list)
    cdef cnp.ndarray array = <cnp.ndarray?>(cells[row] if is_list else cells)
    if not cnp.PyArray_IS_C_CONTIGUOUS(array):
        raise ValueError("An image is not contiguous.")
    if cnp.PyArray_NBYTES(array) != size * (1 if is_list else len(array)):
        raise ValueError("An image does not have the size that was planned.")
    return <uint8_t *>cnp.PyArray_DATA(array) + (0 if is_list else row * size)


cdef const Axis *checked_axis(const Axis *axis, int64_t extent) except NULL:
    if min(axis.length, axis.scaled, axis.size) < 1 or not 0 <= axis.start <= extent - axis.length:
        raise ValueError("A planned crop lies outside its image.")
    return axis


def render(
    sources,
    cnp.ndarray sizes not None,
    cnp.ndarray axes not None,
    outputs,
    *,
    bint are_jpegs,
    int64_t frames,
    int method,
    bint antialias,
    int border,
    cnp.ndarray fill not None,
    list effects,
    cnp.ndarray table,
    cnp.ndarray stages,
    bint planar,
):
    cdef Py_ssize_t row, rows = len(sources), effect_count = len(effects)
    if rows != len(outputs):
        raise ValueError("Every row needs a source and an output.")
    cdef const int64_t *size = <int64_t *>numbers_of(sizes, cnp.NPY_INT64, 2 * rows)
    cdef const Axis *axis = <Axis *>numbers_of(axes, cnp.NPY_INT64, 12 * rows)
    cdef Style style
    style.channels, style.value_bytes, style.output_bytes = fill.size, fill.itemsize, fill.itemsize
    style.border, style.planar, style.table = border, planar, NULL
    style.fill = cell_address([fill], 0, fill.nbytes)
    if table is not None:
        style.output_bytes = table.itemsize
        style.table = cell_address([table], 0, style.channels * 256 * style.output_bytes)
    style.stages, style.stage_count = NULL, 0
    if stages is not None:
        style.stage_count = len(stages)
        style.stages = <Stage *>numbers_of(stages, cnp.NPY_FLOAT32, 9 * style.stage_count)
    complete_style(&style)

    cdef Batch batch = Batch(rows, effect_count)
    cdef Effect *effect = batch.effects
    for numbers, data in effects:
        effect.numbers = <double *>numbers_of(numbers, cnp.NPY_FLOAT64, rows * EFFECT_NUMBERS)
        if data is not None:
            effect.data = cell_address([data], 0, data.nbytes)
        effect += 1

    cdef Job *job
    batch.space.resampler.method, batch.space.resampler.antialias = method, antialias
    for row in range(rows):
        job = &batch.jobs[row]
        job.row, job.frames, job.height, job.width = row, frames, size[2 * row], size[2 * row + 1]
        job.y = checked_axis(&axis[2 * row], job.height)
        job.x = checked_axis(&axis[2 * row + 1], job.width)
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
            outcome = render_job(batch.space, &batch.jobs[row], &style, batch.effects, effect_count)
            if outcome != RENDERED:
                break
    if outcome == BAD_JPEG:
        raise batch.jpeg_error()
    if outcome == OUT_OF_MEMORY:
        raise MemoryError


def erase(images, cnp.ndarray sizes not None, cnp.ndarray boxes not None, int64_t frames, colours):
    cdef Py_ssize_t row, index, rows = len(images), per_row = boxes.shape[1]
    cdef int64_t count = len(colours), pixel_bytes = colours[0].nbytes
    cdef const uint8_t *levels = cell_address([colours], 0, count * pixel_bytes)
    cdef const int64_t *size = <int64_t *>numbers_of(sizes, cnp.NPY_INT64, 2 * rows)
    cdef const Span *spans = <Span *>numbers_of(boxes, cnp.NPY_INT64, 4 * rows * per_row)
    cdef Batch batch = Batch(rows)
    cdef Job *job
    for row in range(rows):
        job = &batch.jobs[row]
        job.frames, job.height, job.width = frames, size[2 * row], size[2 * row + 1]
        job.output = cell_address(images, row, frames * job.height * job.width * pixel_bytes)
        for index in range(2 * row * per_row, 2 * (row + 1) * per_row):
            if not 0 <= spans[index].begin <= spans[index].end <= size[2 * row + index % 2]:
                raise ValueError("A planned box lies outside its image.")
    with nogil:
        for index in range(rows * per_row):
            job = &batch.jobs[index // per_row]
            erase_box(job, spans[2 * index], spans[2 * index + 1], levels, count, pixel_bytes)
