/* Bytes on the heap, whose room only grows. It starts all zero, and `bytes` is freed with free. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct buffer {
    unsigned char *bytes;
    size_t room_bytes;
};

/* Keeps the content. After a success `bytes` is not NULL. */
static inline bool buffer_reserve(struct buffer *buffer, uint64_t size_bytes) {
    if (buffer->bytes && size_bytes <= buffer->room_bytes) return true;
    if (size_bytes > PTRDIFF_MAX / 2) return false;
    const size_t room_bytes = (size_t)(size_bytes + size_bytes / 8 + 64);
    unsigned char *bytes = realloc(buffer->bytes, room_bytes);
    if (!bytes) return false;
    buffer->bytes = bytes;
    buffer->room_bytes = room_bytes;
    return true;
}
