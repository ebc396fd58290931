/* Effects are the edits that need a whole image. Each row of a batch has its own list of them. */

#pragma once

#include "filters.h"
#include "jitter.h"
#include "tables.h"
#include "warp.h"

/* `Kind` in engine/vision/effects.py has the same order, and says what each one's numbers are. */
enum {
    NOTHING,
    SOLARIZE,
    POSTERIZE,
    ENHANCE_BRIGHTNESS,
    ENHANCE_CONTRAST,
    AUTO_CONTRAST,
    EQUALIZE,
    ENHANCE_COLOUR,
    ENHANCE_SHARPNESS,
    BLUR,
    JITTER,
    WARP,
};

enum { EFFECT_NUMBERS = 10 };

/* For each row, a kind and then its arguments. `data` is what the rows share, or NULL. */
typedef struct {
    const double *numbers;
    const uint8_t *data;
} Effect;

static int has_effects(const Effect *effects, int64_t count, int64_t row) {
    for (int64_t i = 0; i < count; i++)
        if (effects[i].numbers[row * EFFECT_NUMBERS] != NOTHING) return 1;
    return 0;
}

/* Returns 0 if memory runs out. */
static int apply_effect(Canvas *canvas, int kind, const double *arguments, const uint8_t *data) {
    if (kind > EQUALIZE) apply_tables(canvas);
    switch (kind) {
    case SOLARIZE: solarize(canvas, arguments[0], arguments[1]); break;
    case POSTERIZE: posterize(canvas, arguments[0]); break;
    case ENHANCE_BRIGHTNESS: enhance_from(canvas, 0, arguments[0]); break;
    case ENHANCE_CONTRAST: adjust_contrast(canvas, arguments[0]); break;
    case AUTO_CONTRAST: stretch_levels(canvas, arguments[0], data); break;
    case EQUALIZE: equalize(canvas); break;
    case ENHANCE_COLOUR:
        if (canvas->channels == 3) saturate(canvas, arguments[0]);
        break;
    case ENHANCE_SHARPNESS: sharpen(canvas, arguments[0]); break;
    case BLUR: return blur(canvas, arguments, arguments + 2);
    case JITTER: return jitter(canvas, arguments, arguments + ADJUSTMENTS);
    case WARP:
        warp_canvas(canvas, (Warp){arguments + 3, arguments[1], arguments[2], data}, arguments[0]);
    }
    return 1;
}

static int apply_effects(Canvas *canvas, const Effect *effects, int64_t count, int64_t row) {
    for (int64_t i = 0; i < count; i++) {
        const double *numbers = effects[i].numbers + row * EFFECT_NUMBERS;
        if (!apply_effect(canvas, numbers[0], numbers + 1, effects[i].data)) return 0;
    }
    apply_tables(canvas);
    return 1;
}
