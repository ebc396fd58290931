/* Which source pixels make each resized one: OpenCV's positions, with no antialiasing. */

#pragma once

#include <math.h>

#include "patch.h"

enum { NEAREST, LANCZOS, LINEAR, CUBIC, AREA };

/* Vectors may reach this many values past the end of a line. */
enum { VECTOR_SLACK = 32 };

/* For each output position along one axis, `count` source positions and their weights. */
typedef struct {
    Span output, source;
    int64_t count, *positions;
    double *weights;
    Scratch memory;
} Taps;

/* Starts zeroed. */
typedef struct {
    Taps y, x;
    int method, antialias, is_down_first;
    Scratch lines, halfway, pixels;
} Resampler;

/* Returns 0 if memory runs out. */
static int reserve_taps(Taps *taps, int64_t count, Span output) {
    int64_t total = count * length_of(output);
    if (!reserve(&taps->memory, total * (sizeof(int64_t) + sizeof(double)))) return 0;
    taps->count = count;
    taps->output = output;
    taps->positions = taps->memory.data;
    taps->weights = (double *)(taps->positions + total);
    return 1;
}

static int find_source(Taps *taps) {
    int64_t total = taps->count * length_of(taps->output);
    taps->source = (Span){taps->positions[0], taps->positions[total - 1] + 1};
    return 1;
}

static double cubic_weight(double distance) {
    const double a = -0.75, d = fabs(distance);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

/* Returns the first source position for output position `i`, and fills in the weights. */
static int64_t weigh(int method, int shrinks, int64_t i, int64_t from, int64_t to, int64_t count,
                     double *weights) {
    double step = 1 / ((double)to / from), centre = (i + 0.5) * step - 0.5;
    int64_t first = floor(method == NEAREST || method == AREA ? i * step : centre);
    if (method == NEAREST) {
        weights[0] = 1;
    } else if (method == CUBIC) {
        first--;
        for (int tap = 0; tap < 4; tap++) weights[tap] = cubic_weight(centre - (first + tap));
    } else if (method == AREA && shrinks) {
        for (int64_t tap = 0; tap < count; tap++) {
            int64_t begin = (first + tap) * to;
            int64_t overlap = clamp(begin + to, i * from, (i + 1) * from) -
                              clamp(begin, i * from, (i + 1) * from);
            weights[tap] = (double)overlap / from;
        }
    } else {
        double share = method == AREA ? (i + 1) - (first + 1) * ((double)to / from) : centre;
        weights[1] = method == AREA && share <= 0 ? 0 : share - floor(share);
        weights[0] = 1 - weights[1];
    }
    return first;
}

/* Plan the positions `output` of `source` stretched to a length of `to`. `shrinks` says that
 * neither axis grows. Returns 0 if memory runs out. */
static int plan_taps(Taps *taps, int method, int shrinks, Span source, int64_t to, Span output) {
    int64_t from = source.end - source.begin;
    int64_t count = method == NEAREST ? 1 : method == CUBIC ? 4 : 2;
    if (method == AREA && shrinks) count = (from + to - 1) / to + 1;
    if (!reserve_taps(taps, count, output)) return 0;
    for (int64_t i = output.begin, at = 0; i < output.end; i++, at += count) {
        int64_t first = weigh(method, shrinks, i, from, to, count, taps->weights + at);
        for (int64_t tap = 0; tap < count; tap++)
            taps->positions[at + tap] = source.begin + clamp(first + tap, 0, from - 1);
    }
    return find_source(taps);
}
