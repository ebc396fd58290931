/* Resizing, with OpenCV's sampling positions and no antialiasing. */

#pragma once

#include <math.h>

#include "patch.h"

enum { NEAREST = 0, LINEAR = 2, CUBIC = 3, AREA = 4 };

enum { WEIGHT_ONE = 1 << 11, VECTOR_SLACK = 32 };

/* For each output position along one axis, `count` source positions and their weights. */
typedef struct {
    Span output, source;
    int64_t count, *positions;
    double *weights;
    Scratch memory;
} Taps;

/* Starts zeroed. */
typedef struct {
    Taps y, x;
    int method;
    Scratch lines, pixels;
} Resampler;

static double cubic_weight(double distance) {
    const double a = -0.75, d = fabs(distance);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

/* Returns the first source position for output position `i`, and fills in the weights. */
static int64_t weigh(int method, int shrinks, int64_t i, int64_t from, int64_t to, int64_t count,
                     double *weights) {
    double step = 1 / ((double)to / from), centre = (i + 0.5) * step - 0.5;
    int64_t first = floor(method == NEAREST || method == AREA ? i * step : centre);
    if (method == NEAREST) {
        weights[0] = 1;
    } else if (method == CUBIC) {
        first--;
        for (int tap = 0; tap < 4; tap++) weights[tap] = cubic_weight(centre - (first + tap));
    } else if (method == AREA && shrinks) {
        for (int64_t tap = 0; tap < count; tap++) {
            int64_t begin = (first + tap) * to;
            int64_t overlap = clamp(begin + to, i * from, (i + 1) * from) -
                              clamp(begin, i * from, (i + 1) * from);
            weights[tap] = (double)overlap / from;
        }
    } else {
        double share = method == AREA ? (i + 1) - (first + 1) * ((double)to / from) : centre;
        weights[1] = method == AREA && share <= 0 ? 0 : share - floor(share);
        weights[0] = 1 - weights[1];
    }
    return first;
}

/* Plan the positions `output` of `source` stretched to a length of `to`. `shrinks` says that
 * neither axis grows. Returns 0 if memory runs out. */
static int plan_taps(Taps *taps, int method, int shrinks, Span source, int64_t to, Span output) {
    int64_t from = source.end - source.begin;
    int64_t count = method == NEAREST ? 1 : method == CUBIC ? 4 : 2;
    if (method == AREA && shrinks) count = (from + to - 1) / to + 1;
    int64_t total = count * (output.end - output.begin);
    if (!reserve(&taps->memory, total * (sizeof(int64_t) + sizeof(double)))) return 0;
    taps->count = count;
    taps->positions = taps->memory.data;
    taps->weights = (double *)(taps->positions + total);
    for (int64_t i = output.begin, at = 0; i < output.end; i++, at += count) {
        int64_t first = weigh(method, shrinks, i, from, to, count, taps->weights + at);
        for (int64_t tap = 0; tap < count; tap++)
            taps->positions[at + tap] = source.begin + clamp(first + tap, 0, from - 1);
    }
    taps->output = output;
    taps->source = (Span){taps->positions[0], taps->positions[total - 1] + 1};
    return 1;
}

static void resize_nearest(const Resampler *plan, Patch source, int64_t pixel_bytes, uint8_t *out) {
    for (int64_t y = 0; y < length_of(plan->y.output); y++)
        for (int64_t x = 0; x < length_of(plan->x.output); x++, out += pixel_bytes) {
            const uint8_t *pixel =
                pixel_at(source, plan->y.positions[y], plan->x.positions[x], pixel_bytes);
            pixel_bytes == 3 ? memcpy(out, pixel, 3) : memcpy(out, pixel, pixel_bytes);
        }
}

typedef double FourDoubles __attribute__((vector_size(32)));

/* Any taps, on bytes or doubles: down the columns into `line`, and then along it, four channels at
 * a time. Taps of no weight are passed over, lest they spread a NaN. */
ALWAYS_INLINE void resize_weighted(const Resampler *plan, Patch source, int64_t channels,
                                   int on_bytes, double *restrict line, uint8_t *out) {
    const Taps *y = &plan->y, *x = &plan->x;
    const int64_t *positions = x->positions, count = x->count, left = x->source.begin;
    const double *weights = x->weights;
    int64_t width = length_of(x->output);
    int64_t values = length_of(x->source) * channels, size = on_bytes ? 1 : sizeof(double);
    for (int64_t row = 0; row < length_of(y->output); row++) {
        memset(line, 0, (values + VECTOR_SLACK) * sizeof *line);
        for (int64_t tap = row * y->count; tap < (row + 1) * y->count; tap++) {
            const uint8_t *in = pixel_at(source, y->positions[tap], left, channels * size);
            double weight = y->weights[tap];
            if (weight == 0) continue;
            for (int64_t i = 0; i < values; i++)
                line[i] += weight * (on_bytes ? in[i] : ((const double *)in)[i]);
        }
        for (int64_t first = 0; first < width * count; first += count, out += channels * size)
            for (int64_t group = 0; group < channels; group += 4) {
                FourDoubles sum = {0}, four;
                for (int64_t tap = first; tap < first + count; tap++) {
                    memcpy(&four, line + (positions[tap] - left) * channels + group, sizeof four);
                    if (on_bytes || weights[tap] != 0) sum += four * weights[tap];
                }
                for (int64_t i = 0; i < 4 && group + i < channels; i++)
                    if (on_bytes) out[group + i] = clamp((int64_t)(sum[i] + 0.5), 0, 255);
                    else ((double *)out)[group + i] = sum[i];
            }
    }
}

WITH_AVX2 static void resize_weighted_rgb(const Resampler *plan, Patch source, double *line,
                                          uint8_t *out) {
    resize_weighted(plan, source, 3, 1, line, out);
}

/* Linear resizing of bytes is the common case, and is done in fixed point. */

typedef struct {
    int32_t *offsets;  /* two for each column, in bytes along a source row */
    int16_t *weights;  /* two for each column */
    int64_t width, channels;
    Span vectorized;
} Columns;

static inline int16_t fixed_point(double weight) { return (int16_t)(weight * WEIGHT_ONE + 0.5); }

static void blend_columns(const Columns *columns, Span which, const uint8_t *row, int16_t *line) {
    for (int64_t x = which.begin; x < which.end; x++) {
        const uint8_t *left = row + columns->offsets[2 * x], *right = row + columns->offsets[2 * x + 1];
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
    const __m256i last_pairs = BOTH_LANES(9, -1, 12, -1, 10, -1, 13, -1, -1, -1, -1, -1, -1, -1, -1, -1);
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
            _mm256_blend_epi32(_mm256_set1_epi64x(pairs[2]), _mm256_set1_epi64x(pairs[3]), 0xC0), 0xF0);
        __m256i weights = _mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)(all_weights + 2 * x)));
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

/* Replace `patch`, which covers the planned source, with the planned output. Values are bytes or
 * doubles, or anything for NEAREST. Returns 0 if memory runs out. */
static int resample(Resampler *plan, int64_t channels, int64_t value_bytes, Patch *patch) {
    int64_t stride = length_of(plan->x.output) * channels * value_bytes;
    uint8_t *out = reserve(&plan->pixels, length_of(plan->y.output) * stride);
    if (!out) return 0;
    if (plan->method == NEAREST) {
        resize_nearest(plan, *patch, channels * value_bytes, out);
    } else if (plan->method == LINEAR && value_bytes == 1 &&
               length_of(plan->x.source) * channels < INT32_MAX - 8) {
        int is_done = use_avx2 && channels == 3 ? resize_linear_rgb(plan, *patch, out)
                                                : resize_linear(plan, *patch, channels, out);
        if (!is_done) return 0;
    } else {
        int64_t values = length_of(plan->x.source) * channels + VECTOR_SLACK;
        double *line = reserve(&plan->lines, values * sizeof *line);
        if (!line) return 0;
        if (value_bytes != 1) resize_weighted(plan, *patch, channels, 0, line, out);
        else if (use_avx2 && channels == 3) resize_weighted_rgb(plan, *patch, line, out);
        else resize_weighted(plan, *patch, channels, 1, line, out);
    }
    *patch = (Patch){out, plan->y.output.begin, plan->x.output.begin, stride};
    return 1;
}

static void release_resampler(Resampler *plan) {
    free(plan->y.memory.data);
    free(plan->x.memory.data);
    free(plan->lines.data);
    free(plan->pixels.data);
}
