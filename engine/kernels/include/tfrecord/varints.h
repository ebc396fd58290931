/* Packed varints to int64. Call varints_setup() once before decode_varints(). */
#ifndef FEEDLINE_VARINTS_H
#define FEEDLINE_VARINTS_H

#include "../crc32c.h"
#include "wire.h"

#define CONTINUATION_BITS 0x8080808080808080u

/* The first 1 to 8 bytes of a word. */
static inline uint64_t low_bytes(uint64_t word, size_t count) {
    return word & (UINT64_MAX >> (64 - 8 * count));
}

/* The value of a varint that is alone in a word. */
static inline uint64_t join_septets(uint64_t word) {
    word = (word & 0x007F007F007F007Fu) | (word & 0x7F007F007F007F00u) >> 1;
    word = (word & 0x00003FFF00003FFFu) | (word & 0x3FFF00003FFF0000u) >> 2;
    return (word & 0x000000000FFFFFFFu) | (word & 0x0FFFFFFF00000000u) >> 4;
}

/* `out` has room for one value a byte. Returns the end of the values, or NULL if malformed. */
static uint64_t *decode_varints_portable(Span bytes, uint64_t *out) {
    while (span_size(bytes) >= 8) {
        uint64_t word = load64(bytes.at), stops = ~word & CONTINUATION_BITS;
        if (stops == CONTINUATION_BITS) {
            for (int i = 0; i < 8; i++) *out++ = (word >> 8 * i) & 127;
            bytes.at += 8;
        } else if (stops) {
            *out++ = join_septets(word & (stops ^ (stops - 1)));
            bytes.at += __builtin_ctzll(stops) / 8 + 1;
        } else if (!read_varint(&bytes, out++)) {
            return NULL;
        }
    }
    while (!is_finished(bytes))
        if (!read_varint(&bytes, out++)) return NULL;
    return out;
}

static uint64_t *(*decode_varints)(Span, uint64_t *) = decode_varints_portable;

#ifdef __x86_64__
#include <immintrin.h>
#define VARINT_TARGET __attribute__((target("avx2,bmi,bmi2")))

/* Whether some varint is longer than a word, as negative numbers are. Each bit stands for a byte. */
static inline bool has_long_varint(uint64_t continued) {
    uint64_t runs = continued & continued >> 1;
    runs &= runs >> 2;
    return runs & runs >> 4;
}

VARINT_TARGET static inline void widen_32_bytes(const uint8_t *bytes, uint64_t *out) {
    for (int i = 0; i < 32; i += 4) {
        __m256i wide = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128((int)load32(bytes + i)));
        _mm256_storeu_si256((__m256i *)(out + i), wide);
    }
}

VARINT_TARGET static inline uint32_t continuations_of_32_bytes(const uint8_t *bytes) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)bytes));
}

/* One mask gives the ends of all varints in 32 bytes, so no value waits for the one before it. */
VARINT_TARGET static uint64_t *decode_varints_avx2(Span bytes, uint64_t *out) {
    const uint8_t *first = bytes.at;
    while (span_size(bytes) >= 32) {
        uint32_t continued = continuations_of_32_bytes(bytes.at);
        if (!continued) {
            widen_32_bytes(bytes.at, out);
            bytes.at += 32, out += 32;
            continue;
        }
        if (span_size(bytes) < 32 + 8) break;
        if (has_long_varint(continued)) {
            for (const uint8_t *stop = bytes.at + 32; bytes.at < stop;)
                if (!read_varint(&bytes, out++)) return NULL;
            continue;
        }
        uint32_t start = 0;
        for (uint32_t stops = ~continued; stops; stops = _blsr_u32(stops)) {
            uint64_t word = load64(bytes.at + start);
            *out++ = _pext_u64(word & _blsmsk_u64(~word & CONTINUATION_BITS), ~CONTINUATION_BITS);
            start = _tzcnt_u32(stops) + 1;
        }
        bytes.at += start;
    }
    /* Padding and masks end in small numbers: take the last 32 at once, some for a second time. */
    size_t rest = span_size(bytes);
    if (rest < 32 && bytes.end - first > 32 && bytes.end[-33] < 128 &&
        !continuations_of_32_bytes(bytes.end - 32)) {
        widen_32_bytes(bytes.end - 32, out + rest - 32);
        return out + rest;
    }
    _mm256_zeroupper();
    return decode_varints_portable(bytes, out);
}

/* Moves eight varints at a time into words of their own, with no branch on their lengths. */
__attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi2,popcnt")))
static uint64_t *decode_varints_avx512(Span bytes, uint64_t *out) {
    const __m512i byte_in_word = _mm512_set1_epi64(0x0706050403020100);
    const int64_t ones = 0x0101010101010101;
    const __m512i word = _mm512_set_epi64(7 * ones, 6 * ones, 5 * ones, 4 * ones, 3 * ones, 2 * ones, ones, 0);
    const __m512i place = _mm512_add_epi8(_mm512_slli_epi64(word, 3), byte_in_word);
    while (!is_finished(bytes)) {
        const uint64_t present = _bzhi_u64(UINT64_MAX, span_size(bytes) < 64 ? span_size(bytes) : 64);
        const __m512i raw = _mm512_maskz_loadu_epi8(present, bytes.at);
        const uint64_t continued = _mm512_movepi8_mask(raw), stops = present & ~continued;
        if (!stops || has_long_varint(continued)) return decode_varints_avx2(bytes, out);
        const __m512i septets = _mm512_and_si512(raw, _mm512_set1_epi8(127));
        const __m512i firsts = _mm512_mask_compress_epi8(place, stops << 1 | 1, place);
        const __m512i lasts = _mm512_mask_compress_epi8(place, stops, place);
        const int count = __builtin_popcountll(stops);
        __m512i varint = word;
        for (int done = 0; done < count; done += 8) {
            __m512i from = _mm512_add_epi8(_mm512_permutexvar_epi8(varint, firsts), byte_in_word);
            __mmask64 own = _mm512_cmple_epu8_mask(from, _mm512_permutexvar_epi8(varint, lasts));
            __m512i values = _mm512_maskz_permutexvar_epi8(own, from, septets);
            /* The three steps of join_septets. */
            values = _mm512_maddubs_epi16(_mm512_set1_epi16((short)(1 | 128 << 8)), values);
            values = _mm512_madd_epi16(values, _mm512_set1_epi32(1 | 16384 << 16));
            values = _mm512_or_si512(_mm512_maskz_mov_epi32(0x5555, values),
                                     _mm512_slli_epi64(_mm512_srli_epi64(values, 32), 28));
            _mm512_mask_storeu_epi64(out + done, (__mmask8)_bzhi_u32(255, count - done), values);
            varint = _mm512_add_epi8(varint, _mm512_set1_epi8(8));
        }
        out += count;
        bytes.at += 64 - __builtin_clzll(stops);
    }
    return out;
}
#endif

static void varints_setup(void) {
#ifdef __x86_64__
    /* Before Zen 3, AMD's pext is microcode, and slower than shifts. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
        !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h") && !portable_kernels_only())
        decode_varints = __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2")
                             ? decode_varints_avx512
                             : decode_varints_avx2;
#endif
}

#endif
