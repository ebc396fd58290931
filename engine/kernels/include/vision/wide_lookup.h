/* From a row of RGB bytes to three planes of 4-byte values, 32 pixels at a time, with AVX-512.
 *
 * A permutation of two registers looks up 32 values in a table of 64 half-values. So a table is
 * kept as low and high halves, and a lookup is a choice among four such permutations.
 */

#pragma once

#include "patch.h"

enum { WIDE_PIXELS = 32 };

typedef struct {
    _Alignas(64) uint16_t halves[3][2][256];
    /* For plain and flipped rows, and each channel: which of 96 bytes goes into each slot. */
    uint16_t picks[2][3][WIDE_PIXELS];
} WideTable;

static void widen_table(const uint8_t *table, WideTable *wide) {
    for (int channel = 0; channel < 3; channel++) {
        for (int byte = 0; byte < 256; byte++)
            for (int half = 0; half < 2; half++, table += 2)
                memcpy(&wide->halves[channel][half][byte], table, 2);
        for (int slot = 0; slot < WIDE_PIXELS; slot++) {
            /* Joining the halves takes the first four of every eight slots, and then the rest. */
            int pixel = slot / 8 * 4 + slot % 4 + slot % 8 / 4 * 16;
            wide->picks[0][channel][slot] = 3 * pixel + channel;
            wide->picks[1][channel][slot] = 3 * (WIDE_PIXELS - 1 - pixel) + channel;
        }
    }
}

#ifdef __x86_64__
WITH_AVX512 ALWAYS_INLINE __m512i by_bit(__m512i keys, int bit, __m512i clear, __m512i set) {
    return _mm512_mask_mov_epi16(clear, _mm512_test_epi16_mask(keys, _mm512_set1_epi16(bit)), set);
}

WITH_AVX512 ALWAYS_INLINE __m512i look_up_halves(const uint16_t *table, __m512i bytes) {
    __m512i quarters[4];
    for (int i = 0; i < 4; i++, table += 64)
        quarters[i] = _mm512_permutex2var_epi16(_mm512_load_si512(table), bytes,
                                                _mm512_load_si512(table + 32));
    return by_bit(bytes, 128, by_bit(bytes, 64, quarters[0], quarters[1]),
                  by_bit(bytes, 64, quarters[2], quarters[3]));
}

/* `width` is at least WIDE_PIXELS. The last step overlaps the one before. */
WITH_AVX512 static void look_up_row(const WideTable *table, const uint8_t *in, int64_t width,
                                    int flipped, uint8_t *out, int64_t plane_bytes) {
    for (int64_t done = 0; done < width; done += WIDE_PIXELS) {
        int64_t x = clamp(done, 0, width - WIDE_PIXELS);
        const uint8_t *pixels = in + 3 * (flipped ? width - WIDE_PIXELS - x : x);
        __m512i thirds[3];
        for (int i = 0; i < 3; i++)
            thirds[i] = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)pixels + i));
        for (int channel = 0; channel < 3; channel++) {
            __m512i picks = _mm512_load_si512(table->picks[flipped][channel]);
            __m512i early = _mm512_permutex2var_epi16(thirds[0], picks, thirds[1]);
            __m512i late = _mm512_permutexvar_epi16(picks, thirds[2]);
            __m512i bytes = by_bit(picks, 64, early, late);
            __m512i low = look_up_halves(table->halves[channel][0], bytes);
            __m512i high = look_up_halves(table->halves[channel][1], bytes);
            uint8_t *values = out + channel * plane_bytes + 4 * x;
            _mm512_storeu_si512(values, _mm512_unpacklo_epi16(low, high));
            _mm512_storeu_si512(values + 64, _mm512_unpackhi_epi16(low, high));
        }
    }
}
#endif
