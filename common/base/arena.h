/* Memory that is freed all at once. An arena belongs to one thread at a time; zeroed, it is empty.
 */
#pragma once

#include "base/memory.h"

#define auto_arena __attribute__((cleanup(arena_release)))
#define ARENA_NEW(arena, type, count) ((type *)arena_array(arena, count, sizeof(type)))

struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
};

/* Runs the cleanups, newest first, frees the memory and leaves the arena empty. */
void arena_release(struct arena *arena);
void arena_defer(struct arena *arena, void (*cleanup)(void *), void *argument);

/* Zeroed. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_array(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* Adds a NUL after the copy. */
void *arena_memdup(struct arena *arena, const void *data, size_t len)
    __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *fmt, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
