/* Walks a row's objects, and hands each wanted value to its column. All of the row is checked. */
#ifndef FEEDLINE_JSON_ROWS_H
#define FEEDLINE_JSON_ROWS_H

#include "column.h"

/* Rows that nest more deeply are left to Python. */
enum { DEEPEST_SKIPPED = 32 };

typedef struct {
    const uint8_t *name;
    size_t size;
    int64_t field;
} Key;

/* A column, or an object that holds some. The first field is the row itself. */
typedef struct {
    /* The keys that lead on from it, sorted by size and then by bytes. A column has none. */
    const Key *keys;
    int64_t key_count;
    /* The columns in it are neighbours. */
    Column *first, *stop;
    int64_t scope;
} Field;

typedef struct {
    Field *fields;
    /* Whether a key that leads to no field leaves its row to Python. */
    bool all_keys;
    bool flattens;
    /* A scope is a row, or an object in a list. It gives each of its columns one item. */
    int64_t scopes;
    Buffer scratch;
} Parser;

static inline bool read_to_scratch(Cursor *text, Parser *parser) {
    parser->scratch.size = 0;
    return read_string(text, &parser->scratch);
}

static bool skip_number_or_word(Cursor *text) {
    Number number;
    double unused;
    if (at_digit(text)) return scan_number(text, &number);
    return accept_word(text, "null") || accept_word(text, "true") || accept_word(text, "false") ||
           scan_non_finite(text, &unused) || scan_number(text, &number);
}

static bool read_key(Cursor *text, Parser *parser) {
    return read_to_scratch(text, parser) && accept_byte(text, ':');
}

static bool skip_value(Cursor *text, Parser *parser, int depth) {
    int first = peek(text);
    if (first == '"') return read_to_scratch(text, parser);
    if (first != '[' && first != '{') return skip_number_or_word(text);
    uint8_t closing = first == '[' ? ']' : '}';
    text->at++;
    if (depth == DEEPEST_SKIPPED) return false;
    if (accept_byte(text, closing)) return true;
    do {
        if (first == '{' && !read_key(text, parser)) return false;
        if (!skip_value(text, parser, depth + 1)) return false;
    } while (accept_byte(text, ','));
    return accept_byte(text, closing);
}

static Field *find_field(const Parser *parser, const Field *parent, const Buffer *name) {
    int64_t low = 0, high = parent->key_count;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        const Key *key = &parent->keys[middle];
        int order = key->size == name->size ? memcmp(key->name, name->data, key->size)
                                            : (key->size > name->size) - (key->size < name->size);
        if (!order) return &parser->fields[key->field];
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return NULL;
}

static bool read_cell(Cursor *text, Parser *parser, Column *column, int level, int64_t scope) {
    if (column->scope == scope) return false;
    column->scope = scope;
    if (column->storage != STORE_JSON) return read_values(text, column, level);
    return tape_value(text, &column->values, DEEPEST_SKIPPED) && close_string(column);
}

static bool read_scope(Cursor *text, Parser *parser, Field *field, int level);
static bool read_object(Cursor *text, Parser *parser, Field *parent, int level, int64_t scope);

/* A list of objects is a list in each of their columns. */
static bool read_objects(Cursor *text, Parser *parser, Field *field, int level, int64_t scope) {
    for (Column *column = field->first; column < field->stop; column++)
        if (column->scope == scope || column->depth == level) return false;
    if (peek(text) != ']') {
        do {
            if (!read_scope(text, parser, field, level + 1)) return false;
        } while (accept_byte(text, ','));
    }
    for (Column *column = field->first; column < field->stop; column++) {
        column->scope = scope;
        if (!close_list(column, level)) return false;
    }
    return accept_byte(text, ']');
}

static bool read_field(Cursor *text, Parser *parser, Field *field, int level, int64_t scope) {
    if (!field->key_count) return read_cell(text, parser, field->first, level, scope);
    if (accept_byte(text, '[')) return read_objects(text, parser, field, level, scope);
    return accept_word(text, "null") || read_object(text, parser, field, level, scope);
}

static bool read_object(Cursor *text, Parser *parser, Field *parent, int level, int64_t scope) {
    if (!accept_byte(text, '{')) return false;
    if (accept_byte(text, '}')) return true;
    do {
        if (!read_key(text, parser)) return false;
        Field *field = find_field(parser, parent, &parser->scratch);
        bool is_read;
        if (!field && parser->all_keys) {
            /* Flattened, an empty object has no value that could be lost. */
            is_read = parser->flattens && accept_byte(text, '{') && accept_byte(text, '}');
        } else if (!field) {
            is_read = skip_value(text, parser, 0);
        } else if (field->scope == scope) {
            is_read = false; /* The key came before. */
        } else {
            field->scope = scope;
            is_read = read_field(text, parser, field, level, scope);
        }
        if (!is_read) return false;
    } while (accept_byte(text, ','));
    return accept_byte(text, '}');
}

static bool read_scope(Cursor *text, Parser *parser, Field *field, int level) {
    int64_t scope = ++parser->scopes;
    if (!read_object(text, parser, field, level, scope)) return false;
    for (Column *column = field->first; column < field->stop; column++)
        if (column->scope != scope && !add_null(column, level)) return false;
    return true;
}

/* Adds a cell to each column, which holds `rows` so far, or else leaves them all as they were. */
static bool read_row(Parser *parser, const uint8_t *at, int64_t size, int64_t rows) {
    Cursor text = {at, at + size};
    Field *row = parser->fields;
    if (read_scope(&text, parser, row, 0) && peek(&text) < 0) return true;
    for (Column *column = row->first; column < row->stop; column++) keep_rows(column, rows);
    return false;
}

#endif
