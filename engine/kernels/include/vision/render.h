/* From a source image to its place in a batch, touching only the pixels that are shown. */

#pragma once

#include "compose.h"
#include "effects/effects.h"
#include "jpeg/decode.h"
#include "resample.h"

typedef enum { RENDERED, OUT_OF_MEMORY, BAD_JPEG } Outcome;

/* One cell: a JPEG file, or `frames` images of `height` by `width`, which are treated alike. */
typedef struct {
    const uint8_t *source;
    size_t jpeg_size; /* 0 for pixels */
    int64_t row, frames, height, width;
    const Axis *y, *x;
    uint8_t *output;
} Job;

/* Starts zeroed, and serves one thread. */
typedef struct {
    JpegDecoder decoder;
    Resampler resampler;
    Canvas canvas;
    Scratch line;
} Workspace;

/* `compose`, by way of a canvas on which the effects work. Returns 0 if memory runs out. */
static int compose_with_effects(Canvas *canvas, Patch patch, const Job *job, const Style *style,
                                const Effect *effects, int64_t count, uint8_t *line, uint8_t *out) {
    int64_t height = job->y->size, width = job->x->size, value_bytes = style->value_bytes;
    if (!prepare_canvas(canvas, height, width, style->channels, value_bytes)) return 0;
    Style plain = {.channels = style->channels, .value_bytes = value_bytes,
                   .output_bytes = value_bytes, .border = style->border, .fill = style->fill};
    compose(patch, job->y, job->x, &plain, line, canvas->pixels);
    if (!apply_effects(canvas, effects, count, job->row)) return 0;
    Axis y = {0, height, height, 0, height, 0}, x = {0, width, width, 0, width, 0};
    compose((Patch){canvas->pixels, 0, 0, stride_of(canvas)}, &y, &x, style, line, out);
    return 1;
}

static Outcome render_job(Workspace *space, const Job *job, const Style *style,
                          const Effect *effects, int64_t effect_count) {
    const Axis *y = job->y, *x = job->x;
    Resampler *resampler = &space->resampler;
    int64_t pixel_bytes = style->channels * style->value_bytes;
    int is_resized = y->scaled != y->length || x->scaled != x->length;
    Span rows = visible(y, style->border), columns = visible(x, style->border);
    if (is_resized) {
        if (!plan_resampling(resampler, y, x, rows, columns)) return OUT_OF_MEMORY;
        rows = resampler->y.source;
        columns = resampler->x.source;
    } else {
        rows = (Span){y->start + rows.begin, y->start + rows.end};
        columns = (Span){x->start + columns.begin, x->start + columns.end};
    }
    uint8_t *line = reserve(&space->line, 2 * x->size * pixel_bytes);
    if (!line) return OUT_OF_MEMORY;

    for (int64_t frame = 0; frame < job->frames; frame++) {
        int64_t stride = job->width * pixel_bytes;
        Patch patch = {job->source + frame * job->height * stride, 0, 0, stride};
        if (job->jpeg_size &&
            !decode_jpeg(&space->decoder, job->source, job->jpeg_size, rows, columns, &patch))
            return space->decoder.message[0] ? BAD_JPEG : OUT_OF_MEMORY;
        if (!is_resized) {
            patch.top -= y->start;
            patch.left -= x->start;
        } else if (!resample(resampler, style->channels, style->value_bytes, &patch)) {
            return OUT_OF_MEMORY;
        }
        int64_t frame_bytes = y->size * x->size * style->channels * style->output_bytes;
        uint8_t *out = job->output + frame * frame_bytes;
        if (!has_effects(effects, effect_count, job->row))
            compose(patch, y, x, style, line, out);
        else if (!compose_with_effects(&space->canvas, patch, job, style, effects, effect_count,
                                       line, out))
            return OUT_OF_MEMORY;
    }
    return RENDERED;
}

static void release_workspace(Workspace *space) {
    release_decoder(&space->decoder);
    release_resampler(&space->resampler);
    free(space->canvas.images.data);
    free(space->canvas.work.data);
    free(space->line.data);
}

/* Paint a box of each frame of `job->output`. Frames take the `count` pixels of `colours` in turn,
 * so a frame may also be one channel's plane. */
static void erase_box(const Job *job, Span rows, Span columns, const uint8_t *colours,
                      int64_t count, int64_t pixel_bytes) {
    int64_t stride = job->width * pixel_bytes, size = length_of(columns) * pixel_bytes;
    for (int64_t frame = 0; frame < job->frames && length_of(rows) && size; frame++) {
        uint8_t *first = job->output + (frame * job->height + rows.begin) * stride +
                         columns.begin * pixel_bytes;
        memcpy(first, colours + frame % count * pixel_bytes, pixel_bytes);
        for (int64_t done = pixel_bytes; done < size; done *= 2)
            memcpy(first + done, first, clamp(size - done, 0, done));
        for (int64_t y = 1; y < length_of(rows); y++) memcpy(first + y * stride, first, size);
    }
}
