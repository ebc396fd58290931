/* Snappy's raw format. pyarrow's own decoder cannot be called without the GIL. */

#pragma once

#include <stdbool.h>

#include "../cpu.h"
#include "varint.h"

/* Short runs are copied in whole blocks, so the output needs this much room after its end. */
enum { SNAPPY_SLACK = 64 };

static inline void snappy_repeat(uint8_t *out, size_t distance, size_t length) {
    const uint8_t *from = out - distance;
    if (distance >= 16) {
        memcpy(out, from, 16);
        for (size_t at = 16; at < length; at += 16) memcpy(out + at, from + at, 16);
    } else if (distance >= 8) {
        memcpy(out, from, 8);
        for (size_t at = 8; at < length; at += 8) memcpy(out + at, from + at, 8);
    } else {
        for (size_t at = 0; at < length; at++) out[at] = from[at];
    }
}

/* Whether the input is sound and gives exactly `size` bytes. */
static bool snappy_decompress(const uint8_t *in, const uint8_t *end, uint8_t *start, size_t size) {
    uint8_t *out = start, *full = start + size;
    uint64_t declared;
    if (!read_varint(&in, end, &declared) || declared != size) return false;
    while (in < end) {
        size_t tag = *in++, left = end - in, length = (tag >> 2) + 1, distance;
        if ((tag & 3) == 0) {
            if (length > 60) {
                size_t width = length - 60;
                if (width > left) return false;
                length = (size_t)load_bytes(in, width) + 1;
                in += width, left -= width;
            }
            if (length > left || length > (size_t)(full - out)) return false;
            if (length <= 16 && left >= 16) memcpy(out, in, 16);
            else memcpy(out, in, length);
            in += length, out += length;
            continue;
        }
        if ((tag & 3) == 1) {
            if (!left) return false;
            length = ((tag >> 2) & 7) + 4, distance = (tag >> 5) << 8 | *in++;
        } else {
            size_t width = tag & 1 ? 4 : 2;
            if (width > left) return false;
            distance = tag & 1 ? load32(in) : (size_t)(in[0] | in[1] << 8);
            in += width;
        }
        if (distance - 1 >= (size_t)(out - start) || length > (size_t)(full - out)) return false;
        snappy_repeat(out, distance, length);
        out += length;
    }
    return out == full;
}
