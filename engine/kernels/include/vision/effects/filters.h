/* Effects that mix a value with those of the other channels, or of the pixels around it. */

#pragma once

#include "../compose.h"
#include "canvas.h"

/* With a factor of 0, this makes an RGB image grey. */
VECTORIZED(saturate, (Canvas *canvas, float factor), (canvas, factor)) {
    const uint8_t *restrict in = canvas->pixels;
    uint8_t *restrict out = canvas->spare;
    for (int64_t i = 0, area = area_of(canvas); i < area; i++) {
        int grey = luma(in + 3 * i);
        for (int channel = 0; channel < 3; channel++)
            out[3 * i + channel] = enhanced(grey, in[3 * i + channel], factor);
    }
    swap_canvas(canvas);
}

/* Away from a smoothed image, whose middle weight is 5 of 13. The outermost pixels stay. */
VECTORIZED(sharpen, (Canvas *canvas, float factor), (canvas, factor)) {
    int64_t stride = stride_of(canvas), step = canvas->channels;
    memcpy(canvas->spare, canvas->pixels, canvas->height * stride);
    for (int64_t y = 1; y < canvas->height - 1; y++) {
        const uint8_t *row = canvas->pixels + y * stride, *above = row - stride;
        const uint8_t *below = row + stride;
        uint8_t *restrict out = canvas->spare + y * stride;
        for (int64_t i = step; i < stride - step; i++) {
            uint16_t sum = above[i - step] + above[i] + above[i + step] + row[i - step] +
                           5 * row[i] + row[i + step] + below[i - step] + below[i] +
                           below[i + step] + 6;
            out[i] = enhanced(sum / 13, row[i], factor);
        }
    }
    swap_canvas(canvas);
}

/* The middle weight, and the `radius` on one side of it. */
static void gaussian_weights(int64_t radius, double sigma, double *weights) {
    double total = weights[0] = 1;
    for (int64_t i = 1; i <= radius; i++)
        total += 2 * (weights[i] = exp(-0.5 * (i / sigma) * (i / sigma)));
    for (int64_t i = 0; i <= radius; i++) weights[i] /= total;
}

ALWAYS_INLINE void add_rows(const Canvas *canvas, int64_t first, int64_t second, double weight,
                            double *restrict sums) {
    int64_t values = canvas->width * canvas->channels, stride = stride_of(canvas);
    const uint8_t *a = canvas->pixels + through_border(first, canvas->height, REFLECT) * stride;
    const uint8_t *b = canvas->pixels + through_border(second, canvas->height, REFLECT) * stride;
    if (canvas->value_bytes == 1)
        for (int64_t i = 0; i < values; i++) sums[i] += weight * (a[i] + b[i]);
    else
        for (int64_t i = 0; i < values; i++)
            sums[i] += weight * (((const double *)a)[i] + ((const double *)b)[i]);
}

typedef struct {
    int64_t radius;
    double *weights;
} Bell;

/* Down the columns into `line`, which has room for a mirrored margin, and then along it. */
VECTORIZED(blur_rows, (Canvas *canvas, Bell down, Bell across, double *line, double *restrict sums),
           (canvas, down, across, line, sums)) {
    int64_t channels = canvas->channels, width = canvas->width, values = width * channels;
    for (int64_t y = 0; y < canvas->height; y++) {
        memset(line, 0, values * sizeof *line);
        for (int64_t tap = 0; tap <= down.radius; tap++)
            add_rows(canvas, y - tap, y + tap, down.weights[tap] / (tap ? 1 : 2), line);
        for (int64_t tap = 0; tap < 2 * across.radius; tap++) {
            int64_t x = tap < across.radius ? -1 - tap : width + tap - across.radius;
            memcpy(line + x * channels, line + through_border(x, width, REFLECT) * channels,
                   channels * sizeof *line);
        }
        for (int64_t i = 0; i < values; i++) sums[i] = across.weights[0] * line[i];
        for (int64_t tap = 1, reach = channels; tap <= across.radius; tap++, reach += channels)
            for (int64_t i = 0; i < values; i++)
                sums[i] += across.weights[tap] * (line[i - reach] + line[i + reach]);
        uint8_t *restrict out = canvas->spare + y * stride_of(canvas);
        if (canvas->value_bytes == 1)
            for (int64_t i = 0; i < values; i++) out[i] = (int)(sums[i] + 0.5);
        else
            memcpy(out, sums, values * sizeof *sums);
    }
}

/* Of bytes or doubles. Both arguments are (y, x) pairs. Returns 0 if memory runs out. */
static int blur(Canvas *canvas, const double *radii, const double *sigmas) {
    Bell down = {radii[0], NULL}, across = {radii[1], NULL};
    int64_t values = canvas->width * canvas->channels, margin = across.radius * canvas->channels;
    int64_t count = 2 * values + 2 * margin + down.radius + across.radius + 2;
    double *sums = reserve(&canvas->work, count * sizeof *sums);
    if (!sums) return 0;
    double *line = sums + values + margin;
    down.weights = line + values + margin;
    across.weights = down.weights + down.radius + 1;
    gaussian_weights(down.radius, sigmas[0], down.weights);
    gaussian_weights(across.radius, sigmas[1], across.weights);
    blur_rows(canvas, down, across, line, sums);
    swap_canvas(canvas);
    return 1;
}
