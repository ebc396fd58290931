/* Numbers, with the values that Python gives them. */
#ifndef FEEDLINE_JSON_NUMBERS_H
#define FEEDLINE_JSON_NUMBERS_H

#include <math.h>
#include <stdio.h>

#include "cursor.h"

enum {
    /* Python can be set to refuse integers of over 640 digits, so it decides on longer ones. */
    LONGEST_NUMBER = 600,
    /* So many digits always fit 64 bits, and so does 5 to the largest power. */
    WORD_DIGITS = 19,
    LARGEST_POWER = 27,
};

/* The value is `digits` times ten to the `exponent`, unless there were too many digits. */
typedef struct {
    Cursor mantissa;
    uint64_t digits;
    int significant, exponent;
    bool negative, is_integer;
} Number;

static inline bool at_digit(const Cursor *text) {
    return text->at < text->end && (uint8_t)(*text->at - '0') < 10;
}

static inline int scan_digits(Cursor *text, Number *number) {
    int count = 0;
    for (; at_digit(text) && count <= LONGEST_NUMBER; count++) {
        number->significant += number->significant || *text->at != '0';
        number->digits = number->digits * 10 + (*text->at++ - '0');
    }
    return count;
}

static inline bool scan_exponent(Cursor *text, Number *number) {
    bool negative = accept_word(text, "-");
    if (!negative) accept_word(text, "+");
    if (!at_digit(text)) return false;
    int power = 0;
    for (; at_digit(text); text->at++)
        if (power < 100000) power = power * 10 + (*text->at - '0');
    number->exponent += negative ? -power : power;
    return true;
}

static bool scan_number(Cursor *text, Number *number) {
    *number = (Number){.negative = accept_word(text, "-"), .is_integer = true};
    const uint8_t *start = text->at;
    int whole = scan_digits(text, number);
    if (!whole || (whole > 1 && *start == '0')) return false;
    if (accept_word(text, ".")) {
        number->is_integer = false;
        if (!(number->exponent = -scan_digits(text, number))) return false;
    }
    number->mantissa = (Cursor){start, text->at};
    if (text->at - start > LONGEST_NUMBER) return false;
    if (!accept_word(text, "e") && !accept_word(text, "E")) return true;
    number->is_integer = false;
    return scan_exponent(text, number);
}

/* Python writes these three, and reads them, although JSON has no such numbers. */
static bool scan_non_finite(Cursor *text, double *value) {
    if (accept_word(text, "NaN")) *value = NAN;
    else if (accept_word(text, "Infinity")) *value = INFINITY;
    else if (accept_word(text, "-Infinity")) *value = -INFINITY;
    else return false;
    return true;
}

/* The decimal point is left out, since the locale decides which one strtod takes. */
static double magnitude_by_libc(const Number *number) {
    char spelled[LONGEST_NUMBER + 16], *end = spelled;
    for (const uint8_t *at = number->mantissa.at; at < number->mantissa.end; at++)
        if (*at != '.') *end++ = (char)*at;
    snprintf(end, 16, "e%d", number->exponent);
    return strtod(spelled, NULL);
}

/* Each way works on exact values and rounds once, so it gives the nearest double. */
static double magnitude(const Number *number) {
    int power = abs(number->exponent);
    if (!number->significant) return 0;
    if (number->significant > WORD_DIGITS || power > LARGEST_POWER)
        return magnitude_by_libc(number);
    uint64_t digits = number->digits, fives = 1;
    for (int i = 0; i < power; i++) fives *= 5;
    if (number->exponent >= 0) return ldexp((double)((__uint128_t)digits * fives), power);
    if ((digits | fives) >> 53 == 0) return (double)digits / (double)fives / (double)(1 << power);
    /* The quotient has over 60 bits, so its lowest can stand for the remainder. */
    int shift = 64 + __builtin_clzll(digits);
    __uint128_t scaled = (__uint128_t)digits << shift, quotient = scaled / fives;
    return ldexp((double)(quotient | (quotient * fives != scaled)), -shift - power);
}

static inline double as_double(const Number *number) {
    return number->negative ? -magnitude(number) : magnitude(number);
}

static inline bool as_integer(const Number *number, int64_t *value) {
    if (number->significant > WORD_DIGITS || number->digits > INT64_MAX) return false;
    *value = number->negative ? -(int64_t)number->digits : (int64_t)number->digits;
    return true;
}

#endif
