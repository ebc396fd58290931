/* From a source image to its place in a batch, touching only the pixels that are shown. */

#pragma once

#include "compose.h"
#include "jpeg/decode.h"
#include "resample.h"

typedef enum { RENDERED, OUT_OF_MEMORY, BAD_JPEG } Outcome;

/* One cell: a JPEG file, or `frames` images of `height` by `width`, which are treated alike. */
typedef struct {
    const uint8_t *source;
    size_t jpeg_size; /* 0 for pixels */
    int64_t frames, height, width;
    const Axis *y, *x;
    uint8_t *output;
} Job;

/* Starts zeroed, and serves one thread. */
typedef struct {
    JpegDecoder decoder;
    Resampler resampler;
    Scratch line;
} Workspace;

static Outcome render_job(Workspace *space, const Job *job, const Style *style) {
    const Axis *y = job->y, *x = job->x;
    Resampler *resampler = &space->resampler;
    int64_t pixel_bytes = style->channels * style->value_bytes;
    int is_resized = y->scaled != y->length || x->scaled != x->length;
    Span rows = visible(y, style->border), columns = visible(x, style->border);
    if (is_resized) {
        int method = resampler->method, shrinks = y->scaled <= y->length && x->scaled <= x->length;
        Span height = {y->start, y->start + y->length}, width = {x->start, x->start + x->length};
        if (!plan_taps(&resampler->y, method, shrinks, height, y->scaled, rows) ||
            !plan_taps(&resampler->x, method, shrinks, width, x->scaled, columns))
            return OUT_OF_MEMORY;
        rows = resampler->y.source;
        columns = resampler->x.source;
    } else {
        rows = (Span){y->start + rows.begin, y->start + rows.end};
        columns = (Span){x->start + columns.begin, x->start + columns.end};
    }
    uint8_t *line = reserve(&space->line, x->size * pixel_bytes);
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
        compose(patch, y, x, style, line, job->output + frame * frame_bytes);
    }
    return RENDERED;
}

static void release_workspace(Workspace *space) {
    release_decoder(&space->decoder);
    release_resampler(&space->resampler);
    free(space->line.data);
}
