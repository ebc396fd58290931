/* The headers of a baseline JPEG: its Huffman tables, and the layout of its one scan. */

#pragma once

#include "huffman.h"

enum {
    BASELINE_FRAME = 0xC0,
    EXTENDED_FRAME = 0xC1,
    HUFFMAN_TABLES = 0xC4,
    FIRST_RESTART = 0xD0,
    END_OF_IMAGE = 0xD9,
    START_OF_SCAN = 0xDA,
    QUANTIZATION_TABLES = 0xDB,
    RESTART_INTERVAL = 0xDD,
    FIRST_APPLICATION = 0xE0,
    COMMENT = 0xFE,
};

enum { MOST_COMPONENTS = 4, MOST_BLOCKS = 10, TABLES = 4 };

typedef struct {
    int component;
    const Code *dc;
    const AcCode *ac;
} BlockCoding;

/* A scan is a grid of units (MCUs), each of a few blocks from every component. */
typedef struct {
    const uint8_t *frame, *header, *data;
    int height, width, unit_height, unit_width, restart_interval, block_count;
    BlockCoding blocks[MOST_BLOCKS];
} Scan;

/* Starts zeroed. Most files have the same tables as the one before, which are not built again. */
typedef struct {
    Code dc[TABLES];
    AcCode ac[TABLES];
} Codes;

static inline int read_be16(const uint8_t *bytes) { return bytes[0] << 8 | bytes[1]; }

static inline void write_u16(uint8_t *bytes, int value) {
    bytes[0] = value >> 8;
    bytes[1] = value;
}

static int read_tables(Codes *codes, const uint8_t *at, const uint8_t *end, unsigned *defined) {
    while (end - at > 16) {
        int is_ac = at[0] >> 4, slot = at[0] & 15, total = 0;
        for (int i = 1; i <= 16; i++) total += at[i];
        if (is_ac > 1 || slot >= TABLES || total > 256 || total > end - at - 17) return 0;
        Code *code = is_ac ? &codes->ac[slot].code : &codes->dc[slot];
        if (memcmp(code->counts, at + 1, 16) || memcmp(code->symbols, at + 17, total)) {
            memcpy(code->counts, at + 1, 16);
            memcpy(code->symbols, at + 17, total);
            index_code(code);
            if (code->valid && is_ac) {
                tabulate_strides(code, codes->ac[slot].strides);
                tabulate_pairs(code, codes->ac[slot].pairs);
            }
        }
        for (int i = 0; i < total && !is_ac; i++)
            if (code->symbols[i] > 15) return 0;
        if (!code->valid) return 0;
        *defined |= 1u << (is_ac * TABLES + slot);
        at += 17 + total;
    }
    return at == end;
}

/* The frame and scan headers must describe one sequential scan of all components. */
static int lay_out_units(const Codes *codes, Scan *scan, unsigned defined) {
    const uint8_t *frame = scan->frame, *header = scan->header;
    if (!frame || read_be16(frame + 2) < 8) return 0;
    int count = frame[9];
    if (frame[4] != 8 || count < 1 || count > MOST_COMPONENTS) return 0;
    if (read_be16(frame + 2) != 8 + 3 * count || read_be16(header + 2) != 6 + 2 * count) return 0;
    if (header[4] != count || memcmp(header + 5 + 2 * count, "\x00\x3F\x00", 3)) return 0;
    scan->height = read_be16(frame + 5);
    scan->width = read_be16(frame + 7);
    for (int component = 0; component < count; component++) {
        const uint8_t *sampled = frame + 10 + 3 * component, *coded = header + 5 + 2 * component;
        int across = count == 1 ? 1 : sampled[1] >> 4, down = count == 1 ? 1 : sampled[1] & 15;
        int dc = coded[1] >> 4, ac = coded[1] & 15;
        if (sampled[0] != coded[0] || dc >= TABLES || ac >= TABLES) return 0;
        if (!(defined >> dc & 1) || !(defined >> (TABLES + ac) & 1)) return 0;
        if (across * down == 0 || scan->block_count + across * down > MOST_BLOCKS) return 0;
        for (int i = 0; i < across * down; i++)
            scan->blocks[scan->block_count++] =
                (BlockCoding){component, &codes->dc[dc], &codes->ac[ac]};
        if (8 * across > scan->unit_width) scan->unit_width = 8 * across;
        if (8 * down > scan->unit_height) scan->unit_height = 8 * down;
    }
    return scan->height && scan->width;
}

/* Returns 0 if anything is unusual or wrong. `scan` starts zeroed. */
static int find_scan(Codes *codes, const uint8_t *at, const uint8_t *end, Scan *scan) {
    unsigned defined = 0;
    for (at += 2; end - at >= 4 && at[0] == 0xFF;) {
        int marker = at[1], length = read_be16(at + 2);
        if (length < 2 || length > end - at - 2) return 0;
        const uint8_t *next = at + 2 + length;
        if (marker == START_OF_SCAN) {
            scan->header = at;
            scan->data = next;
            return lay_out_units(codes, scan, defined);
        } else if ((marker == BASELINE_FRAME || marker == EXTENDED_FRAME) && !scan->frame) {
            scan->frame = at;
        } else if (marker == HUFFMAN_TABLES) {
            if (!read_tables(codes, at + 4, next, &defined)) return 0;
        } else if (marker == RESTART_INTERVAL && length == 4) {
            scan->restart_interval = read_be16(at + 4);
        } else if (marker != QUANTIZATION_TABLES && marker != COMMENT &&
                   (marker & 0xF0) != FIRST_APPLICATION) {
            return 0;
        }
        at = next;
    }
    return 0;
}
