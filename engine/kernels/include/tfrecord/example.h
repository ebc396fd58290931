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

#include <stddef.h>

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
    Slot *slots; /* a sparse hash table of names */
    int slot_bits;
    Column *latest; /* the last that `read_scalars` filled, or NULL if it could fill none */
    bool reads_steps;
    const uint8_t *readable_end;
    int64_t row;
    int64_t sound_cells; /* in this row; or below zero, once any cell needs a second look */
    Buffer scratch;
    Buffer reports; /* Report */
} Parser;

static inline uint64_t name_head(Span name) {
    if (span_size(name) >= 8) return load64(name.at);
    uint64_t head = 0;
    for (size_t i = 0; i < span_size(name); i++) head |= (uint64_t)name.at[i] << 8 * i;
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
        if (column->pattern.kind) parser->latest = column;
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

/* Where an entry ends if it is spelled plainly, as key and then value, and NULL otherwise. */
static inline const uint8_t *peek_at_key(const uint8_t *entry, Span *key) {
    const size_t size = entry[1], key_size = entry[3];
    *key = (Span){entry + 4, entry + 4 + key_size};
    bool is_plain = (load32(entry) & 0x80FF80FFu) == (LIST_ITEM | ENTRY_KEY << 16) && key_size &&
                    key_size + 4 <= size && key->end[0] == ENTRY_VALUE &&
                    key->end[1] == size - key_size - 4;
    return is_plain ? entry + 2 + size : NULL;
}

/* Take entries of one number, and pass over short unwanted ones. Stops at anything else. */
static __attribute__((noinline)) const uint8_t *read_scalars(Parser *parser, Span entries) {
    const int64_t row = parser->row;
    const ptrdiff_t safe = parser->readable_end - entries.at - SCALAR_REACH;
    const uint8_t *const stop = safe <= 0 ? entries.at : safe < (ptrdiff_t)span_size(entries) ? entries.at + safe : entries.end;
    Column *previous = parser->latest;
    int64_t stored = 0;
    while (entries.at < stop) {
        Column *column = previous->successor;
        uint64_t value;
        size_t size = match_scalar(&column->pattern, entries.at, &value);
        if (!LIKELY(size)) {
            Span key;
            const uint8_t *next = peek_at_key(entries.at, &key);
            if (!next || next > entries.end) break;
            uint64_t head = low_bytes(load64(key.at), span_size(key) < 8 ? span_size(key) : 8);
            if (!(column = find_slot(parser, key, head)->column)) {
                entries.at = next;
                continue;
            }
            if (!(size = match_scalar(&column->pattern, entries.at, &value))) break;
            previous->successor = column;
        }
        if (!LIKELY(size <= span_size(entries) && store_scalar(column, row, value))) break;
        entries.at += size;
        previous = column;
        stored++;
    }
    parser->latest = previous;
    parser->sound_cells += stored;
    return entries.at;
}

/* The kind of an entry that is only a key and then one packed list of numbers; else NO_KIND. */
static inline Kind split_packed(Span entry, Span *key, Span *packed) {
    if (!take_short(&entry, ENTRY_KEY, key) || !enter_sole(&entry, ENTRY_VALUE)) return NO_KIND;
    const Kind kind = enter_sole(&entry, TAG(INT64_LIST, DELIMITED))   ? INT64_LIST
                      : enter_sole(&entry, TAG(FLOAT_LIST, DELIMITED)) ? FLOAT_LIST
                                                                       : NO_KIND;
    if (!enter_sole(&entry, LIST_ITEM)) return NO_KIND;
    *packed = entry;
    return kind;
}

static bool read_features(Parser *parser, Span features) {
    for (Span entry, key, packed = {0};;) {
        if (parser->latest) features.at = read_scalars(parser, features);
        if (!take_short(&features, LIST_ITEM, &entry) && !next_with_tag(&features, LIST_ITEM, &entry))
            return is_finished(features);
        const Kind kind = split_packed(entry, &key, &packed);
        if (!kind && !read_key(entry, &key)) return false;
        Column *column = find_slot(parser, key, name_head(key))->column;
        if (!column) continue;
        bool repeated = column->row == parser->row;
        bool is_packed = column->plan.type.kinds >> kind & 1 && !is_nested(column);
        if (!(is_packed ? read_packed(column, parser->row, kind, packed, &parser->scratch)
                        : read_feature_entry(column, parser->row, entry, &parser->scratch)))
            return false;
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
