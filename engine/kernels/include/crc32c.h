/* CRC32C (Castagnoli), with the CPU's own instruction where there is one.
 * Call crc32c_setup() once before crc32c_extend(). */
#ifndef FEEDLINE_CRC32C_H
#define FEEDLINE_CRC32C_H

#include "cpu.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define CRC_TARGET __attribute__((target("sse4.2")))
#define CRC_WORD(state, word) _mm_crc32_u64(state, word)
#define CRC_BYTE(state, byte) _mm_crc32_u8((uint32_t)(state), byte)
#define CRC_IN_HARDWARE() __builtin_cpu_supports("sse4.2")
#elif defined(__aarch64__) && defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define CRC_TARGET
#define CRC_WORD(state, word) __crc32cd((uint32_t)(state), word)
#define CRC_BYTE(state, byte) __crc32cb((uint32_t)(state), byte)
#define CRC_IN_HARDWARE() 1
#elif defined(__aarch64__) && defined(__linux__) && !defined(__clang__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define CRC_TARGET __attribute__((target("+crc")))
#define CRC_WORD(state, word) __crc32cd((uint32_t)(state), word)
#define CRC_BYTE(state, byte) __crc32cb((uint32_t)(state), byte)
#define CRC_IN_HARDWARE() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

#define CRC_POLYNOMIAL 0x82F63B78u

/* crc_tables[k][b] is the state after byte b and k zero bytes. */
static uint32_t crc_tables[8][256];

static uint32_t crc_portable(uint32_t state, const uint8_t *bytes, size_t size) {
    for (; size >= 8; size -= 8, bytes += 8) {
        uint64_t word = load64(bytes) ^ state;
        state = 0;
        for (int k = 0; k < 8; k++) state ^= crc_tables[7 - k][(word >> 8 * k) & 255];
    }
    for (; size; size--) state = (state >> 8) ^ crc_tables[0][(state ^ *bytes++) & 255];
    return state;
}

static uint32_t (*crc_update)(uint32_t, const uint8_t *, size_t) = crc_portable;

#ifdef CRC_TARGET
/* The instruction takes three cycles but can start every cycle, so three lanes run side by side.
 * A CRC is linear: lanes are joined by moving one's state past the next, as if that were zeros. */
enum { CRC_LONG_LANE = 1024, CRC_SHORT_LANE = 64 };
typedef struct { uint32_t by_byte[4][256]; } CrcJump;
static CrcJump crc_long_jump, crc_short_jump;

static void crc_prepare_jump(CrcJump *jump, size_t lane) {
    static const uint8_t zeros[CRC_LONG_LANE];
    for (int k = 0; k < 4; k++) {
        uint32_t *table = jump->by_byte[k];
        for (uint32_t bit = 1; bit < 256; bit *= 2) {
            uint32_t moved = crc_portable(bit << 8 * k, zeros, lane);
            for (uint32_t lower = 0; lower < bit; lower++) table[bit + lower] = moved ^ table[lower];
        }
    }
}

static inline uint32_t crc_jump(const CrcJump *jump, uint32_t state) {
    return jump->by_byte[0][state & 255] ^ jump->by_byte[1][(state >> 8) & 255] ^
           jump->by_byte[2][(state >> 16) & 255] ^ jump->by_byte[3][state >> 24];
}

CRC_TARGET static inline uint32_t crc_three_lanes(uint32_t state, const uint8_t *bytes,
                                                  size_t lane, const CrcJump *jump) {
    uint64_t first = state, second = 0, third = 0;
    for (size_t at = 0; at < lane; at += 8) {
        first = CRC_WORD(first, load64(bytes + at));
        second = CRC_WORD(second, load64(bytes + lane + at));
        third = CRC_WORD(third, load64(bytes + 2 * lane + at));
    }
    return crc_jump(jump, crc_jump(jump, (uint32_t)first) ^ (uint32_t)second) ^ (uint32_t)third;
}

CRC_TARGET static uint32_t crc_hardware(uint32_t state, const uint8_t *bytes, size_t size) {
    for (; size >= 3 * CRC_LONG_LANE; size -= 3 * CRC_LONG_LANE, bytes += 3 * CRC_LONG_LANE)
        state = crc_three_lanes(state, bytes, CRC_LONG_LANE, &crc_long_jump);
    for (; size >= 3 * CRC_SHORT_LANE; size -= 3 * CRC_SHORT_LANE, bytes += 3 * CRC_SHORT_LANE)
        state = crc_three_lanes(state, bytes, CRC_SHORT_LANE, &crc_short_jump);
    uint64_t wide = state;
    for (; size >= 8; size -= 8, bytes += 8) wide = CRC_WORD(wide, load64(bytes));
    for (; size; size--) wide = CRC_BYTE(wide, *bytes++);
    return (uint32_t)wide;
}
#endif

static void crc32c_setup(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int k = 0; k < 8; k++) {
            for (int bit = 0; bit < 8; bit++) state = (state >> 1) ^ (state & 1 ? CRC_POLYNOMIAL : 0);
            crc_tables[k][byte] = state;
        }
    }
#ifdef CRC_TARGET
    if (CRC_IN_HARDWARE() && !portable_kernels_only()) {
        crc_prepare_jump(&crc_long_jump, CRC_LONG_LANE);
        crc_prepare_jump(&crc_short_jump, CRC_SHORT_LANE);
        crc_update = crc_hardware;
    }
#endif
}

/* The checksum of the bytes that gave `checksum` (0 for none), followed by these. */
static inline uint32_t crc32c_extend(uint32_t checksum, const uint8_t *bytes, size_t size) {
    return ~crc_update(~checksum, bytes, size);
}

#endif
