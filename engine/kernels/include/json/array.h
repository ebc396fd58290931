/* Follows brackets and strings alone, to find where an item ends and how deeply it nests. */
#ifndef FEEDLINE_JSON_ARRAY_H
#define FEEDLINE_JSON_ARRAY_H

#include "cursor.h"

typedef struct {
    /* The comma or closing bracket that follows the item, or the end of the text. */
    const uint8_t *stop;
    int64_t deepest, line_feeds;
} Extent;

/* The quote that closes the string whose content starts at `at`, or `end`. */
static const uint8_t *closing_quote(const uint8_t *at, const uint8_t *end) {
    for (const uint8_t *quote; (quote = memchr(at, '"', end - at)); at = quote + 1) {
        const uint8_t *backslashes = quote;
        while (backslashes > at && backslashes[-1] == '\\') backslashes--;
        if ((quote - backslashes) % 2 == 0) return quote;
    }
    return end;
}

static Extent measure_item(const uint8_t *at, const uint8_t *end) {
    Extent extent = {end, 0, 0};
    for (int64_t depth = 0; at < end; at++) {
        if (*at == '"') {
            if ((at = closing_quote(at + 1, end)) == end) break;
        } else if (*at == '[' || *at == '{') {
            if (++depth > extent.deepest) extent.deepest = depth;
        } else if (!depth && (*at == ',' || *at == ']')) {
            extent.stop = at;
            break;
        } else if (*at == ']' || *at == '}') {
            depth -= depth > 0;
        } else {
            extent.line_feeds += *at == '\n';
        }
    }
    return extent;
}

#endif
