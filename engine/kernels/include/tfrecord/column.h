/* A column that is being filled, one row after another. */
#ifndef FEEDLINE_COLUMN_H
#define FEEDLINE_COLUMN_H

#include "scalar.h"

enum { ANY_COUNT = -1, NO_STEPS = 0 };

typedef struct {
    Span name;
    ValueType type;
    int64_t count;      /* values in each cell, or ANY_COUNT */
    int64_t item_count; /* with ANY_COUNT: the values come in items of this many */
    int64_t step_count; /* values in each step of a feature list, NO_STEPS or ANY_COUNT */
    bool has_default;
    bool is_sequence;   /* declared as one, so that the records are meant to be SequenceExamples */
} ColumnPlan;

typedef struct Column {
    int64_t row; /* the last one in which this column was found */
    /* With ANY_COUNT, where each row starts: in `values` or, if steps have ANY_COUNT, in `steps`. */
    int64_t *offsets;
    ScalarPattern pattern;
    struct Column *successor; /* a guess: what came next in an earlier record */
    Buffer values;
    ColumnPlan plan;
    Buffer steps;     /* int64: where each step starts in `values`, and where the last ends */
    Buffer defaulted; /* int64: the rows that take the default */
    Problem problem;  /* in `row` */
    bool awaits_steps;
} Column;

static inline int64_t value_count(const Column *column) {
    return column->values.size >> __builtin_ctzll(column->plan.type.width);
}

static inline bool is_nested(const Column *column) { return column->plan.step_count == ANY_COUNT; }

static bool column_open(Column *column, const ColumnPlan *plan, int64_t rows) {
    *column = (Column){.row = -1, .successor = column, .plan = *plan};
    bool varies = plan->count == ANY_COUNT;
    if (varies ? plan->item_count == 1 && !is_nested(column) : plan->count == 1)
        column->pattern = scalar_pattern(plan->name, &plan->type);
    if (is_nested(column)) buffer_append_int64(&column->steps, 0);
    if (column->steps.exhausted || (varies && !(column->offsets = calloc(rows + 1, sizeof(int64_t)))))
        return false;
    /* Varints are decoded into room for one value a byte, which the last rows need too. */
    size_t size, cell = (varies ? 1 : plan->count) * plan->type.width;
    return !__builtin_mul_overflow(cell, rows + LONGEST_VARINT, &size) && size < SIZE_MAX / 2 &&
           buffer_grow(&column->values, size);
}

static void column_close(Column *column) {
    free(column->offsets);
    free(column->values.data);
    free(column->steps.data);
    free(column->defaulted.data);
}

/* Start a row's cell, or start it again: of two entries with one key, the last counts. */
static inline void begin_cell(Column *column, int64_t row) {
    int64_t start = column->offsets ? column->offsets[row] : row * column->plan.count;
    if (is_nested(column)) {
        column->steps.size = (start + 1) * sizeof(int64_t);
        start = ((int64_t *)column->steps.data)[start];
    }
    column->values.size = start * column->plan.type.width;
    column->row = row;
    column->problem.code = NO_PROBLEM;
}

static inline bool count_fits(int64_t count, int64_t wanted, int64_t item_count) {
    return wanted == ANY_COUNT ? item_count == 1 || count % item_count == 0 : count == wanted;
}

static inline void end_cell(Column *column, int64_t row) {
    const ColumnPlan *plan = &column->plan;
    if (is_nested(column)) {
        column->offsets[row + 1] = column->steps.size / sizeof(int64_t) - 1;
        return;
    }
    int64_t count = value_count(column) - (column->offsets ? column->offsets[row] : row * plan->count);
    if (!column->problem.code && !count_fits(count, plan->count, plan->item_count))
        column->problem = (Problem){WRONG_COUNT, count};
    if (column->offsets) column->offsets[row + 1] = value_count(column);
}

/* The placeholder of a cell that failed: zeros, or nothing. */
static void blank_cell(Column *column, int64_t row) {
    begin_cell(column, row);
    if (column->offsets) column->offsets[row + 1] = column->offsets[row];
    else memset(column->values.data + column->values.size, 0, column->plan.count * column->plan.type.width);
}

/* A cell from a `ScalarPattern`. False leaves it to `read_feature_entry`. */
static inline bool store_scalar(Column *column, int64_t row, uint64_t value) {
    const ValueType *type = &column->plan.type;
    if (!LIKELY(column->row != row && value <= (uint64_t)type->highest)) return false;
    size_t position = row * type->width;
    if (column->offsets) {
        position = column->offsets[row] * type->width;
        if (position >= column->values.capacity) return false;
        column->offsets[row + 1] = column->offsets[row] + 1;
    }
    column->row = row;
    uint8_t *slot = column->values.data + position;
    memcpy(slot, &value, sizeof value);
    /* A table has more columns than the CPU can follow by itself. */
    __builtin_prefetch((void *)((uintptr_t)slot + 128), 1);
    return true;
}

static inline Feature begin_feature(Column *column, Buffer *scratch) {
    return (Feature){.type = &column->plan.type, .values = &column->values, .scratch = scratch,
                     .start = column->values.size};
}

/* A cell from an entry of `Features`. False if that is malformed. */
static inline bool read_feature_entry(Column *column, int64_t row, Span entry, Buffer *scratch) {
    begin_cell(column, row);
    Feature feature = begin_feature(column, scratch);
    for (Span message; next_with_tag(&entry, ENTRY_VALUE, &message);)
        if (!merge_feature(&feature, message)) return false;
    column->problem = feature.problem;
    /* A feature that has no kind is how writers spell null. */
    if (feature.kind == NO_KIND && column->plan.has_default) column->problem.code = ABSENT;
    else if (is_nested(column)) column->problem.code = NOT_STEPS;
    end_cell(column, row);
    return true;
}

/* A cell from one packed list of numbers, of a kind that the column accepts. */
static inline bool read_packed(Column *column, int64_t row, Kind kind, Span packed, Buffer *scratch) {
    begin_cell(column, row);
    Feature feature = begin_feature(column, scratch);
    if (!(kind == INT64_LIST ? append_integers(&feature, packed) : append_floats(&feature, packed)))
        return false;
    column->problem = feature.problem;
    end_cell(column, row);
    return true;
}

/* A cell from an entry of `FeatureLists`, which has one feature for each step. */
static bool read_steps_entry(Column *column, int64_t row, Span entry, Buffer *scratch) {
    begin_cell(column, row);
    for (Span list; next_with_tag(&entry, ENTRY_VALUE, &list);) {
        for (Span message; next_with_tag(&list, LIST_ITEM, &message);) {
            int64_t start = value_count(column);
            Feature step = begin_feature(column, scratch);
            if (!merge_feature(&step, message)) return false;
            int64_t count = value_count(column) - start;
            if (!step.problem.code && !count_fits(count, column->plan.step_count, column->plan.item_count))
                step.problem = (Problem){WRONG_STEP, count};
            if (!column->problem.code) column->problem = step.problem;
            if (is_nested(column)) buffer_append_int64(&column->steps, value_count(column));
        }
        if (!is_finished(list)) return false;
    }
    end_cell(column, row);
    return true;
}

#endif
