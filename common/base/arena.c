#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Under ASan each allocation gets a block of its own, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || defined(FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
#define BLOCK_SIZE 0
#else
#define BLOCK_SIZE 4000
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    alignas(max_align_t) char data[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*run)(void *);
    void *argument;
};

void arena_release(struct arena *arena)
{
    while (arena->cleanups) {
        struct arena_cleanup *cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        cleanup->run(cleanup->argument);
    }
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}

void arena_defer(struct arena *arena, void (*cleanup)(void *), void *argument)
{
    struct arena_cleanup *entry = ARENA_NEW(arena, struct arena_cleanup, 1);
    *entry = (struct arena_cleanup){ arena->cleanups, cleanup, argument };
    arena->cleanups = entry;
}

static void *reserve(struct arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX)
        abort();

    struct arena_block *block = arena->blocks;
    size_t start = block ? roundup(block->used, alignof(max_align_t)) : 0;
    if (!block || start + size > block->size) {
        size_t capacity = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = xmalloc(sizeof *block + capacity);
        *block = (struct arena_block){ .next = arena->blocks, .size = capacity };
        arena->blocks = block;
        start = 0;
    }
    block->used = start + size;
    return block->data + start;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    return memset(reserve(arena, size), 0, size);
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        abort();
    return arena_alloc(arena, total);
}

void *arena_memdup(struct arena *arena, const void *data, size_t len)
{
    char *copy = reserve(arena, len + 1);
    if (len > 0)
        memcpy(copy, data, len);
    copy[len] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_memdup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    int len = vsnprintf(NULL, 0, fmt, args);
    va_end(args);
    if (len < 0)
        abort();

    char *text = reserve(arena, (size_t)len + 1);
    va_start(args, fmt);
    vsnprintf(text, (size_t)len + 1, fmt, args);
    va_end(args);
    return text;
}
