/* One column as it is being built: flat values, and where each list of them ends.
 *
 * A function that returns false leaves its row to Python, which knows every rule and message.
 */
#ifndef FEEDLINE_JSON_COLUMN_H
#define FEEDLINE_JSON_COLUMN_H

#include "integer_lists.h"
#include "numbers.h"
#include "strings.h"
#include "tape.h"

enum { MOST_LEVELS = 8 };

/* STORE_JSON keeps a value of any kind on a tape. */
typedef enum { STORE_INTEGERS, STORE_FLOATS, STORE_BOOLS, STORE_STRINGS, STORE_JSON } Storage;

typedef struct {
    Storage storage;
    int64_t width, lowest, highest;
    /* A cell is `depth` lists deep. `sizes` has each level's length, or -1 for any. */
    int depth;
    int64_t sizes[MOST_LEVELS];
    bool takes_nulls;
    /* Whether a number among strings stands for its own spelling. */
    bool takes_numbers;

    /* `ends[level]` counts the next level's items, and for strings `ends[depth]` counts bytes. */
    Buffer values, ends[MOST_LEVELS + 1], nulls;
    int64_t count;
    /* The last row, or object in a list, that gave it a value. */
    int64_t scope;
} Column;

static inline bool has_bytes(const Column *column) { return column->storage >= STORE_STRINGS; }

static inline int64_t int64_count(const Buffer *buffer) { return buffer->size / sizeof(int64_t); }

static inline int64_t last_int64(const Buffer *buffer) {
    return buffer->size ? ((const int64_t *)buffer->data)[int64_count(buffer) - 1] : 0;
}

static inline bool add_int64(Buffer *buffer, int64_t value) {
    buffer_append_int64(buffer, value);
    return !buffer->exhausted;
}

/* Ends a list whose items are all there. */
static bool close_list(Column *column, int level) {
    int64_t end = level + 1 < column->depth ? int64_count(&column->ends[level + 1]) : column->count;
    int64_t size = end - last_int64(&column->ends[level]), wanted = column->sizes[level];
    return (wanted < 0 || size == wanted) && add_int64(&column->ends[level], end);
}

static inline bool close_string(Column *column) {
    column->count++;
    return !column->values.exhausted && add_int64(&column->ends[column->depth], column->values.size);
}

/* Adds the low `width` bytes of a word. */
static inline bool add_bits(Column *column, uint64_t bits) {
    void *end = buffer_reserve(&column->values, column->width);
    if (!end) return false;
    memcpy(end, &bits, sizeof bits);
    column->values.size += column->width;
    column->count++;
    return true;
}

/* A null holds a place among the values, so it cannot stand for a list. */
static bool add_null(Column *column, int level) {
    if (!column->takes_nulls || level != column->depth) return false;
    if (!add_int64(&column->nulls, column->count)) return false;
    if (column->storage == STORE_JSON) add_tag(&column->values, TAPE_NULL);
    return has_bytes(column) ? close_string(column) : add_bits(column, 0);
}

static bool read_integer(Cursor *text, Column *column) {
    Number number;
    int64_t value;
    if (!scan_number(text, &number)) return false;
    if (number.is_integer) {
        if (!as_integer(&number, &value)) return false;
    } else {
        /* In a list, a float changes what Python makes of the integers beside it. */
        double real = as_double(&number);
        if (column->depth || fabs(real) > 0x1p53 || (value = (int64_t)real) != real) return false;
    }
    return column->lowest <= value && value <= column->highest && add_bits(column, value);
}

static bool read_float(Cursor *text, Column *column) {
    Number number;
    double value;
    int64_t whole;
    if (!scan_non_finite(text, &value)) {
        if (!scan_number(text, &number)) return false;
        /* A float may be rounded, but an integer may not. */
        if (!number.is_integer) value = as_double(&number);
        else if (as_integer(&number, &whole) && llabs(whole) <= column->highest) value = whole;
        else return false;
    }
    uint64_t bits = 0;
    if (column->width == sizeof(float)) {
        float narrow = (float)value;
        if (isinf(narrow) && !isinf(value)) return false;
        memcpy(&bits, &narrow, sizeof narrow);
    } else {
        memcpy(&bits, &value, sizeof value);
    }
    return add_bits(column, bits);
}

static bool read_text(Cursor *text, Column *column) {
    Number number;
    const uint8_t *start = text->at;
    if (read_string(text, &column->values)) return close_string(column);
    if (!column->takes_numbers || !scan_number(text, &number)) return false;
    buffer_append(&column->values, start, text->at - start);
    return close_string(column);
}

/* Reads on in a list for as long as it has short integers that a comma follows. */
static void read_short_integers(Cursor *text, Column *column) {
    uint8_t *start = buffer_reserve(&column->values, (text->end - text->at) / 2 * column->width);
    if (!start) return;
    Target target = {start, column->width, column->lowest, column->highest};
    read_run(text, &target);
    column->values.size += target.out - start;
    column->count += (target.out - start) / column->width;
}

/* A value, or lists of them from `level` down to the column's depth. */
static bool read_values(Cursor *text, Column *column, int level) {
    if (peek(text) == 'n') return accept_word(text, "null") && add_null(column, level);
    if (level < column->depth) {
        bool of_integers = column->storage == STORE_INTEGERS && level + 1 == column->depth;
        if (!accept_byte(text, '[')) return false;
        if (peek(text) != ']') {
            do {
                if (of_integers && peek(text) > 0) read_short_integers(text, column);
                if (!read_values(text, column, level + 1)) return false;
            } while (accept_byte(text, ','));
        }
        return accept_byte(text, ']') && close_list(column, level);
    }
    switch (column->storage) {
    case STORE_INTEGERS: return read_integer(text, column);
    case STORE_FLOATS: return read_float(text, column);
    case STORE_BOOLS:
        if (accept_word(text, "true")) return add_bits(column, 1);
        return accept_word(text, "false") && add_bits(column, 0);
    default: return read_text(text, column);
    }
}

/* Takes back all that follows the first `rows` cells. */
static void keep_rows(Column *column, int64_t rows) {
    int64_t count = rows;
    for (int level = 0; level < column->depth; level++) {
        column->ends[level].size = count * sizeof(int64_t);
        count = last_int64(&column->ends[level]);
    }
    column->count = count;
    column->values.size = count * column->width;
    if (has_bytes(column)) {
        column->ends[column->depth].size = count * sizeof(int64_t);
        column->values.size = last_int64(&column->ends[column->depth]);
    }
    while (column->nulls.size && last_int64(&column->nulls) >= count)
        column->nulls.size -= sizeof(int64_t);
}

#endif
