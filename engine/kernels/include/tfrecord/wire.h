/* Protobuf's wire format: https://protobuf.dev/programming-guides/encoding/ */
#ifndef FEEDLINE_WIRE_H
#define FEEDLINE_WIRE_H

#include "../buffer.h"

enum { VARINT, FIXED64, DELIMITED, GROUP_START, GROUP_END, FIXED32 };
enum { LONGEST_VARINT = 10, DEEPEST_GROUP = 100 };
#define TAG(number, type) ((number) << 3 | (type))

typedef struct {
    const uint8_t *at, *end;
} Span;

/* `bytes` is the value alone, so an unpacked number looks like a packed list of one. */
typedef struct {
    uint32_t tag;
    Span bytes;
} Field;

static inline size_t span_size(Span span) { return span.end - span.at; }

static inline bool read_varint(Span *span, uint64_t *value) {
    if (LIKELY(span->at < span->end && *span->at < 128)) {
        *value = *span->at++;
        return true;
    }
    *value = 0;
    for (int shift = 0; shift < 7 * LONGEST_VARINT && span->at < span->end; shift += 7) {
        uint64_t byte = *span->at++;
        *value |= (byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

/* One field; the two ends of a group count as fields without bytes. */
static inline bool read_token(Span *span, Field *field) {
    uint64_t tag, size = 0;
    if (!read_varint(span, &tag) || tag > UINT32_MAX || tag >> 3 == 0) return false;
    field->tag = (uint32_t)tag;
    if (LIKELY((tag & 7) == DELIMITED)) {
        if (!read_varint(span, &size)) return false;
    } else if ((tag & 7) == VARINT) {
        Span rest = *span;
        if (!read_varint(&rest, &size)) return false;
        size = rest.at - span->at;
    } else if ((tag & 7) == FIXED32 || (tag & 7) == FIXED64) {
        size = (tag & 7) == FIXED32 ? 4 : 8;
    } else if ((tag & 7) > FIXED32) {
        return false;
    }
    if (size > span_size(*span)) return false;
    field->bytes = (Span){span->at, span->at + size};
    span->at += size;
    return true;
}

/* Where the group that `tag` opened ends, or NULL. */
static const uint8_t *skip_group(Span span, uint32_t tag, int depth) {
    Field field;
    while (span.at && depth < DEEPEST_GROUP && read_token(&span, &field)) {
        if ((field.tag & 7) == GROUP_END) return field.tag >> 3 == tag >> 3 ? span.at : NULL;
        if ((field.tag & 7) == GROUP_START) span.at = skip_group(span, field.tag, depth + 1);
    }
    return NULL;
}

/* False at the end of the message, or at a malformed field, which stays unread. */
static inline bool next_field(Span *message, Field *field) {
    Span rest = *message;
    if (!read_token(&rest, field) || (field->tag & 7) == GROUP_END) return false;
    if ((field->tag & 7) == GROUP_START && !(rest.at = skip_group(rest, field->tag, 0))) return false;
    message->at = rest.at;
    return true;
}

/* The next field that has this tag. Any other is unknown to the caller, and is passed over. */
static inline bool next_with_tag(Span *message, uint32_t tag, Span *bytes) {
    Field field;
    while (next_field(message, &field)) {
        if (field.tag != tag) continue;
        *bytes = field.bytes;
        return true;
    }
    return false;
}

/* A short cut for the usual spelling: the very next field, if it has this one-byte tag and is
 * shorter than 16 KiB. Otherwise nothing is read. */
static inline bool take_short(Span *message, uint8_t tag, Span *bytes) {
    const uint8_t *at = message->at;
    if (span_size(*message) < 3 || at[0] != tag || at[1] & at[2] & 128) return false;
    const size_t size = at[1] < 128 ? at[1] : (at[1] & 127) | at[2] << 7;
    at += 2 + (at[1] >> 7);
    if (size > (size_t)(message->end - at)) return false;
    *bytes = (Span){at, message->at = at + size};
    return true;
}

/* `take_short`, into the field, if that is all there is. */
static inline bool enter_sole(Span *message, uint8_t tag) {
    Span rest = *message, bytes;
    if (!take_short(&rest, tag, &bytes) || rest.at != rest.end) return false;
    *message = bytes;
    return true;
}

/* After the last field: was the message well formed? */
static inline bool is_finished(Span message) { return message.at == message.end; }

#endif
