# cython: boundscheck=False, wraparound=False
"""Decides which rows share a batch or a pack. Each choice depends on the one before it."""

from libc.stdint cimport int64_t

import numpy as np


cpdef bint joins(double weight, double total, double budget, bint overshoot) noexcept:
    # Weightless rows ride with their neighbours, and a row over the budget still gets a batch.
    if weight == 0 or total == 0:
        return True
    return total < budget and (overshoot or total + weight <= budget)


ctypedef struct Load:
    int64_t rows
    double total, heaviest


cdef class Scales:
    cdef double budget
    cdef bint overshoot, padded
    cdef int64_t multiple, ordinal
    # The open batch up to its last whole multiple of rows, and the weights of the rows after that.
    cdef Load settled
    cdef object rest

    def __init__(self, double budget, bint overshoot, bint padded, int64_t multiple, ordinal):
        if multiple < 1:
            raise ValueError("the multiple must be at least 1")
        self.budget, self.overshoot, self.padded = budget, overshoot, padded
        self.multiple, self.ordinal, self.rest = multiple, ordinal, np.empty(0)

    def add(self, new_weights):
        pending = np.concatenate([self.rest, new_weights], dtype=np.float64)
        result = np.empty(len(pending) + 1, np.int64)
        cdef const double[::1] weights = pending
        cdef int64_t[::1] ends = result
        cdef Py_ssize_t row = 0, count = 0
        cdef Load load = self.settled
        cdef double weight
        while row < weights.shape[0]:
            weight = weights[row]
            if weight >= 0 and self.has_room(load, weight):
                row += 1
                load = Load(load.rows + 1, load.total + weight, max(load.heaviest, weight))
                if load.rows % self.multiple == 0:
                    self.settled = load
                continue
            if not load.rows:
                row += 1
            elif weight >= 0 and self.settled.rows:
                row -= load.rows - self.settled.rows
            ends[count] = self.ordinal + row
            count += 1
            load = self.settled = Load(0, 0, 0)
        row -= load.rows - self.settled.rows
        self.ordinal, self.rest = self.ordinal + row, pending[row:]
        return result[:count]

    cdef bint has_room(self, Load load, double weight) noexcept:
        if not self.padded:
            return joins(weight, load.total, self.budget, self.overshoot)
        if self.overshoot:
            return load.rows * load.heaviest < self.budget
        return not load.rows or (load.rows + 1) * max(load.heaviest, weight) <= self.budget


cdef class Packer:
    cdef const int64_t[::1] capacities
    cdef int64_t[:, ::1] rooms, segments, windows
    cdef bint brim
    cdef int64_t ordinal, cut, first_pack
    cdef Py_ssize_t opened, segment_count, window_count

    def __init__(self, capacities, Py_ssize_t open_packs, bint brim, int64_t ordinal, int64_t cut):
        if cut < 0 or open_packs < 1 or min(capacities) < 1:
            raise ValueError("packs need room, and a cut cannot be negative")
        self.capacities = np.array(capacities, np.int64)
        self.rooms = np.empty((1 if brim else open_packs, len(capacities)), np.int64)
        self.brim, self.ordinal, self.cut = brim, ordinal, cut

    def add(self, const int64_t[:, ::1] lengths):
        cdef Py_ssize_t row, track
        # A row makes at most two segments besides those that fill a pack, and as many windows.
        cdef int64_t most = 2 * lengths.shape[0]
        for row in range(lengths.shape[0]):
            most += max(lengths[row, 0], 0) // self.capacities[0]
        self.make_room(most)
        for row in range(lengths.shape[0]):
            if lengths[row, 0] < 0:
                self.isolate()
            else:
                for track in range(lengths.shape[1]):
                    if lengths[row, track]:
                        self.place(&lengths[row, 0])
                        break
            self.ordinal += 1
            self.cut = 0
        return self.results()

    def finish(self):
        self.make_room(0)
        self.close(self.ordinal, 0)
        return self.results()

    cdef make_room(self, int64_t segments):
        self.segments = np.empty((segments + 1, 4), np.int64)
        self.windows = np.empty((segments + 1, 3), np.int64)
        self.segment_count = self.window_count = 0

    cdef results(self):
        segments, windows = np.asarray(self.segments), np.asarray(self.windows)
        return segments[: self.segment_count], windows[: self.window_count]

    cdef void place(self, const int64_t *lengths) noexcept:
        cdef int64_t size, start = min(self.cut, lengths[0])
        cdef Py_ssize_t pack, track
        while True:
            size = min(lengths[0] - start, self.capacities[0])
            if self.brim and self.opened:
                size = min(size, self.rooms[0, 0])
            pack = self.first_fit(size, lengths)
            if pack == self.rooms.shape[0]:
                self.close(self.ordinal, start)
                pack = 0
            if pack == self.opened:
                self.opened += 1
                for track in range(self.rooms.shape[1]):
                    self.rooms[pack, track] = self.capacities[track]
            self.rooms[pack, 0] -= size
            for track in range(1, self.rooms.shape[1]):
                self.rooms[pack, track] -= lengths[track]
            self.record(pack, start, size)
            start += size
            if self.brim and self.rooms[0, 0] == 0:
                if start == lengths[0]:
                    self.close(self.ordinal + 1, 0)
                else:
                    self.close(self.ordinal, start)
            if start == lengths[0]:
                break

    cdef Py_ssize_t first_fit(self, int64_t size, const int64_t *lengths) noexcept:
        cdef Py_ssize_t pack, track
        for pack in range(self.opened):
            if size <= self.rooms[pack, 0]:
                for track in range(1, self.rooms.shape[1]):
                    if lengths[track] > self.rooms[pack, track]:
                        break
                else:
                    return pack
        return self.opened

    cdef void isolate(self) noexcept:
        self.close(self.ordinal, 0)
        self.opened = 1
        self.record(0, 0, 0)
        self.close(self.ordinal + 1, 0)

    cdef void record(self, Py_ssize_t pack, int64_t start, int64_t size) noexcept:
        cdef int64_t *segment = &self.segments[self.segment_count, 0]
        segment[0], segment[1] = self.first_pack + pack, self.ordinal
        segment[2], segment[3] = start, size
        self.segment_count += 1

    cdef void close(self, int64_t ordinal, int64_t cut) noexcept:
        cdef int64_t *window = &self.windows[self.window_count, 0]
        if self.opened:
            self.first_pack += self.opened
            self.opened = 0
            window[0], window[1], window[2] = self.first_pack, ordinal, cut
            self.window_count += 1
