# cython: boundscheck=False, wraparound=False, cdivision=True
"""The hash and the permutation behind every seeded order. Changing either changes users' runs."""

from libc.stdint cimport int64_t, uint64_t

import numpy as np

cdef enum:
    FEISTEL_ROUNDS = 8
    # A Feistel network over a few bits is visibly uneven, so small windows are shuffled exactly.
    LARGEST_EXACT_SHUFFLE = 64


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64's output function."""
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t derive(uint64_t key, uint64_t counter) noexcept nogil:
    return scramble(key + (counter + 1) * 0x9E3779B97F4A7C15ULL)


cdef inline double to_unit(uint64_t bits) noexcept nogil:
    return (bits >> 11) * (1.0 / 9007199254740992.0)


cdef uint64_t follow_swaps(uint64_t index, uint64_t size, uint64_t key) noexcept nogil:
    """Where a Fisher-Yates shuffle moves one item."""
    cdef uint64_t last, partner
    for last in range(1, size):
        partner = ((derive(key, last) >> 32) * (last + 1)) >> 32
        if index == last:
            index = partner
        elif index == partner:
            index = last
    return index


cdef uint64_t walk_cycle(uint64_t index, uint64_t size, int bits, uint64_t key) noexcept nogil:
    """Permute `bits`-bit numbers, again and again until the result is below `size`."""
    cdef int low_bits = bits // 2, step
    cdef uint64_t low_mask = (1ULL << low_bits) - 1, high_mask = (1ULL << (bits - low_bits)) - 1
    cdef uint64_t low = index & low_mask, high = index >> low_bits
    while True:
        for step in range(0, FEISTEL_ROUNDS, 2):
            low ^= derive(key, high * FEISTEL_ROUNDS + step) & low_mask
            high ^= derive(key, low * FEISTEL_ROUNDS + step + 1) & high_mask
        index = (high << low_bits) | low
        if index < size:
            return index


def combine(*numbers):
    cdef uint64_t key = 0
    for number in numbers:
        key = derive(scramble(key), number)
    return key


def uniform(uint64_t key, const int64_t[:] ordinals, Py_ssize_t count):
    result = np.empty((ordinals.shape[0], count), np.float64)
    cdef double[:, ::1] out = result
    cdef Py_ssize_t row, draw
    cdef uint64_t row_key
    for row in range(ordinals.shape[0]):
        row_key = derive(key, ordinals[row])
        for draw in range(count):
            out[row, draw] = to_unit(derive(row_key, draw))
    return result


def permute(uint64_t key, const int64_t[:] positions, int64_t window, int64_t total):
    result = np.empty(positions.shape[0], np.int64)
    cdef int64_t[::1] out = result
    cdef int64_t position, start = 0, size = 0
    cdef uint64_t window_key = 0
    cdef int bits = 0
    cdef Py_ssize_t i
    for i in range(positions.shape[0]):
        position = positions[i]
        if not start <= position < start + size:
            if window < 1 or not 0 <= position < total:
                raise IndexError(f"position {position} is outside {total} rows")
            start = position - position % window
            size = min(window, total - start)
            window_key = derive(key, start // window)
            bits = 0
            while (size - 1) >> bits:
                bits += 1
        if size <= LARGEST_EXACT_SHUFFLE:
            out[i] = start + follow_swaps(position - start, size, window_key)
        else:
            out[i] = start + walk_cycle(position - start, size, bits, window_key)
    return result
