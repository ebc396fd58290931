/* Memory that grows without the GIL. */
#ifndef FEEDLINE_BUFFER_H
#define FEEDLINE_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* Spare bytes after every buffer, so that a narrow value can be stored as a whole word. */
enum { BUFFER_SLACK = 8 };

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool exhausted; /* An allocation failed, so the contents are incomplete. */
} Buffer;

static bool buffer_grow(Buffer *buffer, size_t extra) {
    size_t capacity = buffer->size + (extra > buffer->size ? extra : buffer->size);
    uint8_t *data = realloc(buffer->data, capacity + BUFFER_SLACK);
    if (!data) {
        buffer->exhausted = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

/* Room for `extra` bytes at the end, or NULL. The caller adds what it uses to `size`. */
static inline void *buffer_reserve(Buffer *buffer, size_t extra) {
    if (LIKELY(buffer->data && extra <= buffer->capacity - buffer->size) || buffer_grow(buffer, extra))
        return buffer->data + buffer->size;
    return NULL;
}

static inline void buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    void *end = buffer_reserve(buffer, size);
    if (!end) return;
    memcpy(end, bytes, size);
    buffer->size += size;
}

static inline void buffer_append_int64(Buffer *buffer, int64_t value) {
    buffer_append(buffer, &value, sizeof value);
}

#endif
