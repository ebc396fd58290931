/* Frames of `Example` or `SequenceExample` records into columns.
 *
 *   Example         { Features features = 1; }
 *   SequenceExample { Features context = 1; FeatureLists feature_lists = 2; }
 *   Features        { map<string, Feature> feature = 1; }
 *   FeatureLists    { map<string, FeatureList> feature_list = 1; }
 *   FeatureList     { repeated Feature feature = 1; }
 *
 * A map is a list of entries { key = 1; value = 2; }. Values of unwanted keys are not looked into.
 */
#ifndef FEEDLINE_EXAMPLE_H
#define FEEDLINE_EXAMPLE_H

#include "column.h"
#include "framing.h"

enum { FEATURES = TAG(1, DELIMITED), FEATURE_LISTS = TAG(2, DELIMITED), WHOLE_ROW = -1 };

typedef struct {
    uint64_t head; /* the name's first eight bytes */
    size_t size;
    Column *column;
} Slot;

typedef struct {
    int64_t row, column;
    Problem problem;
} Report;

typedef struct {
    Column *columns;
    int64_t column_count;
    Slot *slots; /* a sparse hash table of names, so that no order of keys is slower than another */
    int slot_bits;
    bool reads_steps;
    const uint8_t *readable_end;
    int64_t row;
    int64_t sound_cells; /* in this row; or below zero, once any cell needs a second look */
    Buffer scratch;
    Buffer reports; /* Report */
} Parser;

static inline uint64_t name_head(Span name) {
    uint64_t head = 0;
    if (span_size(name)) memcpy(&head, name.at, span_size(name) < 8 ? span_size(name) : 8);
    return head;
}

/* The slot that holds a name, or the empty one where it would go. */
static inline Slot *find_slot(const Parser *parser, Span name, uint64_t head) {
    const uint64_t odd = 0x9E3779B97F4A7C15u;
    const size_t size = span_size(name);
    uint64_t hash = head * odd;
    for (size_t at = 8; at < size; at += 8)
        hash = (hash ^ hash >> 32 ^ load64(name.at + (at + 8 < size ? at : size - 8))) * odd;
    for (size_t i = hash >> (64 - parser->slot_bits);; i = (i + 1) & ((1u << parser->slot_bits) - 1)) {
        Slot *slot = &parser->slots[i];
        if (LIKELY(slot->head == head && slot->size == size)) {
            if (size <= 8 || !memcmp(slot->column->plan.name.at + 8, name.at + 8, size - 8)) return slot;
        } else if (!slot->column) {
            return slot;
        }
    }
}

/* `parser_close` must follow, also if this fails for lack of memory. */
static bool parser_open(Parser *parser, const ColumnPlan *plans, int64_t count, int64_t rows) {
    *parser = (Parser){.slot_bits = 3};
    while (1 << parser->slot_bits < 8 * count) parser->slot_bits++;
    parser->slots = calloc((size_t)1 << parser->slot_bits, sizeof(Slot));
    parser->columns = calloc(count + 1, sizeof(Column));
    if (!parser->slots || !parser->columns) return false;
    for (const ColumnPlan *plan = plans; plan < plans + count; plan++) {
        Column *column = &parser->columns[parser->column_count++];
        if (!column_open(column, plan, rows)) return false;
        uint64_t head = name_head(plan->name);
        *find_slot(parser, plan->name, head) = (Slot){head, span_size(plan->name), column};
        parser->reads_steps |= plan->step_count != NO_STEPS;
    }
    return true;
}

static void parser_close(Parser *parser) {
    for (int64_t i = 0; i < parser->column_count; i++) column_close(&parser->columns[i]);
    free(parser->columns);
    free(parser->slots);
    free(parser->scratch.data);
    free(parser->reports.data);
}

static inline bool read_key(Span entry, Span *key) {
    *key = (Span){entry.at, entry.at};
    while (next_with_tag(&entry, ENTRY_KEY, key)) {}
    return is_finished(entry);
}

/* Store the one number that `size` bytes hold, if it is one and fits. Eight bytes are readable. */
static inline bool store_scalar(Column *column, int64_t row, const uint8_t *bytes, size_t size) {
    uint64_t value = load64(bytes);
    if (column->scalar_kind == INT64_LIST) {
        uint64_t stops = ~value & CONTINUATION_BITS;
        if (!stops || (size_t)__builtin_ctzll(stops) + 1 != 8 * size) return false;
        value = join_septets(value & (stops ^ (stops - 1)));
        if (value > (uint64_t)column->plan.type.highest) return false;
    } else if (column->scalar_kind != FLOAT_LIST || size != sizeof(float)) {
        return false;
    }
    size_t position = (column->offsets ? column->offsets[row] : row) * column->plan.type.width;
    if (column->offsets) {
        if (position >= column->values.capacity) return false;
        column->offsets[row + 1] = column->offsets[row] + 1;
    }
    memcpy(column->values.data + position, &value, sizeof value);
    column->row = row;
    return true;
}

/* Tables are mostly entries of one number, which every common writer spells as
 *
 *   0A size  0A key-size key  12 n+4  kind n+2  0A n  (n bytes)
 *
 * Take such entries, and short unwanted ones, with a few word compares. Stops at anything else. */
static inline const uint8_t *read_plain_entries(Parser *parser, const uint8_t *at, const uint8_t *end) {
    const int64_t row = parser->row;
    int64_t stored = 0;
    /* Words are loaded past an entry's end, never by more than this. */
    for (const ptrdiff_t reach = 2 + 127 + 16; at < end && parser->readable_end - at >= reach;) {
        const size_t size = at[1], key_size = at[3];
        const uint8_t *value = at + 4 + key_size, *next = at + 2 + size;
        if ((load32(at) & 0x80FF80FFu) != (LIST_ITEM | ENTRY_KEY << 16) || !key_size ||
            key_size + 4 > size || next > end)
            break;
        const uint64_t headers = load64(value), value_size = size - key_size - 4;
        if ((headers & 0xFFFF) != (ENTRY_VALUE | value_size << 8)) break;
        const uint64_t head = low_bytes(load64(at + 4), key_size < 8 ? key_size : 8);
        Column *column = find_slot(parser, (Span){at + 4, value}, head)->column;
        if (column) {
            const uint64_t n = value_size - 4;
            const uint32_t list = TAG(column->scalar_kind, DELIMITED) | (n + 2) << 8 | LIST_ITEM << 16 | n << 24;
            if ((uint32_t)(headers >> 16) != list || column->row == row ||
                !store_scalar(column, row, value + 6, n))
                break;
            stored++;
        }
        at = next;
    }
    parser->sound_cells += stored;
    return at;
}

static bool read_features(Parser *parser, Span features) {
    for (Span entry, key;;) {
        features.at = read_plain_entries(parser, features.at, features.end);
        if (!next_with_tag(&features, LIST_ITEM, &entry)) return is_finished(features);
        if (!read_key(entry, &key)) return false;
        Column *column = find_slot(parser, key, name_head(key))->column;
        if (!column) continue;
        bool repeated = column->row == parser->row;
        if (!read_feature_entry(column, parser->row, entry, &parser->scratch)) return false;
        parser->sound_cells = repeated || column->problem.code ? INT64_MIN : parser->sound_cells + 1;
    }
}

static bool read_feature_lists(Parser *parser, Span lists) {
    for (Span entry, key; next_with_tag(&lists, LIST_ITEM, &entry);) {
        if (!read_key(entry, &key)) return false;
        Column *column = find_slot(parser, key, name_head(key))->column;
        if (column && column->awaits_steps && !read_steps_entry(column, parser->row, entry, &parser->scratch))
            return false;
    }
    return is_finished(lists);
}

/* Look among the feature lists for the columns that the features lacked. */
static bool read_sequences(Parser *parser, Span record) {
    Column *const first = parser->columns, *const end = first + parser->column_count;
    bool awaited = false, is_sound = true;
    for (Column *column = first; column < end; column++)
        awaited |= column->awaits_steps = column->row != parser->row && column->plan.step_count != NO_STEPS;
    for (Span lists; awaited && is_sound && next_with_tag(&record, FEATURE_LISTS, &lists);)
        is_sound = read_feature_lists(parser, lists);
    /* To an Example this field is unknown, and may hold anything. */
    for (Column *column = first; column < end && !is_sound; column++) {
        if (column->awaits_steps && column->plan.is_sequence) return false;
        if (column->awaits_steps) column->row = -1;
    }
    return true;
}

static bool read_record(Parser *parser, Span record) {
    Span rest = record;
    parser->sound_cells = 0;
    for (Span features; next_with_tag(&rest, FEATURES, &features);)
        if (!read_features(parser, features)) return false;
    bool is_complete = parser->sound_cells == parser->column_count;
    return is_finished(rest) && (is_complete || !parser->reads_steps || read_sequences(parser, record));
}

static void report(Parser *parser, int64_t column, Problem problem) {
    buffer_append(&parser->reports, &(Report){parser->row, column, problem}, sizeof(Report));
}

static void settle_cells(Parser *parser) {
    for (int64_t i = 0; i < parser->column_count; i++) {
        Column *column = &parser->columns[i];
        Problem problem = column->row == parser->row ? column->problem : (Problem){ABSENT, 0};
        if (!problem.code) continue;
        if (problem.code == ABSENT && column->plan.has_default)
            buffer_append_int64(&column->defaulted, parser->row);
        else report(parser, i, problem);
        blank_cell(column, parser->row);
    }
}

/* One row for each frame in `data`. False if memory ran out. */
static bool parse_frames(Parser *parser, Span data, const int64_t *starts, const int64_t *sizes, int64_t rows) {
    parser->readable_end = data.end;
    for (parser->row = 0; parser->row < rows; parser->row++) {
        const uint8_t *frame = data.at + starts[parser->row], *end = frame + sizes[parser->row];
        ProblemCode code = !frame_is_sound(frame, end - frame)                          ? BAD_CHECKSUM
                           : !read_record(parser, (Span){frame + FRAME_HEADER, end - 4}) ? MALFORMED
                                                                                         : NO_PROBLEM;
        if (code) {
            report(parser, WHOLE_ROW, (Problem){code, 0});
            for (int64_t i = 0; i < parser->column_count; i++) blank_cell(&parser->columns[i], parser->row);
        } else if (parser->sound_cells != parser->column_count) {
            settle_cells(parser);
        }
    }
    bool exhausted = parser->scratch.exhausted || parser->reports.exhausted;
    for (Column *column = parser->columns; column < parser->columns + parser->column_count; column++) {
        begin_cell(column, rows); /* This cuts the buffers to size. */
        exhausted |= column->values.exhausted || column->steps.exhausted || column->defaulted.exhausted;
    }
    return !exhausted;
}

#endif
