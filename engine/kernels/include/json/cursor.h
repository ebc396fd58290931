/* A place in one record, and the steps that every kind of value needs. */
#ifndef FEEDLINE_JSON_CURSOR_H
#define FEEDLINE_JSON_CURSOR_H

#include "../buffer.h"
#include "../cpu.h"

#define EACH_BYTE(byte) (0x0101010101010101u * (byte))

typedef struct {
    const uint8_t *at, *end;
} Cursor;

static inline bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Passes over white space. Returns the next byte, or -1 at the end. */
static inline int peek(Cursor *text) {
    while (text->at < text->end && is_space(*text->at)) text->at++;
    return text->at < text->end ? *text->at : -1;
}

static inline bool accept_byte(Cursor *text, uint8_t byte) {
    if (peek(text) != byte) return false;
    text->at++;
    return true;
}

static inline bool accept_word(Cursor *text, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(text->end - text->at) < size || memcmp(text->at, word, size)) return false;
    text->at += size;
    return true;
}

#endif
