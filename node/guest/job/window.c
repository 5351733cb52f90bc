#include "job/window.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 256
};

void window_release(struct window *window)
{
    free(window->ring);
    *window = (struct window){ 0 };
}

static void put(struct window *window, const char *data, size_t len)
{
    while (len > 0) {
        size_t at = window->end % window->capacity;
        size_t part = MIN(len, window->capacity - at);

        memcpy(window->ring + at, data, part);
        window->end += part;
        data += part;
        len -= part;
    }
    if (window->end - window->start > window->capacity)
        window->start = window->end - window->capacity;
}

static void resize(struct window *window, size_t capacity)
{
    uint64_t start = window->end - MIN(window->end - window->start, capacity);
    struct window resized = { xmalloc(capacity), capacity, start, start };

    while (resized.end < window->end) {
        struct bytes part = window_peek(window, resized.end);
        put(&resized, part.data, part.len);
    }
    free(window->ring);
    *window = resized;
}

void window_append(struct window *window, const void *data, size_t len)
{
    size_t capacity = MAX(window->capacity, FIRST_CAPACITY);

    while (capacity < WINDOW_SIZE && capacity < window->end - window->start + len)
        capacity *= 2;
    if (capacity != window->capacity)
        resize(window, capacity);
    put(window, data, len);
}

struct bytes window_peek(const struct window *window, uint64_t offset)
{
    if (window->capacity == 0)
        return (struct bytes){ 0 };

    size_t at = offset % window->capacity;
    return (struct bytes){ window->ring + at, MIN(window->end - offset, window->capacity - at) };
}

void window_shrink(struct window *window, size_t capacity)
{
    if (capacity < window->capacity)
        resize(window, capacity);
}
