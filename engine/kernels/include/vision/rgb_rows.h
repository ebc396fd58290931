/* The last pass over a row of RGB bytes, with AVX2. Looking values up is slow, so the formula
 * that filled a table of floats is computed instead, if it gives the same table. */

#pragma once

#include "patch.h"

enum { MOST_STAGES = 2, NARROW_PIXELS = 8 };

/* Each stage takes `x` to `(x * factor + shift) / divisor`, by channel. */
typedef struct {
    float factors[3], shifts[3], divisors[3];
} Stage;

/* The stages as they are computed. Division is slow, so it becomes a product with the divisor's
 * reciprocal, which is kept as the sum of two floats to round alike. */
typedef struct {
    float factor, shift, reciprocal, remainder;
} Terms;

typedef struct {
    Terms terms[MOST_STAGES][3];
    int64_t count;
} Formula;

/* Returns whether the formula gives every value of the table, to the bit. */
WITH_AVX2 static int find_formula(const Stage *stages, int64_t count, const uint8_t *table,
                                  Formula *formula) {
    if (count < 1 || count > MOST_STAGES) return 0;
    formula->count = count;
    for (int channel = 0; channel < 3; channel++) {
        for (int i = 0; i < count; i++) {
            double reciprocal = 1.0 / stages[i].divisors[channel];
            formula->terms[i][channel] = (Terms){stages[i].factors[channel],
                                                 stages[i].shifts[channel], reciprocal,
                                                 reciprocal - (float)reciprocal};
        }
        for (int byte = 0; byte < 256; byte++, table += sizeof(float)) {
            float x = byte;
            for (int i = 0; i < count; i++) {
                Terms terms = formula->terms[i][channel];
                x = x * terms.factor + terms.shift;
                x = __builtin_fmaf(x, terms.reciprocal, x * terms.remainder);
            }
            if (memcmp(&x, table, sizeof x)) return 0;
        }
    }
    return 1;
}

#ifdef __x86_64__
/* `count` repeats the formula's, so that the caller can make it a constant. */
WITH_AVX2 ALWAYS_INLINE void compute_stages(const Formula *formula, int count, const uint8_t *in,
                                            int64_t width, int flipped, uint8_t *restrict out,
                                            int64_t plane_bytes) {
    /* Eight pixels are loaded as their bytes from 0 and from 8. These pick the reds among them. */
    __m256i reds = flipped ? _mm256_setr_epi32(13, 10, 7, 4, 9, 6, 3, 0)
                           : _mm256_setr_epi32(0, 3, 6, 9, 4, 7, 10, 13);
    for (int64_t done = 0; done < width; done += NARROW_PIXELS) {
        int64_t x = done < width - NARROW_PIXELS ? done : width - NARROW_PIXELS;
        const uint8_t *pixels = in + 3 * (flipped ? width - NARROW_PIXELS - x : x);
        __m256i bytes = _mm256_loadu2_m128i((const __m128i *)(pixels + (flipped ? 0 : 8)),
                                            (const __m128i *)(pixels + (flipped ? 8 : 0)));
        for (int channel = 0; channel < 3; channel++) {
            __m256i picks = _mm256_add_epi32(reds, _mm256_set1_epi32(channel - 256));
            __m256 values = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, picks));
            for (int i = 0; i < count; i++) {
                Terms terms = formula->terms[i][channel];
                values = values * terms.factor + terms.shift;
                values = _mm256_fmadd_ps(values, _mm256_set1_ps(terms.reciprocal),
                                         values * terms.remainder);
            }
            _mm256_storeu_ps((float *)(out + channel * plane_bytes) + x, values);
        }
    }
}

/* To three planes of floats. `width` is at least NARROW_PIXELS. The last step overlaps. */
WITH_AVX2 static void compute_row(const Formula *formula, const uint8_t *in, int64_t width,
                                  int flipped, uint8_t *restrict out, int64_t plane_bytes) {
    if (formula->count == 1) compute_stages(formula, 1, in, width, flipped, out, plane_bytes);
    else compute_stages(formula, MOST_STAGES, in, width, flipped, out, plane_bytes);
}

/* Five pixels at a time, and then the rest one by one. */
WITH_AVX2 static void mirror_row(const uint8_t *in, int64_t width, uint8_t *restrict out) {
    const __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    for (; width > 5; width -= 5, out += 15) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(in + 3 * width - 16));
        _mm_storeu_si128((__m128i *)out, _mm_shuffle_epi8(bytes, order));
    }
    for (; width; width--, out += 3) memcpy(out, in + 3 * (width - 1), 3);
}
#endif
