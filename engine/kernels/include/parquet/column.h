/* Builds a batch of numbers, or of lists of numbers, from a column's levels and values.
 *
 * Each item has a level, and so has each list that is empty or null. A repetition level of 0
 * starts a row. The definition level counts how many of the optional things around a value exist.
 * Call columns_setup() once before fill_batch(). */

#pragma once

#include "pages.h"

typedef struct {
    Pages pages;
    /* The least definition level of an item, and of a list that is not null. */
    uint32_t item_definition, list_definition;
    /* The batch so far. The flags, a byte each, are made only when there is a null. */
    int64_t rows, items;
    Buffer values, offsets, null_items, null_lists;
} Column;

static bool pad_flags(Buffer *flags, size_t count) {
    if (count <= flags->size) return true;
    uint8_t *end = buffer_reserve(flags, count - flags->size);
    if (!end) return false;
    memset(end, 0, count - flags->size);
    flags->size = count;
    return true;
}

/* Adds `items`, of which the first `present` get the page's next values. */
static uint8_t *add_items(Column *column, size_t items, size_t present) {
    uint8_t *out = buffer_reserve(&column->values, items * column->pages.width);
    if (!out || !read_values(&column->pages, out, present)) return NULL;
    column->values.size += items * column->pages.width;
    column->items += items;
    return out;
}

static bool add_defined(Column *column, const uint32_t *levels, size_t count) {
    uint32_t least = column->item_definition, top = column->pages.top_definition;
    uint32_t items = 0, present = 0, too_high = 0;
    for (size_t i = 0; i < count; i++)
        items += levels[i] >= least, present += levels[i] == top, too_high |= levels[i] > top;
    uint8_t *out = too_high ? NULL : add_items(column, items, present);
    if (!out || items == present) return out;
    if (!pad_flags(&column->null_items, column->items)) return false;
    uint8_t *flags = column->null_items.data + column->items - items;
    /* The values move to their places from the last on, so none is overwritten before it moves. */
    while (items > present) {
        if (levels[--count] < least) continue;
        size_t is_present = levels[count] == top, from = present -= is_present, to = --items;
        flags[to] = !is_present;
        if (column->pages.width == 8) {
            uint64_t value = load64(out + 8 * from) & -(uint64_t)is_present;
            memcpy(out + 8 * to, &value, 8);
        } else {
            uint32_t value = load32(out + 4 * from) & -(uint32_t)is_present;
            memcpy(out + 4 * to, &value, 4);
        }
    }
    return true;
}

/* These two return how many levels they used, or -1 if the page is not sound. */

static int64_t add_scalars(Column *column, int64_t wanted) {
    Pages *pages = &column->pages;
    Runs *definitions = &pages->definitions;
    size_t most = smaller(pages->page_levels, wanted - column->rows);
    size_t count = pages->top_definition ? runs_skip(definitions, 1, most) : most;
    if (count) {
        if (!add_items(column, count, count)) return -1;
    } else {
        count = smaller(runs_ready(definitions), most);
        if (!count || !add_defined(column, definitions->held + definitions->used, count)) return -1;
        definitions->used += count;
    }
    column->rows += count;
    return count;
}

static int64_t add_lists(Column *column, int64_t wanted) {
    Pages *pages = &column->pages;
    size_t ready = smaller(runs_ready(&pages->repetitions), runs_ready(&pages->definitions));
    size_t count = smaller(ready, pages->page_levels), used;
    const uint32_t *repetitions = pages->repetitions.held + pages->repetitions.used;
    const uint32_t *definitions = pages->definitions.held + pages->definitions.used;
    uint32_t least = column->item_definition, least_list = column->list_definition;
    int64_t rows = column->rows, items = column->items;
    if (!count || (!rows && repetitions[0]) || !buffer_reserve(&column->offsets, 8 * (count + 1)))
        return -1;
    /* The last write to a row's offset comes from its first level, so this needs no branch. */
    int64_t *offsets = (int64_t *)column->offsets.data;
    for (used = 0; used < count && rows + !repetitions[used] <= wanted; used++) {
        offsets[rows] = items;
        rows += !repetitions[used], items += definitions[used] >= least;
    }
    offsets[rows] = items;
    uint32_t has_null = 0, is_unsound = 0;
    for (size_t i = 0; i < used; i++) {
        has_null |= definitions[i] < least_list;
        is_unsound |= repetitions[i] > (definitions[i] >= least);
    }
    if (is_unsound || (has_null && !pad_flags(&column->null_lists, rows))) return -1;
    for (size_t i = 0, row = column->rows; has_null && i < used; row += !repetitions[i++])
        if (definitions[i] < least_list) column->null_lists.data[row] = 1;
    column->rows = rows, column->offsets.size = 8 * (rows + 1);
    pages->repetitions.used += used, pages->definitions.used += used;
    return add_defined(column, definitions, used) ? (int64_t)used : -1;
}

/* Goes on until the batch has `wanted` rows. After STARVED, call it again with more bytes. */
static Outcome fill_portably(Column *column, Libraries *with, int64_t wanted) {
    Pages *pages = &column->pages;
    /* A list ends only where the next one starts. */
    while (pages->levels && (pages->is_list || column->rows < wanted)) {
        if (!pages->page_levels) {
            Outcome outcome = next_page(pages, with);
            if (outcome != DECODED) return outcome;
            continue;
        }
        int64_t used = pages->is_list ? add_lists(column, wanted) : add_scalars(column, wanted);
        if (used < 0) return DECLINED;
        if (!used) break;
        pages->levels -= used, pages->page_levels -= used;
    }
    /* The next column then gets this memory while it is in the CPU's cache. */
    if (!pages->levels) free_pages(pages);
    bool has_flags = (!column->null_items.size || pad_flags(&column->null_items, column->items)) &&
                     (!column->null_lists.size || pad_flags(&column->null_lists, column->rows));
    return has_flags && column->rows == wanted ? DECODED : DECLINED;
}

static Outcome (*fill_batch)(Column *, Libraries *, int64_t) = fill_portably;

#ifdef __x86_64__
/* The same code, which the compiler gives wider vectors. */
__attribute__((target("avx2"), flatten)) static Outcome fill_vectorized(Column *column,
                                                                        Libraries *with,
                                                                        int64_t wanted) {
    return fill_portably(column, with, wanted);
}
#endif

static void columns_setup(void) {
#ifdef __x86_64__
    has_vectors = __builtin_cpu_supports("avx2") && !portable_kernels_only();
    if (has_vectors) fill_batch = fill_vectorized;
#endif
}
