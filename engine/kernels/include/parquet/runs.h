/* Parquet's mix of repeated and bit-packed runs, which holds levels and dictionary indices. */

#pragma once

#include "../cpu.h"
#include "varint.h"

/* Values are loaded a vector at a time, so this many bytes after the runs must be readable. */
enum { RUNS_SLACK = 64, RUNS_HELD = 512 };

typedef struct {
    const uint8_t *next, *end;
    int width;
    /* What is left of the current run. At most one of the two counts is not zero. */
    uint64_t repeats, packed;
    uint32_t repeated;
    /* The values that are decoded and not yet used. */
    size_t used, count;
    uint32_t held[RUNS_HELD + 8];
} Runs;

/* A group is eight values, which take `width` bytes. */
__attribute__((noinline)) static void unpack_portably(const uint8_t *bytes, int width,
                                                      size_t groups, uint32_t *out) {
    uint64_t mask = (1ull << width) - 1;
    for (; groups; groups--, bytes += width, out += 8)
        for (int i = 0; i < 8; i++) out[i] = load64(bytes + i * width / 8) >> i * width % 8 & mask;
}

#ifdef __x86_64__
#include <immintrin.h>

/* Each half of a vector gets four values. One of 25 bits still lies within four bytes. */
__attribute__((target("avx2"))) static void unpack_vectorized(const uint8_t *bytes, int width,
                                                              size_t groups, uint32_t *out) {
    int half = width / 2, odd = width % 2 * 4;
    __m256i bits = _mm256_setr_epi32(0, width, 2 * width, 3 * width, odd, odd + width,
                                     odd + 2 * width, odd + 3 * width);
    __m256i firsts = _mm256_mullo_epi32(_mm256_srli_epi32(bits, 3), _mm256_set1_epi32(0x01010101));
    __m256i sources = _mm256_add_epi32(firsts, _mm256_set1_epi32(0x03020100));
    __m256i shifts = _mm256_and_si256(bits, _mm256_set1_epi32(7));
    __m256i mask = _mm256_set1_epi32((1 << width) - 1);
    for (; groups; groups--, bytes += width, out += 8) {
        __m256i both = _mm256_inserti128_si256(
            _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)bytes)),
            _mm_loadu_si128((const __m128i *)(bytes + half)), 1);
        __m256i values = _mm256_srlv_epi32(_mm256_shuffle_epi8(both, sources), shifts);
        _mm256_storeu_si256((__m256i *)out, _mm256_and_si256(values, mask));
    }
}
#endif

/* Whether the CPU has AVX2 and may use it. */
static bool has_vectors;

static inline void unpack_groups(const uint8_t *bytes, int width, size_t groups, uint32_t *out) {
#ifdef __x86_64__
    if (has_vectors && width <= 25) return unpack_vectorized(bytes, width, groups, out);
#endif
    unpack_portably(bytes, width, groups, out);
}

static inline size_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void runs_start(Runs *runs, const uint8_t *bytes, size_t size, int width) {
    runs->next = bytes, runs->end = bytes + size, runs->width = width;
    runs->repeats = runs->packed = runs->used = runs->count = 0;
}

/* Moves on if the current run has ended. False if no sound run follows. */
static inline bool in_run(Runs *runs) {
    uint64_t header;
    if (runs->repeats || runs->packed) return true;
    if (!read_varint(&runs->next, runs->end, &header)) return false;
    size_t left = runs->end - runs->next, size = (runs->width + 7) / 8;
    if (header < 2 || header > INT32_MAX || (header & 1 ? header / 2 * runs->width : size) > left) {
        runs->next = runs->end;
        return false;
    }
    if (header & 1) {
        runs->packed = header / 2 * 8;
        return true;
    }
    runs->repeats = header / 2, runs->repeated = load_bytes(runs->next, size);
    runs->next += size;
    return true;
}

/* How many values `held + used` offers, which is none only at the end of the runs. */
static size_t runs_ready(Runs *runs) {
    if (runs->used < runs->count) return runs->count - runs->used;
    size_t count = 0;
    while (count < RUNS_HELD && in_run(runs)) {
        size_t groups = (smaller(runs->repeats + runs->packed, RUNS_HELD - count) + 7) / 8, taken;
        uint32_t *out = runs->held + count, repeated = runs->repeated;
        if (runs->repeats) {
            for (size_t i = 0; i < 8 * groups; i++) out[i] = repeated;
            runs->repeats -= taken = smaller(runs->repeats, 8 * groups);
        } else {
            unpack_groups(runs->next, runs->width, groups, out);
            runs->next += groups * runs->width;
            runs->packed -= taken = 8 * groups;
        }
        count += taken;
    }
    runs->used = 0;
    return runs->count = count;
}

/* Passes over at most `most` repeats of `value` without writing them out, and says how many. */
static size_t runs_skip(Runs *runs, uint32_t value, size_t most) {
    if (runs->used < runs->count || !in_run(runs) || runs->repeated != value) return 0;
    size_t count = smaller(runs->repeats, most);
    runs->repeats -= count;
    return count;
}
