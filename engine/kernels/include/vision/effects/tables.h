/* Effects that give each byte a new value, by a table for each of one or three channels. */

#pragma once

#include "canvas.h"

typedef int64_t Histogram[256];

/* The tables that wait, which at first change nothing. An effect changes their entries. */
static uint8_t *open_tables(Canvas *canvas) {
    uint8_t *entries = (uint8_t *)canvas->tables;
    for (int i = 0; !canvas->has_tables && i < 3 * 256; i++) entries[i] = i;
    canvas->has_tables = 1;
    return entries;
}

static void apply_tables(Canvas *canvas) {
    if (!canvas->has_tables) return;
    uint8_t *restrict at = canvas->pixels, *end = at + area_of(canvas) * canvas->channels;
    if (canvas->channels == 3)
        for (; at < end; at += 3)
            for (int channel = 0; channel < 3; channel++)
                at[channel] = canvas->tables[channel][at[channel]];
    for (; at < end; at++) *at = canvas->tables[0][*at];
    canvas->has_tables = 0;
}

/* The histograms that the image will have once the waiting tables are applied. */
static void count_levels(Canvas *canvas, Histogram *histograms) {
    uint32_t counts[3][256] = {{0}};
    const uint8_t *at = canvas->pixels, *end = at + area_of(canvas) * canvas->channels;
    if (canvas->channels == 3)
        for (; at < end; at += 3)
            for (int channel = 0; channel < 3; channel++) counts[channel][at[channel]]++;
    for (; at < end; at++) counts[0][*at]++;
    open_tables(canvas);
    memset(histograms, 0, 3 * sizeof *histograms);
    for (int channel = 0; channel < 3; channel++)
        for (int byte = 0; byte < 256; byte++)
            histograms[channel][canvas->tables[channel][byte]] += counts[channel][byte];
}

static void solarize(Canvas *canvas, double lowest, double highest) {
    uint8_t *entries = open_tables(canvas);
    for (int i = 0; i < 3 * 256; i++)
        if (entries[i] >= lowest && entries[i] <= highest) entries[i] = 255 - entries[i];
}

static void posterize(Canvas *canvas, int bits) {
    uint8_t *entries = open_tables(canvas);
    for (int i = 0; i < 3 * 256; i++) entries[i] &= 0xFF00 >> bits;
}

static void enhance_from(Canvas *canvas, int base, float factor) {
    uint8_t *entries = open_tables(canvas);
    for (int i = 0; i < 3 * 256; i++) entries[i] = enhanced(base, entries[i], factor);
}

VECTORIZED(sum_greys, (const Canvas *canvas, int64_t *total), (canvas, total)) {
    const uint8_t *pixels = canvas->pixels;
    int64_t sum = 0, area = area_of(canvas);
    if (canvas->channels == 3)
        for (int64_t i = 0; i < area; i++) sum += luma(pixels + 3 * i);
    else
        for (int64_t i = 0; i < area; i++) sum += pixels[i];
    *total = sum;
}

static void adjust_contrast(Canvas *canvas, float factor) {
    int64_t total;
    apply_tables(canvas);
    sum_greys(canvas, &total);
    enhance_from(canvas, (double)total / area_of(canvas) + 0.5, factor);
}

/* Stretch each channel to the full range, less `cutoff` percent of its pixels at each end.
 * `ignored` is NULL, or flags the levels that do not count. */
static void stretch_levels(Canvas *canvas, double cutoff, const uint8_t *ignored) {
    Histogram histograms[3];
    count_levels(canvas, histograms);
    for (int channel = 0; channel < canvas->channels; channel++) {
        int64_t *counts = histograms[channel], total = 0;
        for (int level = 0; level < 256; level++)
            total += counts[level] = ignored && ignored[level] ? 0 : counts[level];
        int64_t cut = total * cutoff / 100, low = 0, high = 255;
        for (int64_t passed = 0; low < 255 && (passed += counts[low]) <= cut;) low++;
        for (int64_t passed = 0; high > 0 && (passed += counts[high]) <= cut;) high--;
        if (high <= low) continue;
        double scale = 255.0 / (high - low), offset = -low * scale;
        uint8_t *table = canvas->tables[channel];
        for (int i = 0; i < 256; i++) table[i] = clamp(table[i] * scale + offset, 0, 255);
    }
}

static void equalize(Canvas *canvas) {
    Histogram histograms[3];
    count_levels(canvas, histograms);
    for (int channel = 0; channel < canvas->channels; channel++) {
        int64_t *counts = histograms[channel], brightest = 255;
        while (!counts[brightest]) brightest--;
        int64_t step = (area_of(canvas) - counts[brightest]) / 255, darker = step / 2;
        if (!step) continue;
        uint8_t levels[256], *table = canvas->tables[channel];
        for (int level = 0; level < 256; darker += counts[level++])
            levels[level] = clamp(darker / step, 0, 255);
        for (int i = 0; i < 256; i++) table[i] = levels[table[i]];
    }
}
