#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}

char *buffer_reserve(struct buffer *buffer, size_t len)
{
    assert(len < PTRDIFF_MAX - buffer->len);
    size_t needed = buffer->len + len + 1;
    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = MAX(MAX(needed, 64), buffer->capacity * 2);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
        buffer->data[buffer->len] = '\0';
    }
    return buffer->data + buffer->len;
}

void buffer_commit(struct buffer *buffer, size_t len)
{
    assert(buffer->len + len < buffer->capacity);
    buffer->len += len;
    buffer->data[buffer->len] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t len)
{
    char *room = buffer_reserve(buffer, len);
    if (len > 0)
        memcpy(room, data, len);
    buffer_commit(buffer, len);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    int len = vsnprintf(NULL, 0, fmt, args);
    va_end(args);
    assert(len >= 0);

    va_start(args, fmt);
    vsnprintf(buffer_reserve(buffer, len), (size_t)len + 1, fmt, args);
    va_end(args);
    buffer_commit(buffer, len);
}

void buffer_consume(struct buffer *buffer, size_t len)
{
    assert(len <= buffer->len);
    if (len == 0)
        return;
    buffer->len -= len;
    memmove(buffer->data, buffer->data + len, buffer->len);
    buffer->data[buffer->len] = '\0';
}

char *buffer_take(struct buffer *buffer)
{
    char *data = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct buffer){ 0 };
    return data;
}
