/* The fast path for tables. Every common writer spells an entry of one number, of n bytes, as
 *
 *   0A n+k+8   0A k (key)   12 n+4   (kind) n+2   0A n   (number)
 *
 * so a few words can be compared with a pattern, where parsing would descend four messages. */
#ifndef FEEDLINE_SCALAR_H
#define FEEDLINE_SCALAR_H

#include "feature.h"

enum {
    LONGEST_SCALAR_KEY = 127 - 8 - 8,
    /* Words are loaded past an entry's end, but never this far from its start. */
    SCALAR_REACH = 2 + 127 + 8,
};

typedef struct {
    Kind kind; /* NO_KIND matches nothing */
    size_t key_size;
    uint64_t head, head_mask; /* the word from the key's tag on */
    uint64_t tail;            /* the word before the number, if n were 0 */
    const uint8_t *key;
} ScalarPattern;

static ScalarPattern scalar_pattern(Span key, const ValueType *type) {
    const size_t size = span_size(key);
    Kind kind = type->storage == STORE_INTEGERS                     ? INT64_LIST
                : type->storage == STORE_FLOATS && type->width == 4 ? FLOAT_LIST
                                                                    : NO_KIND;
    if (kind == NO_KIND || size > LONGEST_SCALAR_KEY) return (ScalarPattern){NO_KIND};
    uint8_t bytes[2 + LONGEST_SCALAR_KEY + 6] = {ENTRY_KEY, size};
    memcpy(bytes + 2, key.at, size);
    memcpy(bytes + 2 + size, (uint8_t[]){ENTRY_VALUE, 4, TAG(kind, DELIMITED), 2, LIST_ITEM, 0}, 6);
    const uint64_t mask = low_bytes(UINT64_MAX, size < 6 ? 2 + size : 8);
    return (ScalarPattern){kind, size, load64(bytes) & mask, mask, load64(bytes + size), key.at};
}

/* The size of the entry if it matches, and 0 otherwise. A float's `*value` is its bits. */
static inline size_t match_scalar(const ScalarPattern *pattern, const uint8_t *entry, uint64_t *value) {
    const size_t k = pattern->key_size, n = entry[1] - k - 8;
    const uint8_t *number = entry + k + 10;
    if (!LIKELY(n - 1 < 8 && entry[0] == LIST_ITEM &&
                (load64(entry + 2) & pattern->head_mask) == pattern->head &&
                load64(number - 8) == pattern->tail + n * 0x0100010001000000u))
        return 0;
    if (k > 8)
        for (size_t at = 0; at < k - 2; at += 8) {
            const size_t from = at + 8 < k ? at : k - 8;
            if (load64(entry + 4 + from) != load64(pattern->key + from)) return 0;
        }
    const uint64_t word = load64(number), stops = ~word & CONTINUATION_BITS;
    if (pattern->kind == FLOAT_LIST) {
        *value = (uint32_t)word;
        return n == sizeof(float) ? entry[1] + 2 : 0;
    }
    if (!LIKELY(pattern->kind && stops && (unsigned)__builtin_ctzll(stops) + 1 == 8 * n)) return 0;
    *value = join_septets(word & (stops ^ (stops - 1)));
    return entry[1] + 2;
}

#endif
