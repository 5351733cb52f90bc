/* What the fuzz targets share. Each defines `fuzz`, and asserts what must hold for any input. */
#pragma once

#include <assert.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"

/* The arena is released afterwards. */
void fuzz(struct bytes input, struct arena *arena);

/* These take from the front of the input, and give zeros or nothing once it is used up. */
uint8_t take_byte(struct bytes *input);
/* A copy of up to `len` bytes, in memory of just that size. */
struct bytes take_bytes(struct bytes *input, size_t len, struct arena *arena);
/* Without its line feed. As text it ends at any NUL, as does take_text's. */
char *take_line(struct bytes *input, struct arena *arena);
char *take_text(struct bytes *input, struct arena *arena);

/* Whether a call that returned `result` succeeded. A failure must have a code and a message. */
static inline bool succeeds(ssize_t result, const struct error *err)
{
    assert(result >= 0 || (err->code && *err->message));
    return result >= 0;
}

bool holds(const struct buffer *buffer, const void *data, size_t len);

/* A file in memory, positioned at its start. */
int file_of(struct bytes content);
/* A socket that yields the content and then ends, and takes replies. Closed with the arena. */
int socket_of(struct bytes content, struct arena *arena);
