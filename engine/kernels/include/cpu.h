/* Unaligned loads, and the switch that turns vector instructions off. */
#ifndef FEEDLINE_CPU_H
#define FEEDLINE_CPU_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Feedline's kernels need a little-endian CPU"
#endif

static inline uint64_t load64(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, 8);
    return word;
}

static inline uint32_t load32(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, 4);
    return word;
}

static inline int portable_kernels_only(void) {
    const char *setting = getenv("FEEDLINE_PORTABLE_KERNELS");
    return setting && !strcmp(setting, "1");
}

#endif
