/* Resizing with Pillow's filters, in Pillow's arithmetic, so that every byte equals Pillow's. */

#pragma once

#include "taps.h"

/* Pillow's weights are integers with this many bits after the point. */
enum { FRACTION_BITS = 22, ROWS_AT_ONCE = 4 };

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }

static double filter_reach(int method) {
    return method == LANCZOS ? 3 : method == CUBIC ? 2 : method == LINEAR ? 1 : 0.5;
}

static double filter_at(int method, double x) {
    double d = fabs(x);
    if (method == AREA) return x > -0.5 && x <= 0.5;
    if (method == LINEAR) return d < 1 ? 1 - d : 0;
    if (method == LANCZOS) return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
    if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * -0.5 : 0;
}

/* Pillow reaches each centre by repeated addition, whose rounding decides ties. */
static int plan_centres(Taps *taps, Span source, int64_t to, Span output) {
    if (!reserve_taps(taps, 1, output)) return 0;
    double step = (double)length_of(source) / to, centre = step * 0.5;
    for (int64_t i = 0; i < output.end; i++, centre += step)
        if (i >= output.begin) {
            taps->positions[i - output.begin] =
                source.begin + clamp(centre, 0, length_of(source) - 1);
            taps->weights[i - output.begin] = 1;
        }
    return find_source(taps);
}

/* As `plan_taps`. The filter widens as the axis shrinks, and is cut off at the edges. */
static int plan_filter(Taps *taps, int method, Span source, int64_t to, Span output) {
    int64_t from = length_of(source);
    if (method == NEAREST || from == to) return plan_centres(taps, source, to, output);
    double step = (double)from / to, widening = step < 1 ? 1 : step, narrowing = 1 / widening;
    double reach = filter_reach(method) * widening;
    int64_t count = clamp((int64_t)(2 * reach + 1e-6) + 1, 1, from);
    if (!reserve_taps(taps, count, output)) return 0;
    for (int64_t i = output.begin, at = 0; i < output.end; i++, at += count) {
        double centre = (i + 0.5) * step, total = 0, *weights = taps->weights + at;
        int64_t first = clamp(centre - reach + 0.5, 0, from - 1);
        int64_t end = clamp(centre + reach + 0.5, first + 1, from);
        for (int64_t tap = 0; tap < count; tap++) {
            double distance = (first + tap - centre + 0.5) * narrowing;
            total += weights[tap] = first + tap < end ? filter_at(method, distance) : 0;
            taps->positions[at + tap] = source.begin + clamp(first + tap, 0, from - 1);
        }
        for (int64_t tap = 0; total != 0 && tap < count; tap++) weights[tap] /= total;
    }
    return find_source(taps);
}

static inline int32_t to_fraction(double weight) {
    return weight * (1 << FRACTION_BITS) + (weight < 0 ? -0.5 : 0.5);
}

ALWAYS_INLINE uint8_t from_fraction(int32_t sum) {
    sum >>= FRACTION_BITS;
    return sum < 0 ? 0 : sum > 255 ? 255 : sum;
}

#ifdef __x86_64__
/* Two rows of RGB in each register. `lines` holds the four rows' pixels side by side, as four
 * bytes each, so that a tap is one load for a pair of rows. */
WITH_AVX2 static void filter_four_rows(const Taps *x, const int32_t *weights, const uint8_t **rows,
                                       uint8_t *restrict lines, uint8_t **out) {
    int64_t last = length_of(x->source) - 1, count = x->count, width = length_of(x->output);
    for (int row = 0; row < ROWS_AT_ONCE; row++) {
        const uint8_t *in = rows[row];
        for (int64_t i = 0; i < last; i++) memcpy(lines + 16 * i + 4 * row, in + 3 * i, 4);
        memcpy(lines + 16 * last + 4 * row, in + 3 * last, 3);
    }
    for (int64_t i = 0; i < width; i++, weights += count) {
        const uint8_t *in = lines + 16 * (x->positions[i * count] - x->source.begin);
        __m256i upper = _mm256_set1_epi32(1 << (FRACTION_BITS - 1)), lower = upper;
        for (int64_t tap = 0; tap < count; tap++, in += 16) {
            __m256i weight = _mm256_set1_epi32(weights[tap]);
            __m256i first = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)in));
            __m256i second = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(in + 8)));
            upper = _mm256_add_epi32(upper, _mm256_mullo_epi32(first, weight));
            lower = _mm256_add_epi32(lower, _mm256_mullo_epi32(second, weight));
        }
        __m256i halves = _mm256_packs_epi32(_mm256_srai_epi32(upper, FRACTION_BITS),
                                            _mm256_srai_epi32(lower, FRACTION_BITS));
        int32_t pixels[8];
        _mm256_storeu_si256((__m256i *)pixels, _mm256_packus_epi16(halves, halves));
        memcpy(out[0] + 3 * i, &pixels[0], 4);
        memcpy(out[1] + 3 * i, &pixels[4], 4);
        memcpy(out[2] + 3 * i, &pixels[1], 4);
        memcpy(out[3] + 3 * i, &pixels[5], 4);
    }
}
#endif

/* Resize `rows` of `source` along their length. Each row of `out` has a spare byte. */
static int filter_across(Resampler *plan, Patch source, Span rows, int64_t channels, uint8_t *out,
                         int64_t stride) {
    const Taps *x = &plan->x;
    int64_t total = x->count * length_of(x->output);
    int64_t line_bytes = 16 * (length_of(x->source) + x->count);
    int32_t *weights = reserve(&plan->lines, total * sizeof *weights + line_bytes);
    if (!weights) return 0;
    for (int64_t tap = 0; tap < total; tap++) weights[tap] = to_fraction(x->weights[tap]);
#ifdef __x86_64__
    for (; use_avx2 && channels == 3 && length_of(rows) >= ROWS_AT_ONCE;) {
        const uint8_t *sources[ROWS_AT_ONCE];
        uint8_t *targets[ROWS_AT_ONCE];
        for (int i = 0; i < ROWS_AT_ONCE; i++, out += stride) {
            sources[i] = pixel_at(source, rows.begin++, x->source.begin, 3);
            targets[i] = out;
        }
        filter_four_rows(x, weights, sources, (uint8_t *)(weights + total), targets);
    }
#endif
    for (int64_t row = rows.begin; row < rows.end; row++, out += stride)
        for (int64_t i = 0; i < length_of(x->output); i++)
            for (int64_t channel = 0; channel < channels; channel++) {
                int32_t sum = 1 << (FRACTION_BITS - 1);
                for (int64_t tap = i * x->count; tap < (i + 1) * x->count; tap++)
                    sum += weights[tap] *
                           pixel_at(source, row, x->positions[tap], channels)[channel];
                out[i * channels + channel] = from_fraction(sum);
            }
    return 1;
}

/* Resize `columns` of `source` down their length. */
VECTORIZED(filter_down,
           (const Taps *y, Patch source, Span columns, int64_t channels, int32_t *restrict sums,
            uint8_t *restrict out, int64_t stride),
           (y, source, columns, channels, sums, out, stride)) {
    int64_t values = length_of(columns) * channels;
    for (int64_t row = 0; row < length_of(y->output); row++, out += stride) {
        for (int64_t i = 0; i < values; i++) sums[i] = 1 << (FRACTION_BITS - 1);
        for (int64_t tap = row * y->count; tap < (row + 1) * y->count; tap++) {
            const uint8_t *in = pixel_at(source, y->positions[tap], columns.begin, channels);
            int32_t weight = to_fraction(y->weights[tap]);
            for (int64_t i = 0; weight && i < values; i++) sums[i] += weight * in[i];
        }
        for (int64_t i = 0; i < values; i++) out[i] = from_fraction(sums[i]);
    }
}

/* Bytes are rounded between the two passes, so their order shows. Returns 0 if memory runs out. */
static int resize_antialiased(Resampler *plan, Patch source, int64_t channels, uint8_t *out,
                              int64_t stride) {
    int is_down_first = plan->is_down_first;
    Span rows = is_down_first ? plan->y.output : plan->y.source;
    Span columns = is_down_first ? plan->x.source : plan->x.output;
    int64_t half_stride = length_of(columns) * channels + 1;
    int32_t *sums = reserve(&plan->halfway, (sizeof *sums + length_of(rows)) * half_stride);
    if (!sums) return 0;
    uint8_t *pixels = (uint8_t *)(sums + half_stride);
    Patch halfway = {pixels, rows.begin, columns.begin, half_stride};
    if (is_down_first) {
        filter_down(&plan->y, source, columns, channels, sums, pixels, half_stride);
        return filter_across(plan, halfway, rows, channels, out, stride);
    }
    if (!filter_across(plan, source, rows, channels, pixels, half_stride)) return 0;
    filter_down(&plan->y, halfway, columns, channels, sums, out, stride);
    return 1;
}
