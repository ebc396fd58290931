/* Resizing by any method. */

#pragma once

#include "antialias.h"
#include "compose.h"
#include "linear.h"

/* Plan the stretched `rows` and `columns`. Returns 0 if memory runs out. */
static int plan_resampling(Resampler *plan, const Axis *y, const Axis *x, Span rows, Span columns) {
    Span height = {y->start, y->start + y->length}, width = {x->start, x->start + x->length};
    int method = plan->method, shrinks = y->scaled <= y->length && x->scaled <= x->length;
    if (!plan->antialias)
        return plan_taps(&plan->y, method, shrinks, height, y->scaled, rows) &&
               plan_taps(&plan->x, method, shrinks, width, x->scaled, columns);
    /* This is the order of Pillow 13. Earlier versions nearly always go across first. */
    int64_t rows_lost = y->length - y->scaled;
    plan->is_down_first = rows_lost > 0 && rows_lost > 2 * (x->length - x->scaled);
    return plan_filter(&plan->y, method, height, y->scaled, rows) &&
           plan_filter(&plan->x, method, width, x->scaled, columns);
}

ALWAYS_INLINE void resize_nearest(const Resampler *plan, Patch source, int64_t pixel_bytes,
                                  uint8_t *restrict out) {
    const int64_t *rows = plan->y.positions, *columns = plan->x.positions;
    int64_t width = length_of(plan->x.output), stride = width * pixel_bytes;
    for (int64_t y = 0; y < length_of(plan->y.output); y++, out += stride) {
        const uint8_t *row = pixel_at(source, rows[y], source.left, pixel_bytes);
        if (y && rows[y] == rows[y - 1]) memcpy(out, out - stride, stride);
        else
            for (int64_t x = 0; x < width; x++)
                memcpy(out + x * pixel_bytes, row + (columns[x] - source.left) * pixel_bytes,
                       pixel_bytes);
    }
}

/* Down the columns into `line`, and then along it. Taps of no weight are passed over, lest they
 * spread a NaN. */
static void resize_doubles(const Resampler *plan, Patch source, int64_t channels,
                           double *restrict line, double *restrict out) {
    const Taps *y = &plan->y, *x = &plan->x;
    int64_t left = x->source.begin, values = length_of(x->source) * channels;
    for (int64_t row = 0; row < length_of(y->output); row++) {
        memset(line, 0, values * sizeof *line);
        for (int64_t tap = row * y->count; tap < (row + 1) * y->count; tap++) {
            const double *in =
                (const double *)pixel_at(source, y->positions[tap], left, channels * sizeof *in);
            if (y->weights[tap] == 0) continue;
            for (int64_t i = 0; i < values; i++) line[i] += y->weights[tap] * in[i];
        }
        for (int64_t first = 0; first < length_of(x->output) * x->count; first += x->count)
            for (int64_t channel = 0; channel < channels; channel++) {
                double sum = 0;
                for (int64_t tap = first; tap < first + x->count; tap++) {
                    double value = line[(x->positions[tap] - left) * channels + channel];
                    if (x->weights[tap] != 0) sum += x->weights[tap] * value;
                }
                *out++ = sum;
            }
    }
}

typedef float FourFloats __attribute__((vector_size(16)));
typedef int32_t FourInts __attribute__((vector_size(16)));
typedef uint8_t SixteenBytes __attribute__((vector_size(16)));

ALWAYS_INLINE void store_rounded(FourFloats values, uint8_t *out) {
    FourInts whole = __builtin_convertvector(values + 0.5f, FourInts);
    SixteenBytes bytes = (SixteenBytes)((whole & (whole > 0)) | (whole > 255));
    SixteenBytes lowest = {bytes[0], bytes[4], bytes[8], bytes[12]};
    memcpy(out, &lowest, 4);
}

/* The same in floats, four channels at a time. What it writes beyond a pixel, the next replaces.
 * `count` repeats that of the taps along a row, so that callers can make it a constant. */
ALWAYS_INLINE void resize_bytes(const Resampler *plan, Patch source, int64_t channels,
                                int64_t count, float *restrict line, uint8_t *out) {
    const Taps *y = &plan->y, x = plan->x;
    int64_t left = x.source.begin, values = length_of(x.source) * channels;
    int64_t width = length_of(x.output);
    for (int64_t row = 0; row < length_of(y->output); row++) {
        memset(line, 0, (values + VECTOR_SLACK) * sizeof *line);
        for (int64_t tap = row * y->count; tap < (row + 1) * y->count; tap++) {
            const uint8_t *in = pixel_at(source, y->positions[tap], left, channels);
            float weight = y->weights[tap];
            for (int64_t i = 0; weight != 0 && i < values; i++) line[i] += weight * in[i];
        }
        for (int64_t first = 0; first < width * count; first += count, out += channels)
            for (int64_t group = 0; group < channels; group += 4) {
                FourFloats sum = {0}, four;
                for (int64_t tap = first; tap < first + count; tap++) {
                    memcpy(&four, line + (x.positions[tap] - left) * channels + group, sizeof four);
                    sum += four * (float)x.weights[tap];
                }
                store_rounded(sum, out + group);
            }
    }
}

WITH_AVX2 static void resize_bytes_rgb(const Resampler *plan, Patch source, float *line,
                                       uint8_t *out) {
    if (plan->x.count == 4) resize_bytes(plan, source, 3, 4, line, out);
    else resize_bytes(plan, source, 3, plan->x.count, line, out);
}

/* Replace `patch`, which covers the planned source, with the planned output. Values are bytes or
 * doubles, or anything for NEAREST. Returns 0 if memory runs out. */
static int resample(Resampler *plan, int64_t channels, int64_t value_bytes, Patch *patch) {
    int is_filtered = plan->antialias && plan->method != NEAREST && value_bytes == 1;
    int64_t stride = length_of(plan->x.output) * channels * value_bytes + is_filtered;
    uint8_t *out = reserve(&plan->pixels, length_of(plan->y.output) * stride + VECTOR_SLACK);
    if (!out) return 0;
    if (plan->method == NEAREST) {
        int64_t pixel_bytes = channels * value_bytes;
        if (pixel_bytes == 1) resize_nearest(plan, *patch, 1, out);
        else if (pixel_bytes == 3) resize_nearest(plan, *patch, 3, out);
        else if (pixel_bytes == 8) resize_nearest(plan, *patch, 8, out);
        else resize_nearest(plan, *patch, pixel_bytes, out);
    } else if (is_filtered) {
        if (!resize_antialiased(plan, *patch, channels, out, stride)) return 0;
    } else if (plan->method == LINEAR && value_bytes == 1 &&
               length_of(plan->x.source) * channels < INT32_MAX - 8) {
        int is_done = use_avx2 && channels == 3 ? resize_linear_rgb(plan, *patch, out)
                                                : resize_linear(plan, *patch, channels, out);
        if (!is_done) return 0;
    } else {
        int64_t values = length_of(plan->x.source) * channels + VECTOR_SLACK;
        void *line = reserve(&plan->lines, values * sizeof(double));
        if (!line) return 0;
        if (value_bytes != 1) resize_doubles(plan, *patch, channels, line, (double *)out);
        else if (use_avx2 && channels == 3) resize_bytes_rgb(plan, *patch, line, out);
        else resize_bytes(plan, *patch, channels, plan->x.count, line, out);
    }
    *patch = (Patch){out, plan->y.output.begin, plan->x.output.begin, stride};
    return 1;
}

static void release_resampler(Resampler *plan) {
    free(plan->y.memory.data);
    free(plan->x.memory.data);
    free(plan->lines.data);
    free(plan->halfway.data);
    free(plan->pixels.data);
}
