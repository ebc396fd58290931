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

/* The value at `share` of the way between the middle two of `count` values, which are bytes or
 * doubles. Bytes make the coefficients whole numbers, which is quicker. */
#define INTERPOLATE(p, count, share)                                                               \
    (count == 2 ? p[0] + (p[1] - p[0]) * share                                                     \
                : p[1] + share * (p[2] - p[0] + share * (2 * (p[0] - p[1]) + p[2] - p[3] +         \
                                                         share * (p[1] - p[0] - p[2] + p[3]))))

/* One pixel from the `count` by `count` around (u, v), which are at least -0.5. */
ALWAYS_INLINE void sample(const Canvas *canvas, Warp warp, double u, double v, int count,
                          int on_bytes, uint8_t *restrict out) {
    int64_t left = u < 0 ? -1 : (int64_t)u, top = v < 0 ? -1 : (int64_t)v;
    int64_t channels = canvas->channels, columns[4], rows[4];
    double across = u - left, down = v - top;
    for (int i = 0; i < count; i++) {
        columns[i] = clamp(left + i + 1 - count / 2, 0, warp.width - 1) * channels;
        rows[i] = clamp(top + i + 1 - count / 2, 0, warp.height - 1) * canvas->width * channels;
    }
    for (int64_t channel = 0; channel < channels; channel++) {
        double lines[4] = {0};
        for (int row = 0; row < count; row++) {
            int bytes[4] = {0};
            double doubles[4] = {0};
            for (int i = 0; i < count; i++) {
                int64_t at = rows[row] + columns[i] + channel;
                if (on_bytes) bytes[i] = canvas->pixels[at];
                else doubles[i] = ((const double *)canvas->pixels)[at];
            }
            lines[row] = on_bytes ? INTERPOLATE(bytes, count, across)
                                  : INTERPOLATE(doubles, count, across);
        }
        double value = INTERPOLATE(lines, count, down);
        if (on_bytes) out[channel] = clamp(value, 0, 255);
        else ((double *)out)[channel] = value;
    }
}

/* Of bytes or doubles. */
static void warp_smoothly(const Canvas *canvas, Warp warp, int method) {
    const double *m = warp.matrix;
    int64_t pixel_bytes = canvas->channels * canvas->value_bytes;
    uint8_t *out = canvas->spare;
    for (int64_t y = 0; y < canvas->height; y++)
        for (int64_t x = 0; x < canvas->width; x++, out += pixel_bytes) {
            double u = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2];
            double v = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5];
            if (!(u >= 0 && u < warp.width && v >= 0 && v < warp.height))
                memcpy(out, warp.fill, pixel_bytes);
            else if (canvas->value_bytes != 1)
                sample(canvas, warp, u - 0.5, v - 0.5, method == LINEAR ? 2 : 4, 0, out);
            else if (method == LINEAR)
                sample(canvas, warp, u - 0.5, v - 0.5, 2, 1, out);
            else
                sample(canvas, warp, u - 0.5, v - 0.5, 4, 1, out);
        }
}

static void warp_canvas(Canvas *canvas, Warp warp, int method) {
    int64_t pixel_bytes = canvas->channels * canvas->value_bytes;
    if (method != NEAREST) warp_smoothly(canvas, warp, method);
    else if (pixel_bytes == 3) warp_nearest(canvas, warp, 3);
    else if (pixel_bytes == 1) warp_nearest(canvas, warp, 1);
    else warp_nearest(canvas, warp, pixel_bytes);
    swap_canvas(canvas);
}
