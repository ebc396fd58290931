/* Reading or stepping over the blocks of a baseline JPEG, several Huffman codes at a time.
 * The coding is that of ITU-T T.81, annexes C and F. */

#pragma once

#include "../patch.h"

enum {
    BLOCK_SIZE = 64,
    SHORT_CODE_BITS = 9,
    STRIDE_BITS = 12,
    PAIR_BITS = 10,
    END_OF_BLOCK = 128,
    /* A reader is checked once a block, so it may run this far beyond its data. */
    READ_AHEAD = 512,
};

typedef struct {
    uint8_t counts[16], symbols[256];            /* as in the file */
    uint16_t short_codes[1 << SHORT_CODE_BITS];  /* length << 8 | symbol, or 0 if longer */
    uint32_t ends[17];                           /* the first 16-bit prefix past each length */
    int32_t symbol_offsets[17];
    int valid;
} Code;

/* All the AC coefficients whose codes fit in the next few bits, taken as one step. */
typedef struct {
    uint8_t bits;
    /* Plus END_OF_BLOCK if they end with that code. BLOCK_SIZE if not even one fits. */
    uint8_t coefficients;
} Stride;

/* A stride of at most two coefficients, with what it takes to store them. The last one's value is
 * the stride's last bits, under `mask`. A lone coefficient has a `first` of zero before it. */
typedef struct {
    Stride stride;
    int16_t first;
    uint16_t mask;
    uint8_t zeros_before_first, zeros_before_last;
} Pair;

typedef struct {
    Code code;
    Stride strides[2 << STRIDE_BITS]; /* those for a window of n bits start at index 1 << n */
    Pair pairs[1 << PAIR_BITS];
} AcCode;

/* Where each coefficient lies in its block. */
static const uint8_t ZIGZAG[BLOCK_SIZE] = {
    0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
    41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
    30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63,
};

typedef struct {
    const uint8_t *next;
    uint64_t bits;
    unsigned count;
} BitReader;

ALWAYS_INLINE uint64_t load_bits(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __builtin_bswap64(word) : word;
}

/* Afterwards there are at least 56 bits. */
ALWAYS_INLINE void refill(BitReader *reader) {
    reader->bits |= load_bits(reader->next) >> reader->count;
    reader->next += (63 - reader->count) >> 3;
    reader->count |= 56;
}

ALWAYS_INLINE void drop(BitReader *reader, unsigned count) {
    reader->bits <<= count;
    reader->count -= count;
}

ALWAYS_INLINE int64_t bits_read(const BitReader *reader, const uint8_t *start) {
    return (reader->next - start) * 8 - reader->count;
}

/* Fill in the rest of `code` from its counts and symbols. */
static void index_code(Code *code) {
    uint32_t word = 0;
    int index = 0;
    code->valid = 0;
    memset(code->short_codes, 0, sizeof code->short_codes);
    for (int length = 1; length <= 16; length++, word <<= 1) {
        if (word + code->counts[length - 1] >= 1u << length) return;
        code->symbol_offsets[length] = index - (int32_t)word;
        for (int i = 0; i < code->counts[length - 1]; i++, word++, index++) {
            int spare = SHORT_CODE_BITS - length;
            for (int rest = 0; spare >= 0 && rest < 1 << spare; rest++)
                code->short_codes[word << spare | rest] = length << 8 | code->symbols[index];
        }
        code->ends[length] = word << (16 - length);
    }
    code->valid = 1;
}

/* The next symbol, or -1 if the bits are no code. */
ALWAYS_INLINE int read_symbol(BitReader *reader, const Code *code) {
    unsigned entry = code->short_codes[reader->bits >> (64 - SHORT_CODE_BITS)];
    if (__builtin_expect(entry != 0, 1)) {
        drop(reader, entry >> 8);
        return entry & 255;
    }
    uint32_t prefix = reader->bits >> 48;
    for (int length = SHORT_CODE_BITS + 1; length <= 16; length++)
        if (prefix < code->ends[length]) {
            drop(reader, length);
            return code->symbols[code->symbol_offsets[length] + (prefix >> (16 - length))];
        }
    return -1;
}

/* An AC symbol is a run of zeros and the size of the value after them. */
ALWAYS_INLINE int coefficients_of(int symbol) {
    return symbol & 15 || symbol == 0xF0 ? (symbol >> 4) + 1 : END_OF_BLOCK + 1;
}

/* A window's stride is its first coefficient, then the stride of the narrower window left over. */
static void tabulate_strides(const Code *code, Stride *table) {
    for (int width = 1; width <= STRIDE_BITS; width++) {
        Stride *entry = table + (1 << width), *end = table + (2 << width);
        const uint8_t *symbol = code->symbols;
        for (int length = 1; length <= width; length++)
            for (int i = 0; i < code->counts[length - 1]; i++, symbol++) {
                Stride first = {length + (*symbol & 15), coefficients_of(*symbol)};
                int left = first.coefficients > END_OF_BLOCK ? 0 : width - first.bits;
                for (int rest = 0; rest < 1 << (width - length); rest++, entry++) {
                    *entry = first;
                    if (left <= 0) continue;
                    Stride more = table[1 << left | (rest & ((1 << left) - 1))];
                    if (first.coefficients + more.coefficients % END_OF_BLOCK < BLOCK_SIZE) {
                        entry->bits += more.bits;
                        entry->coefficients += more.coefficients;
                    }
                }
            }
        while (entry < end) *entry++ = (Stride){0, BLOCK_SIZE};
    }
}

/* The number in the lowest bits, under `mask`. Those that start with a zero are negative. */
ALWAYS_INLINE int signed_value(unsigned bits, unsigned mask) {
    bits &= mask;
    return bits - (-(unsigned)(2 * bits < mask) & mask);
}

static void tabulate_pairs(const Code *code, Pair *table) {
    Pair *entry = table, *end = table + (1 << PAIR_BITS);
    const uint8_t *symbol = code->symbols;
    for (int length = 1; length <= PAIR_BITS; length++)
        for (int i = 0; i < code->counts[length - 1]; i++, symbol++) {
            Stride stride = {length + (*symbol & 15), coefficients_of(*symbol)};
            int zeros = stride.coefficients % END_OF_BLOCK - 1;
            Pair lone = {stride, 0, (1 << (*symbol & 15)) - 1, 0, zeros};
            for (int rest = 0; rest < 1 << (PAIR_BITS - length); rest++) *entry++ = lone;
        }
    while (entry < end) *entry++ = (Pair){{0, BLOCK_SIZE}, 0, 0, 0, 0};

    Pair lone[1 << PAIR_BITS];
    memcpy(lone, table, sizeof lone);
    for (unsigned window = 0; window < 1 << PAIR_BITS; window++) {
        Pair first = lone[window];
        int left = PAIR_BITS - first.stride.bits;
        if (left <= 0 || first.stride.coefficients >= BLOCK_SIZE) continue;
        Pair last = lone[window << first.stride.bits & ((1 << PAIR_BITS) - 1)];
        int code_length = last.stride.bits - __builtin_ctz(last.mask + 1);
        if (!code_length || code_length > left) continue;
        last.stride.bits += first.stride.bits;
        last.stride.coefficients += first.stride.coefficients;
        last.first = signed_value(window >> left, first.mask);
        last.zeros_before_first = first.zeros_before_last;
        last.zeros_before_last += first.stride.coefficients;
        table[window] = last;
    }
}

ALWAYS_INLINE int read_value(BitReader *reader, unsigned size) {
    int value = signed_value(reader->bits >> 1 >> (63 - size), (1u << size) - 1);
    drop(reader, size);
    return value;
}

/* The three functions below return 0 on bad data. Each needs 16 bits in the reader, and leaves as
 * many, so that it can look a code up before it refills and the processor can do both at once. */

/* Add a block's DC difference to `dc`. */
ALWAYS_INLINE int read_dc(BitReader *reader, const Code *code, int *dc) {
    int size = read_symbol(reader, code);
    if (size < 0 || size > 11) return 0;
    refill(reader);
    *dc += read_value(reader, size);
    return abs(*dc) < 1 << 14;
}

ALWAYS_INLINE int skip_ac(BitReader *reader, const AcCode *ac) {
    const Stride *strides = ac->strides + (1 << STRIDE_BITS);
    for (unsigned done = 1;;) {
        const Stride *stride = &strides[reader->bits >> (64 - STRIDE_BITS)];
        refill(reader);
        unsigned reached = done + stride->coefficients;
        if (__builtin_expect(reached < BLOCK_SIZE, 1)) {
            drop(reader, stride->bits);
            done = reached;
            continue;
        }
        if (reached % END_OF_BLOCK <= BLOCK_SIZE) {
            drop(reader, stride->bits);
            return 1;
        }
        /* The code is long, or the stride would run on into the next block. */
        int symbol = read_symbol(reader, &ac->code);
        if (symbol < 0) return 0;
        drop(reader, symbol & 15);
        done += coefficients_of(symbol);
        if (done >= BLOCK_SIZE) return done == BLOCK_SIZE || done > END_OF_BLOCK;
    }
}

ALWAYS_INLINE void store_pair(BitReader *reader, const Pair *pair, const uint8_t *places,
                              int16_t *restrict block) {
    unsigned bits = pair->stride.bits;
    block[places[pair->zeros_before_first]] = pair->first;
    block[places[pair->zeros_before_last]] = signed_value(reader->bits >> (64 - bits), pair->mask);
    drop(reader, bits);
}

/* `skip_ac`, storing the coefficients in a block of zeros. */
ALWAYS_INLINE int read_ac(BitReader *reader, const AcCode *ac, int16_t *restrict block) {
    for (size_t done = 1;;) {
        const Pair *pair = &ac->pairs[reader->bits >> (64 - PAIR_BITS)];
        refill(reader);
        size_t reached = done + pair->stride.coefficients;
        if (__builtin_expect(reached < BLOCK_SIZE, 1)) {
            store_pair(reader, pair, ZIGZAG + done, block);
            done = reached;
            continue;
        }
        if (reached % END_OF_BLOCK <= BLOCK_SIZE) {
            store_pair(reader, pair, ZIGZAG + done, block);
            return 1;
        }
        int symbol = read_symbol(reader, &ac->code);
        if (symbol < 0) return 0;
        done += coefficients_of(symbol);
        if (done > BLOCK_SIZE) return done > END_OF_BLOCK;
        block[ZIGZAG[done - 1]] = read_value(reader, symbol & 15);
        if (done == BLOCK_SIZE) return 1;
    }
}
