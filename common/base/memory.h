/* Heap allocation that ends the program rather than fail, and a few universal macros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define UNUSED __attribute__((unused))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define auto_free __attribute__((cleanup(memory_release)))

/* Hands a pointer over, leaving NULL behind. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/* Borrowed bytes. */
struct bytes {
    const void *data;
    size_t len;
};

static inline struct bytes bytes_after(struct bytes bytes, size_t count)
{
    return (struct bytes){ (const char *)bytes.data + count, bytes.len - count };
}

static inline void memory_release(void *pointer)
{
    free(*(void **)pointer);
}

void *xmalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((malloc, returns_nonnull));
/* Adds a NUL after the copy. */
void *xmemdup(const void *data, size_t len) __attribute__((malloc, returns_nonnull));
char *xasprintf(const char *fmt, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
