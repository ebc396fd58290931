/* Values of any kind, parsed into a flat tape, so that only making their objects needs the GIL.
 *
 * A value starts with a tag. A word follows that of a number, and a length and bytes that of a
 * string. The items of a list, or the keys and values of an object, run up to TAPE_END.
 */
#ifndef FEEDLINE_JSON_TAPE_H
#define FEEDLINE_JSON_TAPE_H

#include "numbers.h"
#include "strings.h"

typedef enum {
    TAPE_NULL, TAPE_TRUE, TAPE_FALSE, TAPE_INTEGER, TAPE_FLOAT, TAPE_STRING,
    TAPE_DIGITS, /* An integer beyond 64 bits, as the string of its digits. */
    TAPE_LIST, TAPE_OBJECT, TAPE_END,
} Tag;

static inline bool add_tag(Buffer *tape, uint8_t tag) {
    buffer_append(tape, &tag, 1);
    return !tape->exhausted;
}

static inline bool add_tagged(Buffer *tape, uint8_t tag, const void *word) {
    add_tag(tape, tag);
    buffer_append(tape, word, sizeof(int64_t));
    return !tape->exhausted;
}

static bool tape_string(Cursor *text, Buffer *tape) {
    int64_t size = 0;
    if (!add_tagged(tape, TAPE_STRING, &size)) return false;
    size_t start = tape->size;
    if (!read_string(text, tape)) return false;
    size = tape->size - start;
    memcpy(tape->data + start - sizeof size, &size, sizeof size);
    return true;
}

static bool tape_number(Cursor *text, Buffer *tape) {
    const uint8_t *start = text->at;
    Number number;
    double real;
    int64_t whole;
    if (scan_non_finite(text, &real)) return add_tagged(tape, TAPE_FLOAT, &real);
    if (!scan_number(text, &number)) return false;
    if (!number.is_integer) {
        real = as_double(&number);
        return add_tagged(tape, TAPE_FLOAT, &real);
    }
    if (as_integer(&number, &whole)) return add_tagged(tape, TAPE_INTEGER, &whole);
    int64_t size = text->at - start;
    add_tagged(tape, TAPE_DIGITS, &size);
    buffer_append(tape, start, size);
    return !tape->exhausted;
}

/* Adds the value at the cursor, if it has at most `levels` levels of lists and objects. */
static bool tape_value(Cursor *text, Buffer *tape, int levels) {
    int first = peek(text);
    if (first == '"') return tape_string(text, tape);
    if (first == 'n') return accept_word(text, "null") && add_tag(tape, TAPE_NULL);
    if (first == 't') return accept_word(text, "true") && add_tag(tape, TAPE_TRUE);
    if (first == 'f') return accept_word(text, "false") && add_tag(tape, TAPE_FALSE);
    if (first != '[' && first != '{') return tape_number(text, tape);
    uint8_t closing = first == '[' ? ']' : '}';
    text->at++;
    if (!levels || !add_tag(tape, first == '[' ? TAPE_LIST : TAPE_OBJECT)) return false;
    if (peek(text) != closing) {
        do {
            if (first == '{' && !(tape_string(text, tape) && accept_byte(text, ':'))) return false;
            if (!tape_value(text, tape, levels - 1)) return false;
        } while (accept_byte(text, ','));
    }
    return accept_byte(text, closing) && add_tag(tape, TAPE_END);
}

#endif
