/* What the image kernels hand to one another. */

#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2,fma")))
#define WITH_AVX512 __attribute__((target("avx512bw")))
#else
#define WITH_AVX2
#endif

/* Set once, on import. Output is the same either way. */
static int use_avx2, use_avx512;

/* Defines a function that is compiled with and without AVX2. Its body follows. */
#define VECTORIZED(name, parameters, arguments)                                                    \
    ALWAYS_INLINE void name##_body parameters;                                                     \
    WITH_AVX2 static void name##_avx2 parameters { name##_body arguments; }                        \
    static void name parameters { use_avx2 ? name##_avx2 arguments : name##_body arguments; }      \
    ALWAYS_INLINE void name##_body parameters

static void choose_cpu_features(void) {
#ifdef __x86_64__
    const char *portable = getenv("FEEDLINE_PORTABLE_KERNELS");
    if (portable && !strcmp(portable, "1")) return;
    use_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
               __builtin_cpu_supports("fma");
    use_avx512 = __builtin_cpu_supports("avx512bw");
#endif
}

/* The rows or columns [begin, end). */
typedef struct {
    int64_t begin, end;
} Span;

/* Part of an image: `pixels` is the pixel at (top, left) of the whole. */
typedef struct {
    const uint8_t *pixels;
    int64_t top, left, stride;
} Patch;

/* Working memory that grows as needed and is reused from image to image. */
typedef struct {
    void *data;
    size_t capacity;
} Scratch;

/* At least `size` bytes, or NULL. What was there before is not kept. */
static void *reserve(Scratch *scratch, size_t size) {
    if (size > scratch->capacity) {
        free(scratch->data);
        scratch->data = malloc(size);
        scratch->capacity = scratch->data ? size : 0;
    }
    return scratch->data;
}

static inline int64_t clamp(int64_t value, int64_t lowest, int64_t highest) {
    return value < lowest ? lowest : value > highest ? highest : value;
}

static inline int64_t length_of(Span span) { return span.end - span.begin; }

static inline const uint8_t *pixel_at(Patch patch, int64_t y, int64_t x, int64_t pixel_bytes) {
    return patch.pixels + (y - patch.top) * patch.stride + (x - patch.left) * pixel_bytes;
}
