/* Runs of short integers that commas follow, as in lists of token ids.
 *
 * Their lengths cannot be predicted, so nothing here branches on one. Each reader stops at the
 * first item that is anything else. Call integer_lists_setup() once before read_run().
 */
#ifndef FEEDLINE_JSON_INTEGER_LISTS_H
#define FEEDLINE_JSON_INTEGER_LISTS_H

#include "cursor.h"

/* Values take `width` bytes each at `out`, which has room for them and a word more. */
typedef struct {
    uint8_t *out;
    size_t width;
    int64_t lowest, highest;
} Target;

/* How many of a word's first bytes are digits, or 7 if all are. */
static inline int leading_digits(uint64_t word) {
    uint64_t values = word ^ EACH_BYTE('0');
    uint64_t others = ((values + EACH_BYTE(0x80 - 10)) | values) & EACH_BYTE(0x80);
    return __builtin_ctzll(others | 1ull << 63) / 8;
}

/* The value of a word's first 1 to 7 bytes, which are digits. Neighbours join in three rounds. */
static inline uint64_t value_of_digits(uint64_t word, int count) {
    word = word << (64 - 8 * count) & EACH_BYTE(0x0F);
    word = (word * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FFu;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFFu;
    return (word * (10000ull << 32 | 1)) >> 32;
}

static inline void read_singly(Cursor *text, Target *target, int64_t most) {
    const uint8_t *at = text->at, *end = text->end;
    Target to = *target;
    for (; most && end - at >= 9; most--) {
        /* Padding and masked labels come in runs, so this branch is mostly predicted. */
        const uint8_t *digits = at;
        if (__builtin_expect_with_probability(*at == '-', 0, 1)) digits++;
        uint64_t word = load64(digits);
        int count = leading_digits(word);
        if (!count || digits[count] != ',' || (((uint8_t)word == '0') & (count > 1))) break;
        int64_t value = value_of_digits(word, count);
        if (digits > at) value = -value;
        if (value < to.lowest || value > to.highest) break;
        memcpy(to.out, &value, sizeof value);
        to.out += to.width;
        at = digits + count + 1;
        /* As a loop this stays a branch, so the next load need not wait for it. */
        while (at < end && *at == ' ') at++;
    }
    text->at = at;
    target->out = to.out;
}

static void (*read_by_vectors)(Cursor *, Target *);

#ifdef __x86_64__
#include <immintrin.h>
#define INTEGERS_TARGET __attribute__((target("avx2,bmi,popcnt")))

enum { SCANNED_BYTES = 512 };

/* Lists where the commas before the next `]` are, and returns their number. */
INTEGERS_TARGET static inline int find_commas(const uint8_t *at, int64_t size, int64_t *places) {
    int count = 0;
    for (int64_t start = 0; start + 32 <= size && start < SCANNED_BYTES; start += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(at + start));
        uint32_t commas = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(',')));
        uint32_t ends = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(']')));
        commas &= _blsmsk_u32(ends);
        int64_t *place = places + count;
        count += __builtin_popcount(commas);
        /* Writing eight at a time, some of them in vain, is cheaper than counting them. */
        do {
            for (int i = 0; i < 8; i++, commas = _blsr_u32(commas))
                *place++ = start + _tzcnt_u32(commas);
        } while (commas);
        if (ends) break;
    }
    return count;
}

/* The four unsigned integers that end at the `commas`. Each follows the one before it after a gap
 * of "," or ", ". False if one is anything else. */
INTEGERS_TARGET static inline bool read_four(const uint8_t *at, const int64_t *commas, int gap,
                                             Target *to) {
#define ALL _mm256_set1_epi64x
    const __m256i ends = _mm256_loadu_si256((const __m256i *)commas);
    const __m256i counts = ends - _mm256_loadu_si256((const __m256i *)(commas - 1)) - ALL(gap);
    const __m256i words = {(int64_t)load64(at + commas[0] - 8), (int64_t)load64(at + commas[1] - 8),
                           (int64_t)load64(at + commas[2] - 8), (int64_t)load64(at + commas[3] - 8)};
    /* The digits are a word's last bytes. With more than 7, these shifts give 0, and no gap. */
    const __m256i spare_bits = _mm256_sub_epi64(ALL(64), _mm256_slli_epi64(counts, 3));
    const __m256i from_gap = _mm256_srlv_epi64(words, _mm256_sub_epi64(spare_bits, ALL(8)));
    const __m256i digits = _mm256_and_si256(_mm256_xor_si256(words, _mm256_set1_epi8('0')),
                                            _mm256_sllv_epi64(ALL(-1), spare_bits));
    __m256i values = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(10 | 1 << 8));
    values = _mm256_madd_epi16(values, _mm256_set1_epi32(100 | 1 << 16));
    values = _mm256_add_epi64(_mm256_mul_epu32(values, ALL(10000)), _mm256_srli_epi64(values, 32));

    const __m256i has_gap = _mm256_cmpeq_epi64(from_gap & ALL(0xFF), ALL(gap == 1 ? ',' : ' '));
    const __m256i starts_with_zero = _mm256_cmpeq_epi64(from_gap & ALL(0xFF00), ALL('0' << 8));
    const __m256i faults = ~has_gap | _mm256_cmpgt_epi64(ALL(1), counts) |
                           _mm256_subs_epu8(digits, _mm256_set1_epi8(9)) |
                           (starts_with_zero & _mm256_cmpgt_epi64(counts, ALL(1))) |
                           _mm256_cmpgt_epi64(values, ALL(to->highest));
#undef ALL
    if (!_mm256_testz_si256(faults, faults)) return false;
    int64_t found[4];
    _mm256_storeu_si256((__m256i *)found, values);
    for (int i = 0; i < 4; i++, to->out += to->width) memcpy(to->out, &found[i], sizeof *found);
    return true;
}

/* The cursor is after a comma and its spaces, with a word of the record before it. */
INTEGERS_TARGET static void read_by_avx2(Cursor *text, Target *target) {
    Target to = *target;
    int gap = text->at[-1] == ',' ? 1 : 2, count, done;
    int64_t commas[1 + SCANNED_BYTES + 8];
    do {
        commas[0] = -gap;
        count = find_commas(text->at, text->end - text->at, commas + 1);
        done = 0;
        while (done + 4 <= count && read_four(text->at, commas + 1 + done, gap, &to)) done += 4;
        if (done) text->at += commas[done] + 1;
        peek(text);
    } while (done && count - done < 4 && text->at[-1] == (gap == 1 ? ',' : ' '));
    target->out = to.out;
}
#endif

static void integer_lists_setup(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && !portable_kernels_only())
        read_by_vectors = read_by_avx2;
#endif
}

static void read_run(Cursor *text, Target *target) {
    const uint8_t *start = text->at;
    /* Four items take at least a word, which the vectors' loads reach back into. */
    read_singly(text, target, 4);
    if (text->at - start < 8) return;
    if (read_by_vectors) read_by_vectors(text, target);
    read_singly(text, target, INT64_MAX);
}

#endif
