/* A walk through the scan of a baseline JPEG, which reads the coefficients of a box of units.
 *
 * It steps over all the others, also those after the box, so that whether a file is found sound
 * does not depend on the box.
 */

#pragma once

#include "headers.h"

typedef struct {
    Scan scan;
    Span rows, columns; /* the box, in units */
    int64_t across, total, passed, delivered;
    /* The scan comes in segments, between restart markers. */
    const uint8_t *next_segment, *file_end;
    uint8_t *segment;
    int64_t segment_bits, segment_end, restarts;
    BitReader reader;
    int dc[MOST_COMPONENTS];
} Walk;

/* The units that hold these pixels. Subsampled colour is interpolated from its neighbours, and by
 * another rule in images under five pixels wide, so some more are kept around them. */
static Span units_of(Span pixels, int unit, int size) {
    int margin = unit > 8 ? 4 : 0;
    return (Span){clamp(pixels.begin - margin, 0, size) / unit,
                  (clamp(pixels.end + margin, 0, size) + unit - 1) / unit};
}

/* Plan a walk for these pixels. Returns 0 if the file is not one that can be walked. */
static int start_walk(Walk *walk, Codes *codes, Scratch *memory, const uint8_t *file, size_t size,
                      Span rows, Span columns) {
    *walk = (Walk){.file_end = file + size, .segment = reserve(memory, size + READ_AHEAD)};
    const Scan *scan = &walk->scan;
    if (!walk->segment || !find_scan(codes, file, file + size, &walk->scan)) return 0;
    walk->rows = units_of(rows, scan->unit_height, scan->height);
    walk->columns = units_of(columns, scan->unit_width, scan->width);
    walk->across = (scan->width + scan->unit_width - 1) / scan->unit_width;
    walk->total = walk->across * ((scan->height + scan->unit_height - 1) / scan->unit_height);
    walk->next_segment = scan->data;
    return 1;
}

/* Copy coded data up to the next marker, less the zero that follows each 0xFF. Returns the number
 * of bits and moves `at` past the marker, or returns -1 if it is not the one expected. */
static int64_t unstuff(const uint8_t **at, const uint8_t *end, int marker, uint8_t *out) {
    for (uint8_t *next = out;;) {
        const uint8_t *found = memchr(*at, 0xFF, end - *at);
        if (!found || found + 1 == end) return -1;
        memcpy(next, *at, found + 1 - *at);
        next += found + 1 - *at;
        *at = found + 2;
        if (found[1] != 0) {
            memset(--next, 0, READ_AHEAD);
            return found[1] == marker ? (next - out) * 8 : -1;
        }
    }
}

static int start_segment(Walk *walk) {
    int64_t units = walk->scan.restart_interval ? walk->scan.restart_interval : walk->total;
    walk->segment_end = clamp(walk->passed + units, 0, walk->total);
    int is_last = walk->segment_end == walk->total;
    int marker = is_last ? END_OF_IMAGE : FIRST_RESTART + walk->restarts++ % 8;
    walk->segment_bits = unstuff(&walk->next_segment, walk->file_end, marker, walk->segment);
    if (walk->segment_bits < 0) return 0;
    walk->reader = (BitReader){walk->segment, 0, 0};
    refill(&walk->reader);
    memset(walk->dc, 0, sizeof walk->dc);
    return 1;
}

static int64_t unread_bits(const Walk *walk) {
    return walk->segment_bits - bits_read(&walk->reader, walk->segment);
}

/* Step over the units before `end`, or read the one unit before it into `blocks`. */
ALWAYS_INLINE int advance(Walk *walk, int64_t end, int16_t **blocks) {
    const BlockCoding *codings = walk->scan.blocks;
    while (walk->passed < end) {
        if (walk->passed == walk->segment_end && !start_segment(walk)) return 0;
        BitReader reader = walk->reader;
        int64_t stop = end < walk->segment_end ? end : walk->segment_end;
        for (; walk->passed < stop; walk->passed++)
            for (int i = 0; i < walk->scan.block_count; i++) {
                int *dc = &walk->dc[codings[i].component];
                if (!read_dc(&reader, codings[i].dc, dc)) return 0;
                if (blocks) blocks[i][0] = *dc;
                const AcCode *ac = codings[i].ac;
                if (!(blocks ? read_ac(&reader, ac, blocks[i]) : skip_ac(&reader, ac))) return 0;
                if (bits_read(&reader, walk->segment) > walk->segment_bits) return 0;
            }
        walk->reader = reader;
        if (stop == walk->segment_end && unread_bits(walk) >= 8) return 0;
    }
    return 1;
}

static int skip_units(Walk *walk, int64_t end) { return advance(walk, end, NULL); }

/* Whether the bytes between the scan's last unit and its marker were added to a sound scan. Damage
 * also ends a scan early, but seldom at the ones that fill up a last byte, and what it leaves over
 * is whole units that run on to the marker. */
static int ends_with_spare_bytes(Walk *walk) {
    skip_units(walk, walk->total);
    int filling = unread_bits(walk) % 8;
    if (walk->passed < walk->total || ~walk->reader.bits >> 1 >> (63 - filling)) return 0;
    walk->segment_end = INT64_MAX;
    while (skip_units(walk, walk->passed + 1))
        if (unread_bits(walk) < 8) return 0;
    return 1;
}

/* Read the box's next unit into blocks of zeros. Returns 0 on bad data. */
ALWAYS_INLINE int read_unit(Walk *walk, int16_t **blocks) {
    int64_t width = length_of(walk->columns), index = walk->delivered++;
    int64_t unit = walk->passed;
    if (index % width == 0)
        unit = (walk->rows.begin + index / width) * walk->across + walk->columns.begin;
    if (!advance(walk, unit, NULL) || !advance(walk, unit + 1, blocks)) return 0;
    return walk->delivered < width * length_of(walk->rows) || advance(walk, walk->total, NULL);
}
