/* Brightness, contrast, saturation and hue. Each loop is simple enough to be vectorized. */

#pragma once

#include "canvas.h"

enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, ADJUSTMENTS };

/* The order of a sum is fixed by this, and not by the processor's vectors. */
enum { PARTIAL_SUMS = 8 };

typedef struct {
    float *restrict red, *restrict green, *restrict blue;
    int64_t size;
    float lowest, highest;
} Planes;

ALWAYS_INLINE float larger(float a, float b) { return a > b ? a : b; }

ALWAYS_INLINE float smaller(float a, float b) { return a < b ? a : b; }

ALWAYS_INLINE float clipped(Planes image, float value) {
    return smaller(image.highest, larger(image.lowest, value));
}

ALWAYS_INLINE float grey_at(Planes image, int64_t i) {
    return 0.299f * image.red[i] + 0.587f * image.green[i] + 0.114f * image.blue[i];
}

ALWAYS_INLINE float mean_grey(Planes image) {
    double sums[PARTIAL_SUMS] = {0}, total = 0;
    int64_t i = 0;
    for (; i + PARTIAL_SUMS <= image.size; i += PARTIAL_SUMS)
        for (int lane = 0; lane < PARTIAL_SUMS; lane++) sums[lane] += grey_at(image, i + lane);
    for (; i < image.size; i++) total += grey_at(image, i);
    for (int lane = 0; lane < PARTIAL_SUMS; lane++) total += sums[lane];
    return total / image.size;
}

/* Move each pixel away from `level` plus a share of its own grey, by `factor`. */
ALWAYS_INLINE void blend(Planes image, float factor, float level, float grey_share) {
    for (int64_t i = 0; i < image.size; i++) {
        float base = (level + grey_share * grey_at(image, i)) * (1 - factor);
        image.red[i] = clipped(image, image.red[i] * factor + base);
        image.green[i] = clipped(image, image.green[i] * factor + base);
        image.blue[i] = clipped(image, image.blue[i] * factor + base);
    }
}

/* How far a primary falls from the brightest channel. Hues are in sixths of a turn. */
ALWAYS_INLINE float depth(float hue, float peak) {
    float distance = 3 - fabsf(3 - fabsf(6 - fabsf(hue - peak)));
    return (fabsf(distance - 1) - fabsf(distance - 2) + 1) * 0.5f;
}

ALWAYS_INLINE void turn_hue(Planes image, float turns) {
    for (int64_t i = 0; i < image.size; i++) {
        float red = image.red[i], green = image.green[i], blue = image.blue[i];
        float top = larger(larger(red, green), blue), bottom = smaller(smaller(red, green), blue);
        float from_red = (top - red) + (green - bottom) + (blue - bottom);
        float hue = copysignf(from_red / (top - bottom + 1e-30f), green - blue) + 6 * turns;
        image.red[i] = top - (top - bottom) * depth(hue, 0);
        image.green[i] = top - (top - bottom) * depth(hue, 2);
        image.blue[i] = top - (top - bottom) * depth(hue, 4);
    }
}

VECTORIZED(jitter_planes, (Canvas *canvas, const double *order, const double *amounts),
           (canvas, order, amounts)) {
    int64_t size = area_of(canvas), on_bytes = canvas->value_bytes == 1;
    float *planes = canvas->work.data, *floats = (float *)canvas->pixels;
    uint8_t *bytes = canvas->pixels;
    Planes image = {planes, planes + size, planes + 2 * size, size, on_bytes ? 0 : -INFINITY,
                    on_bytes ? 255 : INFINITY};
    for (int64_t i = 0; i < size; i++)
        for (int channel = 0; channel < 3; channel++)
            planes[channel * size + i] =
                on_bytes ? bytes[3 * i + channel] : floats[3 * i + channel];
    for (int step = 0; step < ADJUSTMENTS; step++) {
        int kind = order[step];
        float amount = amounts[kind];
        if (kind == HUE && amount != 0) turn_hue(image, amount);
        if (kind != HUE && amount != 1)
            blend(image, amount, kind == CONTRAST ? mean_grey(image) : 0, kind == SATURATION);
    }
    for (int64_t i = 0; i < size; i++)
        for (int channel = 0; channel < 3; channel++) {
            float value = planes[channel * size + i];
            if (on_bytes) bytes[3 * i + channel] = (int)(value + 0.5f);
            else floats[3 * i + channel] = value;
        }
}

/* Of RGB bytes or floats. Returns 0 if memory runs out. */
static int jitter(Canvas *canvas, const double *order, const double *amounts) {
    if (!reserve(&canvas->work, 3 * area_of(canvas) * sizeof(float))) return 0;
    jitter_planes(canvas, order, amounts);
    return 1;
}
