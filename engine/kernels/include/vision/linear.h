/* Linear resizing of bytes is the common case, and is done in fixed point. */

#pragma once

#include "taps.h"

enum { WEIGHT_ONE = 1 << 11 };

typedef struct {
    int32_t *offsets;  /* two for each column, in bytes along a source row */
    int16_t *weights;  /* two for each column */
    int64_t width, channels;
    Span vectorized;
} Columns;

static inline int16_t fixed_point(double weight) { return (int16_t)(weight * WEIGHT_ONE + 0.5); }

static void blend_columns(const Columns *columns, Span which, const uint8_t *row, int16_t *line) {
    for (int64_t x = which.begin; x < which.end; x++) {
        const uint8_t *left = row + columns->offsets[2 * x];
        const uint8_t *right = row + columns->offsets[2 * x + 1];
        int left_weight = columns->weights[2 * x], right_weight = columns->weights[2 * x + 1];
        for (int64_t channel = 0; channel < columns->channels; channel++)
            line[x * columns->channels + channel] =
                (left[channel] * left_weight + right[channel] * right_weight) >> 4;
    }
}

#ifdef __x86_64__
/* Four RGB pixels at a time. It writes two values too many, which later pixels replace. */
WITH_AVX2 static void blend_vectorized(const Columns *columns, const uint8_t *row, int16_t *line) {
#define BOTH_LANES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
    const __m256i first_pairs = BOTH_LANES(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, 8, -1, 11, -1);
    const __m256i last_pairs =
        BOTH_LANES(9, -1, 12, -1, 10, -1, 13, -1, -1, -1, -1, -1, -1, -1, -1, -1);
#undef BOTH_LANES
    const __m256i first_weights = _mm256_setr_epi32(0, 0, 0, 1, 2, 2, 2, 3);
    const __m256i last_weights = _mm256_setr_epi32(1, 1, 1, 1, 3, 3, 3, 3);
    const int32_t *offsets = columns->offsets;
    const int16_t *all_weights = columns->weights;
    for (int64_t x = columns->vectorized.begin, end = columns->vectorized.end; x < end; x += 4) {
        int64_t pairs[4];
        for (int i = 0; i < 4; i++) memcpy(&pairs[i], row + offsets[2 * (x + i)], 8);
        __m256i bytes = _mm256_blend_epi32(
            _mm256_blend_epi32(_mm256_set1_epi64x(pairs[0]), _mm256_set1_epi64x(pairs[1]), 0x0C),
            _mm256_blend_epi32(_mm256_set1_epi64x(pairs[2]), _mm256_set1_epi64x(pairs[3]), 0xC0),
            0xF0);
        __m256i weights =
            _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)(all_weights + 2 * x)));
        __m256i first = _mm256_madd_epi16(_mm256_shuffle_epi8(bytes, first_pairs),
                                          _mm256_permutevar8x32_epi32(weights, first_weights));
        __m256i last = _mm256_madd_epi16(_mm256_shuffle_epi8(bytes, last_pairs),
                                         _mm256_permutevar8x32_epi32(weights, last_weights));
        __m256i sums = _mm256_packs_epi32(_mm256_srai_epi32(first, 4), _mm256_srai_epi32(last, 4));
        _mm_storeu_si128((__m128i *)(line + 3 * x), _mm256_castsi256_si128(sums));
        _mm_storeu_si128((__m128i *)(line + 3 * x + 6), _mm256_extracti128_si256(sums, 1));
    }
}
#else
static void blend_vectorized(const Columns *columns, const uint8_t *row, int16_t *line) {
    blend_columns(columns, columns->vectorized, row, line);
}
#endif

/* The columns whose two pixels are neighbours, and can be read as eight bytes of the row. */
static Span vectorizable(const Columns *columns, int64_t row_bytes) {
    const int32_t *offsets = columns->offsets;
    int64_t begin = 0, end;
    if (!use_avx2 || columns->channels != 3) return (Span){0, 0};
    while (begin < columns->width && offsets[2 * begin] == offsets[2 * begin + 1]) begin++;
    for (end = begin; end < columns->width && offsets[2 * end] + 8 <= row_bytes;) end++;
    return (Span){begin, end - (end - begin) % 4};
}

static void blend_row(const Columns *columns, const uint8_t *row, int16_t *line) {
    blend_columns(columns, (Span){0, columns->vectorized.begin}, row, line);
    if (length_of(columns->vectorized)) blend_vectorized(columns, row, line);
    blend_columns(columns, (Span){columns->vectorized.end, columns->width}, row, line);
}

/* Written so that compilers vectorize it for any processor. */
ALWAYS_INLINE void blend_lines(const int16_t *upper, int16_t upper_weight, const int16_t *lower,
                               int16_t lower_weight, int64_t count, uint8_t *restrict out) {
    for (int64_t i = 0; i < count; i++) {
        int16_t above = (upper[i] * upper_weight) >> 16, below = (lower[i] * lower_weight) >> 16;
        out[i] = (uint16_t)(above + below + 2) >> 2;
    }
}

ALWAYS_INLINE int resize_linear(Resampler *plan, Patch source, int64_t channels, uint8_t *out) {
    const Taps *y = &plan->y, *x = &plan->x;
    int64_t width = length_of(x->output), line_size = width * channels + VECTOR_SLACK;
    int32_t *offsets = reserve(&plan->lines, 2 * width * 6 + 2 * line_size * sizeof(int16_t));
    if (!offsets) return 0;
    Columns columns = {offsets, (int16_t *)(offsets + 2 * width), width, channels, {0, 0}};
    for (int64_t tap = 0; tap < 2 * width; tap++) {
        offsets[tap] = (x->positions[tap] - x->source.begin) * channels;
        columns.weights[tap] = fixed_point(x->weights[tap]);
    }
    columns.vectorized = vectorizable(&columns, length_of(x->source) * channels);

    /* The two rows in use are neighbours, so odd and even rows each have a line of their own. */
    int16_t *lines[2] = {columns.weights + 2 * width, columns.weights + 2 * width + line_size};
    int64_t held[2] = {-1, -1};
    for (int64_t tap = 0; tap < 2 * length_of(y->output); tap += 2, out += width * channels) {
        const int64_t *rows = y->positions + tap;
        for (int i = 0; i < 2; i++)
            if (held[rows[i] & 1] != rows[i]) {
                held[rows[i] & 1] = rows[i];
                blend_row(&columns, pixel_at(source, rows[i], x->source.begin, channels),
                          lines[rows[i] & 1]);
            }
        blend_lines(lines[rows[0] & 1], fixed_point(y->weights[tap]), lines[rows[1] & 1],
                    fixed_point(y->weights[tap + 1]), width * channels, out);
    }
    return 1;
}

WITH_AVX2 static int resize_linear_rgb(Resampler *plan, Patch source, uint8_t *out) {
    return resize_linear(plan, source, 3, out);
}
