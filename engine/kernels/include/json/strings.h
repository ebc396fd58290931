/* Strings: checked as UTF-8, and freed of their escapes. */
#ifndef FEEDLINE_JSON_STRINGS_H
#define FEEDLINE_JSON_STRINGS_H

#include "cursor.h"

/* The lowest set bit marks the first quote, backslash, control character or byte beyond ASCII. */
static inline uint64_t special_bytes(uint64_t word) {
    uint64_t quotes = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
    uint64_t backslashes = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
    return (quotes | backslashes | (word - EACH_BYTE(' ')) | word) & EACH_BYTE(0x80);
}

/* The size of the character beyond ASCII at the cursor, or 0 if it is not valid UTF-8. */
static inline int character_size(const Cursor *text) {
    const uint8_t *at = text->at;
    int size = at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : 4;
    if (at[0] < 0xC2 || at[0] > 0xF4 || text->end - at < size) return 0;
    /* The second byte rules out overlong forms, surrogates and what lies beyond U+10FFFF. */
    uint8_t lowest = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    uint8_t highest = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < lowest || at[1] > highest) return 0;
    for (int i = 2; i < size; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return size;
}

/* The value of four hexadecimal digits, or -1. */
static inline int32_t scan_hex(Cursor *text) {
    int32_t value = 0;
    if (text->end - text->at < 4) return -1;
    for (int i = 0; i < 4; i++) {
        uint8_t digit = *text->at - '0', letter = (*text->at++ | 0x20) - 'a';
        if (digit > 9 && letter > 5) return -1;
        value = value << 4 | (digit > 9 ? letter + 10 : digit);
    }
    return value;
}

/* The character that follows a backslash stands for, or -1. UTF-8 cannot hold a lone surrogate. */
static inline int32_t scan_escape(Cursor *text) {
    static const uint8_t meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                          ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (text->at == text->end) return -1;
    uint8_t letter = *text->at++;
    if (letter != 'u') return meanings[letter] ? meanings[letter] : -1;
    int32_t first = scan_hex(text);
    if (first < 0xD800 || first > 0xDFFF) return first;
    int32_t second = first < 0xDC00 && accept_word(text, "\\u") ? scan_hex(text) : -1;
    if (second < 0xDC00 || second > 0xDFFF) return -1;
    return 0x10000 + ((first - 0xD800) << 10) + (second - 0xDC00);
}

static inline uint8_t *write_character(uint8_t *out, int32_t character) {
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (following ? 0xFF80 >> following : 0) | character >> 6 * following;
    while (following--) *out++ = 0x80 | (character >> 6 * following & 0x3F);
    return out;
}

/* Adds the string at the cursor to `content`. No escape is shorter than what it stands for. */
static bool read_string(Cursor *cursor, Buffer *content) {
    Cursor text = *cursor;
    if (!accept_byte(&text, '"')) return false;
    uint8_t *out = buffer_reserve(content, text.end - text.at);
    if (!out) return false;
    while (text.at < text.end) {
        if (LIKELY(text.end - text.at >= 8)) {
            uint64_t word = load64(text.at), special = special_bytes(word);
            memcpy(out, &word, sizeof word);
            if (!special) {
                text.at += 8, out += 8;
                continue;
            }
            int plain = __builtin_ctzll(special) / 8;
            text.at += plain, out += plain;
        }
        uint8_t byte = *text.at;
        if (byte == '"') {
            content->size = out - content->data;
            cursor->at = text.at + 1;
            return true;
        }
        if (byte == '\\') {
            text.at++;
            int32_t character = scan_escape(&text);
            if (character < 0) return false;
            out = write_character(out, character);
        } else if (byte < 0x80) {
            if (byte < ' ') return false;
            *out++ = *text.at++;
        } else {
            do {
                int size = character_size(&text);
                if (!size) return false;
                while (size--) *out++ = *text.at++;
            } while (text.at < text.end && *text.at >= 0x80);
        }
    }
    return false;
}

#endif
