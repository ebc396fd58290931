/* Little-endian integers of varying length. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* False if the bytes end first, or if it has more than ten. */
static inline bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

static inline uint32_t load_bytes(const uint8_t *bytes, size_t count) {
    uint32_t value = 0;
    for (size_t at = 0; at < count; at++) value |= (uint32_t)bytes[at] << 8 * at;
    return value;
}
