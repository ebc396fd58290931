/* Affine warps, which sample the same places as Pillow does and round as it does. */

#pragma once

#include "../taps.h"
#include "canvas.h"

/* `matrix` takes (x, y, 1) in the result to (x, y) in the source, which is the `height` by `width`
 * pixels at the top left of the canvas. `fill` is one pixel. */
typedef struct {
    const double *matrix;
    int64_t height, width;
    const uint8_t *fill;
} Warp;

static inline int64_t fixed_16(double value) { return floor(value * 65536 + 0.5); }

/* A warp that keeps the axes goes by doubles, and any other by 16 bits after the point. */
ALWAYS_INLINE void warp_nearest(Canvas *canvas, Warp warp, int64_t pixel_bytes) {
    const double *m = warp.matrix;
    const uint8_t *in = canvas->pixels;
    uint8_t *out = canvas->spare;
    int64_t width = canvas->width, stride = stride_of(canvas);
    /* Three bytes are moved as four, of which the next pixel replaces the last. */
    int64_t moved = pixel_bytes == 3 ? 4 : pixel_bytes;
    if (m[1] == 0 && m[3] == 0) {
        double v = m[5] + m[4] * 0.5;
        for (int64_t y = 0; y < canvas->height; y++, v += m[4]) {
            const uint8_t *row = v >= 0 && v < warp.height ? in + (int64_t)v * stride : NULL;
            double u = m[2] + m[0] * 0.5;
            for (int64_t x = 0; x < width; x++, u += m[0], out += pixel_bytes)
                if (row && u >= 0 && u < warp.width)
                    memcpy(out, row + (int64_t)u * pixel_bytes, moved);
                else
                    memcpy(out, warp.fill, pixel_bytes);
        }
        return;
    }
    int64_t u_step = fixed_16(m[0]), v_step = fixed_16(m[3]);
    for (int64_t y = 0; y < canvas->height; y++) {
        int64_t u = fixed_16(m[2] + m[0] * 0.5 + m[1] * 0.5) + y * fixed_16(m[1]);
        int64_t v = fixed_16(m[5] + m[3] * 0.5 + m[4] * 0.5) + y * fixed_16(m[4]);
        for (int64_t x = 0; x < width; x++, u += u_step, v += v_step, out += pixel_bytes)
            if ((uint64_t)(u >> 16) < (uint64_t)warp.width &&
                (uint64_t)(v >> 16) < (uint64_t)warp.height)
                memcpy(out, in + (v >> 16) * stride + (u >> 16) * pixel_bytes, moved);
            else
                memcpy(out, warp.fill, pixel_bytes);
    }
}

/* The value at `share` of the way between the middle two of `count` doubles, or vectors. */
#define INTERPOLATE(p, count, share)                                                               \
    (count == 2 ? p[0] + (p[1] - p[0]) * share                                                     \
                : p[1] + share * (p[2] - p[0] + share * (2 * (p[0] - p[1]) + p[2] - p[3] +         \
                                                         share * (p[1] - p[0] - p[2] + p[3]))))

/* The `count` by `count` pixels around a place, as offsets in values, and where it lies in them. */
typedef struct {
    int64_t rows[4], columns[4];
    double across, down;
} Neighbours;

/* Returns 0 if the pixel (x, y) of the result comes from outside the source. */
ALWAYS_INLINE int find_neighbours(const Canvas *canvas, Warp warp, int64_t x, int64_t y, int count,
                                  Neighbours *found) {
    const double *m = warp.matrix;
    double u = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2];
    double v = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5];
    if (!(u >= 0 && u < warp.width && v >= 0 && v < warp.height)) return 0;
    int64_t left = u < 0.5 ? -1 : (int64_t)(u - 0.5), top = v < 0.5 ? -1 : (int64_t)(v - 0.5);
    found->across = u - 0.5 - left;
    found->down = v - 0.5 - top;
    for (int i = 0; i < count; i++) {
        found->columns[i] = clamp(left + i + 1 - count / 2, 0, warp.width - 1) * canvas->channels;
        found->rows[i] = clamp(top + i + 1 - count / 2, 0, warp.height - 1) * canvas->width *
                         canvas->channels;
    }
    return 1;
}

/* Of bytes or doubles. */
static void warp_smoothly(const Canvas *canvas, Warp warp, int count) {
    const uint8_t *bytes = canvas->pixels;
    const double *doubles = (const double *)bytes;
    int64_t on_bytes = canvas->value_bytes == 1, channels = canvas->channels;
    uint8_t *out = canvas->spare;
    Neighbours near;
    for (int64_t y = 0; y < canvas->height; y++)
        for (int64_t x = 0; x < canvas->width; x++, out += channels * canvas->value_bytes) {
            int is_inside = find_neighbours(canvas, warp, x, y, count, &near);
            if (!is_inside) memcpy(out, warp.fill, channels * canvas->value_bytes);
            for (int64_t channel = 0; is_inside && channel < channels; channel++) {
                double lines[4] = {0}, values[4] = {0};
                for (int row = 0; row < count; row++) {
                    for (int i = 0; i < count; i++) {
                        int64_t at = near.rows[row] + near.columns[i] + channel;
                        values[i] = on_bytes ? bytes[at] : doubles[at];
                    }
                    lines[row] = INTERPOLATE(values, count, near.across);
                }
                double value = INTERPOLATE(lines, count, near.down);
                if (on_bytes) out[channel] = clamp(value, 0, 255);
                else ((double *)out)[channel] = value;
            }
        }
}

#ifdef __x86_64__
/* The same for RGB bytes, with the channels side by side. */
WITH_AVX2 ALWAYS_INLINE void warp_rgb_as(Canvas canvas, Warp warp, int count) {
    uint8_t *restrict out = canvas.spare;
    Neighbours near;
    for (int64_t y = 0; y < canvas.height; y++)
        for (int64_t x = 0; x < canvas.width; x++, out += 3) {
            if (!find_neighbours(&canvas, warp, x, y, count, &near)) {
                memcpy(out, warp.fill, 3);
                continue;
            }
            __m256d lines[4] = {0}, values[4] = {0};
#pragma GCC unroll 4
            for (int row = 0; row < count; row++) {
                for (int i = 0; i < count; i++) {
                    int32_t pixel;
                    memcpy(&pixel, canvas.pixels + near.rows[row] + near.columns[i], 4);
                    values[i] = _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(pixel)));
                }
                lines[row] = INTERPOLATE(values, count, near.across);
            }
            __m128i levels = _mm256_cvttpd_epi32(INTERPOLATE(lines, count, near.down));
            levels = _mm_packs_epi32(levels, levels);
            int32_t pixel = _mm_cvtsi128_si32(_mm_packus_epi16(levels, levels));
            memcpy(out, &pixel, 4);
        }
}

WITH_AVX2 static void warp_rgb(const Canvas *canvas, Warp warp, int count) {
    count == 2 ? warp_rgb_as(*canvas, warp, 2) : warp_rgb_as(*canvas, warp, 4);
}
#else
#define warp_rgb warp_smoothly
#endif

static void warp_canvas(Canvas *canvas, Warp warp, int method) {
    int64_t pixel_bytes = canvas->channels * canvas->value_bytes;
    int count = method == LINEAR ? 2 : 4;
    if (method == NEAREST && pixel_bytes == 3) warp_nearest(canvas, warp, 3);
    else if (method == NEAREST && pixel_bytes == 1) warp_nearest(canvas, warp, 1);
    else if (method == NEAREST) warp_nearest(canvas, warp, pixel_bytes);
    else if (use_avx2 && pixel_bytes == 3) warp_rgb(canvas, warp, count);
    else warp_smoothly(canvas, warp, count);
    swap_canvas(canvas);
}
