/* Goes through the pages of a column of numbers, and gives their levels and values. */

#pragma once

#include "../buffer.h"
#include "header.h"
#include "runs.h"
#include "snappy.h"

typedef enum { DECODED, STARVED, DECLINED } Outcome;
typedef enum { UNCOMPRESSED, SNAPPY, ZSTD } Codec;

/* Writers aim at pages of 1 MiB, and their headers take under 100 bytes. Sizes far above that may
 * be damage, and must not be read or allocated on trust. */
enum { MOST_PAGE_BYTES = 1 << 24, MOST_HEADER_BYTES = 1 << 12 };
enum { PAGE_SLACK = RUNS_SLACK + SNAPPY_SLACK };

/* Functions of the zstd and ISA-L libraries that Python has loaded, and one thread's context. */
typedef struct {
    void *(*zstd_create)(void);
    size_t (*zstd_decompress)(void *, void *, size_t, const void *, size_t);
    size_t (*zstd_free)(void *);
    uint32_t (*crc32)(uint32_t, const uint8_t *, uint64_t);
    void *zstd;
} Libraries;

typedef struct {
    Codec codec;
    int width, is_list, top_definition;
    /* The bytes at hand that are not yet used, and how many of them the next page needs. */
    const uint8_t *next, *end;
    int64_t needed;
    /* The levels that are left in the column, and in its current page. */
    int64_t levels, page_levels;
    Buffer dictionary, page;
    Runs repetitions, definitions, indices;
    /* In a page of plain values, those not yet used. Otherwise NULL. */
    const uint8_t *plain;
} Pages;

/* Fills `out` with a page of `size` bytes, of which the first `raw` are stored as they are. */
static bool expand(const Pages *pages, Libraries *with, const uint8_t *in, size_t stored, size_t raw,
                   Buffer *out, size_t size) {
    out->size = 0;
    if (raw > stored || raw > size || !buffer_reserve(out, size + PAGE_SLACK)) return false;
    out->size = size;
    memcpy(out->data, in, raw);
    uint8_t *target = out->data + raw;
    in += raw, stored -= raw, size -= raw;
    if (!stored) return !size;
    if (pages->codec == SNAPPY) return snappy_decompress(in, in + stored, target, size);
    if (!with->zstd && !(with->zstd = with->zstd_create())) return false;
    return with->zstd_decompress(with->zstd, target, size, in, stored) == size;
}

/* In a page of version 1, the levels follow their size. */
static bool start_sized_levels(Runs *runs, const uint8_t **at, const uint8_t *end, int width) {
    if (end - *at < 4 || load32(*at) > (size_t)(end - *at - 4)) return false;
    runs_start(runs, *at + 4, load32(*at), width);
    *at = runs->end;
    return true;
}

static bool start_data_page(Pages *pages, const int64_t *fields, bool is_v2) {
    const uint8_t *at = pages->page.data, *end = at + pages->page.size;
    int width = pages->top_definition > 1 ? 2 : 1;
    if (is_v2) {
        runs_start(&pages->repetitions, at, fields[V2_REPETITION_BYTES], 1);
        runs_start(&pages->definitions, pages->repetitions.end, fields[V2_DEFINITION_BYTES], width);
        at = pages->definitions.end;
    } else {
        if (pages->is_list && (fields[REPETITION_ENCODING] != RLE ||
                               !start_sized_levels(&pages->repetitions, &at, end, 1)))
            return false;
        if (pages->top_definition && (fields[DEFINITION_ENCODING] != RLE ||
                                      !start_sized_levels(&pages->definitions, &at, end, width)))
            return false;
    }
    int64_t encoding = fields[is_v2 ? V2_VALUE_ENCODING : VALUE_ENCODING];
    pages->page_levels = fields[VALUE_COUNT];
    pages->plain = encoding == PLAIN ? at : NULL;
    if (pages->page_levels > pages->levels) return false;
    if (encoding == PLAIN) return true;
    if ((encoding != PLAIN_DICTIONARY && encoding != RLE_DICTIONARY) || !pages->dictionary.data)
        return false;
    /* A page of nulls may lack even the width of its indices. */
    width = at < end ? *at++ : 0;
    runs_start(&pages->indices, at, end - at, width);
    return width <= 32;
}

static inline bool is_page_size(int64_t size) { return size >= 0 && size <= MOST_PAGE_BYTES; }

__attribute__((noinline)) static Outcome next_page(Pages *pages, Libraries *with) {
    PageHeader header;
    const uint8_t *body = pages->next;
    if (!read_header(&body, pages->end, &header)) {
        pages->needed = pages->end - pages->next + 1;
        return body == pages->end && pages->needed < MOST_HEADER_BYTES ? STARVED : DECLINED;
    }
    const int64_t *page = header.fields[0], *fields = header.fields[1];
    int64_t stored = page[PAGE_SIZE_STORED], size = page[PAGE_SIZE_DECOMPRESSED];
    if (!is_complete(&header) || !is_page_size(stored) || !is_page_size(size)) return DECLINED;
    pages->needed = body - pages->next + stored;
    if (stored > pages->end - body) return STARVED;
    pages->next = body + stored;
    if (page[PAGE_CHECKSUM] != ABSENT && with->crc32(0, body, stored) != (uint32_t)page[PAGE_CHECKSUM])
        return DECLINED;

    bool is_v2 = page[PAGE_TYPE] == DATA_PAGE_V2, is_sound;
    size_t raw = pages->codec == UNCOMPRESSED ? stored : 0;
    if (is_v2) {
        int64_t repetitions = fields[V2_REPETITION_BYTES], definitions = fields[V2_DEFINITION_BYTES];
        if (!is_page_size(repetitions) || !is_page_size(definitions) || repetitions + definitions > size)
            return DECLINED;
        raw = raw || !fields[V2_IS_COMPRESSED] ? stored : repetitions + definitions;
    }
    if (page[PAGE_TYPE] == DICTIONARY_PAGE) {
        is_sound = !pages->dictionary.data && fields[VALUE_COUNT] == size / pages->width &&
                   (fields[VALUE_ENCODING] == PLAIN || fields[VALUE_ENCODING] == PLAIN_DICTIONARY) &&
                   expand(pages, with, body, stored, raw, &pages->dictionary, size);
    } else {
        is_sound = (is_v2 || page[PAGE_TYPE] == DATA_PAGE) &&
                   expand(pages, with, body, stored, raw, &pages->page, size) &&
                   start_data_page(pages, fields, is_v2);
    }
    return is_sound ? DECODED : DECLINED;
}

/* Copies the page's next `count` values, which does not count nulls. */
static bool read_values(Pages *pages, uint8_t *out, size_t count) {
    size_t width = pages->width;
    if (pages->plain) {
        if (count * width > (size_t)(pages->page.data + pages->page.size - pages->plain)) return false;
        memcpy(out, pages->plain, count * width);
        pages->plain += count * width;
        return true;
    }
    const uint8_t *entries = pages->dictionary.data;
    uint32_t entry_count = pages->dictionary.size / width;
    for (size_t taken; count; count -= taken, out += taken * width) {
        if (!(taken = smaller(runs_ready(&pages->indices), count))) return false;
        const uint32_t *indices = pages->indices.held + pages->indices.used;
        uint32_t largest = 0;
        for (size_t i = 0; i < taken; i++) largest = indices[i] > largest ? indices[i] : largest;
        if (largest >= entry_count) return false;
        if (width == 8) {
#pragma GCC unroll 8
            for (size_t i = 0; i < taken; i++) memcpy(out + 8 * i, entries + 8 * (size_t)indices[i], 8);
        } else {
#pragma GCC unroll 8
            for (size_t i = 0; i < taken; i++) memcpy(out + 4 * i, entries + 4 * (size_t)indices[i], 4);
        }
        pages->indices.used += taken;
    }
    return true;
}

static void free_context(Libraries *with) {
    if (with->zstd) with->zstd_free(with->zstd);
    with->zstd = NULL;
}

static void free_pages(Pages *pages) {
    free(pages->dictionary.data);
    free(pages->page.data);
    pages->dictionary = pages->page = (Buffer){0};
}
