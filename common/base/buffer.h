/* Growable bytes. Zeroed, a buffer is empty; once written to, `data` has a NUL after `len`. */
#pragma once

#include "base/memory.h"

#define auto_buffer __attribute__((cleanup(buffer_release)))

struct buffer {
    char *data;
    size_t len, capacity;
};

void buffer_release(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t len);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *fmt, ...)
    __attribute__((format(printf, 2, 3)));

/* Room for `len` more bytes. Write there, then say how many with buffer_commit. */
char *buffer_reserve(struct buffer *buffer, size_t len) __attribute__((returns_nonnull));
void buffer_commit(struct buffer *buffer, size_t len);

/* Drops the first `len` bytes and keeps the capacity. */
void buffer_consume(struct buffer *buffer, size_t len);

/* The contents, never NULL; valid until the next change. */
static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

/* The contents for the caller to free, never NULL. Leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
