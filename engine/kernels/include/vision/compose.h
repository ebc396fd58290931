/* The last pass over an image: window, border, flip, table of values and order of axes. */

#pragma once

#include "rgb_rows.h"
#include "wide_lookup.h"

enum { CONSTANT, EDGE, REFLECT, SYMMETRIC };

/* Along one axis: the `length` source pixels from `start` are stretched to `scaled`, of which the
 * `size` from `offset` are shown, perhaps backwards. Beyond those lies the border. */
typedef struct {
    int64_t start, length, scaled, offset, size, flipped;
} Axis;

/* What the images of a batch have in common. */
typedef struct {
    int64_t channels, value_bytes;
    int border, planar;
    const uint8_t *fill;  /* one pixel */
    /* For images of bytes: 256 values for each channel, or NULL to leave values as they are. */
    const uint8_t *table;
    int64_t output_bytes; /* of one value */
    /* The formula that is said to have filled the table, if one is known. */
    const Stage *stages;
    int64_t stage_count;
    int is_computed, is_wide;
    Formula formula;
    WideTable wide_table;
} Style;

/* Fill in the last four fields from the others. */
static void complete_style(Style *style) {
    int fits = style->planar && style->channels == 3 && style->table && style->output_bytes == 4;
    style->is_computed = fits && use_avx2 &&
                         find_formula(style->stages, style->stage_count, style->table,
                                      &style->formula);
    /* On Intel's processors, looking up takes more than twice as long as computing. */
    style->is_wide = fits && use_avx512 && !style->is_computed;
    if (style->is_wide) widen_table(style->table, &style->wide_table);
}

/* The stretched pixels that the window needs. There is always at least one. */
static Span visible(const Axis *axis, int border) {
    int64_t begin = clamp(axis->offset, 0, axis->scaled - 1);
    Span span = {begin, clamp(axis->offset + axis->size, begin + 1, axis->scaled)};
    int overhangs = axis->offset < 0 || axis->offset + axis->size > axis->scaled;
    return overhangs && border >= REFLECT ? (Span){0, axis->scaled} : span;
}

/* The pixel shown at `position`, or -1 for the fill. */
static inline int64_t through_border(int64_t position, int64_t size, int border) {
    if (position >= 0 && position < size) return position;
    if (border == CONSTANT) return -1;
    if (border == EDGE || size == 1) return clamp(position, 0, size - 1);
    int64_t period = border == REFLECT ? 2 * size - 2 : 2 * size;
    position = (position % period + period) % period;
    return position < size ? position : period - position - (border == SYMMETRIC);
}

/* Put the pixels `which` of a row of the window into `line`, one by one. */
ALWAYS_INLINE void paint_border(Patch patch, int64_t y, const Axis *x, Span which,
                                const Style *style, int64_t pixel_bytes, uint8_t *line) {
    if (pixel_bytes == 1 && y < 0) {
        memset(line + which.begin, *style->fill, length_of(which));
        return;
    }
    for (int64_t i = which.begin; i < which.end; i++) {
        int64_t shown = y < 0 ? -1 : through_border(x->offset + i, x->scaled, style->border);
        const uint8_t *pixel = shown < 0 ? style->fill : pixel_at(patch, y, shown, pixel_bytes);
        memcpy(line + i * pixel_bytes, pixel, pixel_bytes);
    }
}

/* One row of the window, before flipping. A row with some border is put together in `line`, where
 * constant margins last from the first row on. */
ALWAYS_INLINE const uint8_t *window_row(Patch patch, int64_t y, const Axis *x, Span inside,
                                        int is_first, const Style *style, int64_t pixel_bytes,
                                        uint8_t *line) {
    if (y >= 0 && length_of(inside) == x->size) return pixel_at(patch, y, x->offset, pixel_bytes);
    if (is_first || style->border != CONSTANT) {
        paint_border(patch, y, x, (Span){0, inside.begin}, style, pixel_bytes, line);
        paint_border(patch, y, x, (Span){inside.end, x->size}, style, pixel_bytes, line);
    }
    if (y < 0) {
        paint_border(patch, y, x, inside, style, pixel_bytes, line);
    } else if (length_of(inside)) {
        const uint8_t *pixels = pixel_at(patch, y, x->offset + inside.begin, pixel_bytes);
        memcpy(line + inside.begin * pixel_bytes, pixels, length_of(inside) * pixel_bytes);
    }
    return line;
}

static void mirror_bytes(const uint8_t *in, int64_t count, uint8_t *restrict out) {
    for (uint64_t word; count >= 8; count -= 8, out += 8) {
        memcpy(&word, in + count - 8, 8);
        word = __builtin_bswap64(word);
        memcpy(out, &word, 8);
    }
    while (count) *out++ = in[--count];
}

/* The last four arguments repeat `style`, so that callers can make them constants. */
ALWAYS_INLINE void compose_as(Patch patch, const Axis *y, const Axis *x, const Style *style,
                              uint8_t *lines, uint8_t *restrict out, int64_t channels,
                              int64_t value_bytes, int64_t output_bytes, int has_table) {
    const uint8_t *table = style->table;
    int64_t width = x->size, pixel_bytes = channels * value_bytes;
    int64_t step = x->flipped ? -pixel_bytes : pixel_bytes;
    int64_t pixel_step = (style->planar ? 1 : channels) * output_bytes;
    int64_t channel_step = (style->planar ? y->size * width : 1) * output_bytes;
    int is_copy = !has_table && !x->flipped && pixel_step == pixel_bytes;
    int64_t margin = clamp(-x->offset, 0, width);
    Span inside = {margin, clamp(x->scaled - x->offset, margin, width)};
    /* A row is put together one turn early, since loads wait for stores that have not finished. */
    const uint8_t *next = NULL;
    for (int64_t row = 0; row <= y->size; row++) {
        const uint8_t *in = next;
        if (row < y->size) {
            int64_t position = y->offset + (y->flipped ? y->size - 1 - row : row);
            int64_t shown = through_border(position, y->scaled, style->border);
            uint8_t *line = lines + row % 2 * width * pixel_bytes;
            next = window_row(patch, shown, x, inside, row < 2, style, pixel_bytes, line);
        }
        if (!in) continue;
        if (is_copy) {
            out = (uint8_t *)memcpy(out, in, width * pixel_bytes) + width * pixel_bytes;
            continue;
        }
#ifdef __x86_64__
        if (style->is_wide && width >= WIDE_PIXELS) {
            look_up_row(&style->wide_table, in, width, x->flipped != 0, out, channel_step);
            out += width * pixel_step;
            continue;
        }
        if (style->is_computed && width >= NARROW_PIXELS) {
            compute_row(&style->formula, in, width, x->flipped != 0, out, channel_step);
            out += width * pixel_step;
            continue;
        }
        if (use_avx2 && !has_table && x->flipped && pixel_step == 3 && pixel_bytes == 3) {
            mirror_row(in, width, out);
            out += width * pixel_step;
            continue;
        }
#endif
        if (!has_table && pixel_bytes == 1) {
            mirror_bytes(in, width, out);
            out += width;
            continue;
        }
        if (x->flipped) in += (width - 1) * pixel_bytes;
        for (int64_t i = 0; i < width; i++, out += pixel_step)
            for (int64_t channel = 0; channel < channels; channel++) {
                const uint8_t *value = in + i * step + channel * value_bytes;
                if (has_table) value = table + (channel * 256 + *value) * output_bytes;
                memcpy(out + channel * channel_step, value, output_bytes);
            }
    }
}

/* Write the window on `patch`, whose coordinates are stretched ones. `lines` holds two input rows
 * of the window. */
static void compose(Patch patch, const Axis *y, const Axis *x, const Style *style, uint8_t *lines,
                    uint8_t *out) {
    int64_t channels = style->channels, value_bytes = style->value_bytes;
#define COMPOSE(...) compose_as(patch, y, x, style, lines, out, __VA_ARGS__)
    if (style->table) {
        if (style->output_bytes != 4) COMPOSE(channels, 1, style->output_bytes, 1);
        else if (channels == 3) COMPOSE(3, 1, 4, 1);
        else COMPOSE(channels, 1, 4, 1);
    } else if (value_bytes == 1) {
        if (channels == 3) COMPOSE(3, 1, 1, 0);
        else if (channels == 1) COMPOSE(1, 1, 1, 0);
        else COMPOSE(channels, 1, 1, 0);
    } else {
        if (value_bytes == 4) COMPOSE(channels, 4, 4, 0);
        else COMPOSE(channels, value_bytes, value_bytes, 0);
    }
#undef COMPOSE
}
