/* One `Feature` message (a list of bytes, floats or integers) into its column's values. */
#ifndef FEEDLINE_FEATURE_H
#define FEEDLINE_FEATURE_H

#include <math.h>

#include "varints.h"

enum { ENTRY_KEY = TAG(1, DELIMITED), ENTRY_VALUE = TAG(2, DELIMITED), LIST_ITEM = TAG(1, DELIMITED) };

/* The field numbers of Feature's `kind`. */
typedef enum { NO_KIND, BYTES_LIST, FLOAT_LIST, INT64_LIST } Kind;

/* A string is stored as a Span of the record, since making an object needs the GIL. C has no
 * portable float16, so halves are stored as floats that are known to be in its range. */
typedef enum { STORE_INTEGERS, STORE_FLOATS, STORE_HALVES, STORE_STRINGS } Storage;

enum { HALF_OVERFLOW = 65520 }; /* The least magnitude that float16 rounds to infinity. */

typedef enum {
    NO_PROBLEM,
    BAD_CHECKSUM,
    MALFORMED,
    ABSENT,
    WRONG_KIND,      /* found: the kind */
    WRONG_COUNT,     /* found: the number of values */
    WRONG_STEP,      /* found: the number of values in the step */
    INTEGER_MISFIT,  /* found: the value */
    FLOAT_MISFIT,    /* found: the value's bits */
    SEVERAL_STRINGS, /* in a column of raw bytes, which could not tell them apart */
    NOT_STEPS,       /* a plain feature, where a feature list is needed */
    NOT_TEXT,
} ProblemCode;

typedef struct {
    int64_t code, found;
} Problem;

typedef struct {
    Storage storage;
    int64_t width;            /* bytes a value */
    int64_t kinds;            /* bit k is set if Kind k is accepted */
    int64_t lowest, highest;  /* of stored integers; all of int64 for other types */
} ValueType;

/* A feature may come in pieces: lists of one kind add up, and another kind starts afresh. */
typedef struct {
    const ValueType *type;
    Buffer *values, *scratch;
    size_t start; /* of this feature in `values` */
    Kind kind;
    bool has_string;
    Problem problem;
} Feature;

static inline bool is_exact(const ValueType *type, int64_t value) {
    if (type->storage == STORE_INTEGERS) return type->lowest <= value && value <= type->highest;
    const uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    const int precision = type->storage == STORE_HALVES ? 11 : type->width == 4 ? 24 : 53;
    if (type->storage == STORE_HALVES && magnitude >= HALF_OVERFLOW) return false;
    return !magnitude || magnitude >> __builtin_ctzll(magnitude) >> precision == 0;
}

#define CONVERT(T) for (size_t i = 0; i < count; i++) ((T *)out)[i] = (T)wide[i]

static Problem convert_integers(const ValueType *type, const int64_t *wide, size_t count, void *out) {
    /* An integer type's range spans a power of two, so one OR over all values can clear them. */
    const uint64_t lowest = type->lowest, range = type->highest - lowest;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++) bits |= wide[i] - lowest;
    if (type->storage != STORE_INTEGERS || bits > range)
        for (size_t i = 0; i < count; i++)
            if (!is_exact(type, wide[i])) return (Problem){INTEGER_MISFIT, wide[i]};

    if (type->storage != STORE_INTEGERS && type->width == 4) CONVERT(float);
    else if (type->storage != STORE_INTEGERS) CONVERT(double);
    else if (type->width == 1) CONVERT(uint8_t);
    else if (type->width == 2) CONVERT(uint16_t);
    else if (type->width == 4) CONVERT(uint32_t);
    else CONVERT(uint64_t);
    return (Problem){NO_PROBLEM, 0};
}

/* Stores a whole word, of which the type's width counts. False if the value does not fit. */
static inline bool convert_float(const ValueType *type, float value, void *out) {
    if (type->storage == STORE_HALVES) {
        memcpy(out, &value, sizeof value);
        return !isfinite(value) || fabsf(value) < HALF_OVERFLOW;
    }
    if (type->storage == STORE_FLOATS) {
        memcpy(out, &(double){value}, sizeof(double));
        return true;
    }
    if (!(value >= -0x1p63f && value < 0x1p63f)) return false;
    const int64_t whole = (int64_t)value;
    memcpy(out, &whole, sizeof whole);
    return (float)whole == value && is_exact(type, whole);
}

static inline bool append_integers(Feature *feature, Span packed) {
    const ValueType *type = feature->type;
    bool is_int64 = type->storage == STORE_INTEGERS && type->lowest == INT64_MIN;
    uint64_t *wide = buffer_reserve(is_int64 ? feature->values : feature->scratch, 8 * span_size(packed));
    uint64_t *end = wide ? decode_varints(packed, wide) : NULL;
    if (!end) return false;
    size_t count = end - wide;
    if (!is_int64) {
        void *out = buffer_reserve(feature->values, count * type->width);
        if (!out) return false;
        Problem problem = convert_integers(type, (int64_t *)wide, count, out);
        if (!feature->problem.code) feature->problem = problem;
    }
    feature->values->size += count * type->width;
    return true;
}

static inline bool append_floats(Feature *feature, Span packed) {
    if (span_size(packed) % sizeof(float)) return false;
    const ValueType *type = feature->type;
    if (type->storage == STORE_FLOATS && type->width == sizeof(float)) {
        buffer_append(feature->values, packed.at, span_size(packed));
        return true;
    }
    for (float value; packed.at < packed.end; packed.at += sizeof value) {
        void *out = buffer_reserve(feature->values, type->width);
        if (!out) return false;
        memcpy(&value, packed.at, sizeof value);
        if (!convert_float(type, value, out) && !feature->problem.code)
            feature->problem = (Problem){FLOAT_MISFIT, load32(packed.at)};
        feature->values->size += type->width;
    }
    return true;
}

static inline void append_string(Feature *feature, Span string) {
    if (feature->type->storage == STORE_STRINGS) buffer_append(feature->values, &string, sizeof string);
    else if (feature->has_string) feature->problem = (Problem){SEVERAL_STRINGS, 0};
    else buffer_append(feature->values, string.at, span_size(string));
    feature->has_string = true;
}

static inline bool append_list(Feature *feature, Span list) {
    const Kind kind = feature->kind;
    const uint32_t unpacked = TAG(1, kind == INT64_LIST ? VARINT : kind == FLOAT_LIST ? FIXED32 : DELIMITED);
    Field field;
    while (next_field(&list, &field)) {
        if (field.tag != LIST_ITEM && field.tag != unpacked) continue;
        if (kind != BYTES_LIST && !span_size(field.bytes)) continue;
        if (!(feature->type->kinds >> kind & 1)) feature->problem = (Problem){WRONG_KIND, kind};
        else if (kind == BYTES_LIST) append_string(feature, field.bytes);
        else if (!(kind == INT64_LIST ? append_integers : append_floats)(feature, field.bytes)) return false;
    }
    return is_finished(list);
}

static inline Kind kind_of(uint32_t tag) {
    return (tag & 7) == DELIMITED && tag >> 3 <= INT64_LIST ? (Kind)(tag >> 3) : NO_KIND;
}

/* False if the message is malformed. */
static inline bool merge_feature(Feature *feature, Span message) {
    Field field;
    while (next_field(&message, &field)) {
        Kind kind = kind_of(field.tag);
        if (kind == NO_KIND) continue;
        if (kind != feature->kind) {
            feature->values->size = feature->start;
            feature->kind = kind;
            feature->has_string = false;
            feature->problem.code = NO_PROBLEM;
        }
        if (!append_list(feature, field.bytes)) return false;
    }
    return is_finished(message);
}

#endif
