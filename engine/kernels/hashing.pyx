# cython: boundscheck=False, wraparound=False, cdivision=True
"""The hash and the permutation behind every seeded order. Changing either changes users' runs."""

from libc.stdint cimport int64_t, uint16_t, uint64_t

import numpy as np

cdef enum:
    FEISTEL_ROUNDS = 8
    LANES = 32
    # Half of a number this wide indexes a table of the rounds' hashes that fits the CPU's cache.
    MOST_TABLED_BITS = 9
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


cdef inline uint64_t round_hash(uint64_t key, const uint16_t *table, uint64_t n) noexcept nogil:
    return table[n] if table else derive(key, n)


cdef void walk_cycles(int64_t *indices, Py_ssize_t count, int64_t size, uint64_t key) noexcept:
    """Permute numbers of as many bits as `size` needs, again and again until each is below it.

    The rounds of one number wait for each other, so the CPU is given several numbers at a time.
    """
    cdef int bits = 0, step, lane, lanes = 0, kept
    while (size - 1) >> bits:
        bits += 1
    cdef int low_bits = bits // 2
    cdef uint64_t low_mask = (1ULL << low_bits) - 1, high_mask = (1ULL << (bits - low_bits)) - 1
    cdef uint64_t low[LANES]
    cdef uint64_t high[LANES]
    cdef Py_ssize_t place[LANES]
    cdef Py_ssize_t started = 0, n
    cdef uint16_t hashes[FEISTEL_ROUNDS << MOST_TABLED_BITS]
    cdef uint16_t *table = NULL
    if bits - low_bits <= MOST_TABLED_BITS and <uint64_t>count > 2 * high_mask:
        table = hashes
        for n in range(FEISTEL_ROUNDS << (bits - low_bits)):
            table[n] = <uint16_t>derive(key, n)
    while lanes or started < count:
        while lanes < LANES and started < count:
            low[lanes], high[lanes] = indices[started] & low_mask, indices[started] >> low_bits
            place[lanes] = started
            lanes, started = lanes + 1, started + 1
        for step in range(0, FEISTEL_ROUNDS, 2):
            for lane in range(lanes):
                low[lane] ^= round_hash(key, table, high[lane] * FEISTEL_ROUNDS + step) & low_mask
            for lane in range(lanes):
                n = low[lane] * FEISTEL_ROUNDS + step + 1
                high[lane] ^= round_hash(key, table, n) & high_mask
        kept = 0
        for lane in range(lanes):
            indices[place[lane]] = (high[lane] << low_bits) | low[lane]
            low[kept], high[kept], place[kept] = low[lane], high[lane], place[lane]
            kept += indices[place[kept]] >= size
        lanes = kept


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
    cdef int64_t start, size
    cdef uint64_t window_key
    cdef Py_ssize_t first = 0, stop, i
    while first < positions.shape[0]:
        if window < 1 or not 0 <= positions[first] < total:
            raise IndexError(f"position {positions[first]} is outside {total} rows")
        start = positions[first] - positions[first] % window
        size, window_key, stop = min(window, total - start), derive(key, start // window), first
        while stop < positions.shape[0] and start <= positions[stop] < start + size:
            out[stop] = positions[stop] - start
            stop += 1
        if size > LARGEST_EXACT_SHUFFLE:
            walk_cycles(&out[first], stop - first, size, window_key)
        for i in range(first, stop):
            if size <= LARGEST_EXACT_SHUFFLE:
                out[i] = follow_swaps(out[i], size, window_key)
            out[i] += start
        first = stop
    return result
