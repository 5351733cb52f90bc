/* The latest bytes of a stream, addressed by their offset in it. Zeroed, a window is empty. */
#pragma once

#include "base/memory.h"

enum {
    WINDOW_SIZE = 1024 * 1024
};

struct window {
    char *ring;
    size_t capacity;     /* a power of two that grows up to WINDOW_SIZE */
    uint64_t start, end; /* the offsets that it holds */
};

void window_release(struct window *window);
void window_append(struct window *window, const void *data, size_t len);
/* Some of the bytes from `offset`, which lies within the window. Valid until the next change. */
struct bytes window_peek(const struct window *window, uint64_t offset);
/* Keeps at most the last `capacity` bytes, a power of two. */
void window_shrink(struct window *window, size_t capacity);
