/* A whole image in working memory, which effects change one after another. */

#pragma once

#include <math.h>

#include "../patch.h"

typedef struct {
    /* `spare` is as large as `pixels`. Both may be read and written a little past their ends. */
    uint8_t *pixels, *spare;
    int64_t height, width, channels, value_bytes;
    /* Tables wait here, and are merged, until an effect needs the pixels themselves. */
    int has_tables;
    uint8_t tables[3][256];
    Scratch images, work;
} Canvas;

enum { CANVAS_SLACK = 64 };

static inline int64_t area_of(const Canvas *canvas) { return canvas->height * canvas->width; }

static inline int64_t stride_of(const Canvas *canvas) {
    return canvas->width * canvas->channels * canvas->value_bytes;
}

/* Returns 0 if memory runs out. */
static int prepare_canvas(Canvas *canvas, int64_t height, int64_t width, int64_t channels,
                          int64_t value_bytes) {
    canvas->height = height;
    canvas->width = width;
    canvas->channels = channels;
    canvas->value_bytes = value_bytes;
    canvas->has_tables = 0;
    int64_t size = (height * stride_of(canvas) / CANVAS_SLACK + 2) * CANVAS_SLACK;
    if (!(canvas->pixels = reserve(&canvas->images, 2 * size))) return 0;
    canvas->spare = canvas->pixels + size;
    return 1;
}

/* For an effect that has written its result to `spare`. */
static void swap_canvas(Canvas *canvas) {
    uint8_t *result = canvas->spare;
    canvas->spare = canvas->pixels;
    canvas->pixels = result;
}

/* Pillow's grey level. */
ALWAYS_INLINE int luma(const uint8_t *rgb) {
    return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16;
}

/* Pillow's enhancement: `factor` times as far from `base` as `value` is. */
ALWAYS_INLINE uint8_t enhanced(int base, int value, float factor) {
    int level = base + factor * (value - base);
    return level < 0 ? 0 : level > 255 ? 255 : level;
}
