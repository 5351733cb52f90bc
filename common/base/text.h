/* Small jobs on text. */
#pragma once

#include <string.h>

#include "base/buffer.h"

static inline bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static inline bool text_is_empty(const char *text)
{
    return !text || !*text;
}

/* What follows `prefix`, or NULL if `text` does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether `list`, which may be NULL, has the item between its commas or spaces. */
bool text_lists(const char *list, const char *item, size_t item_len);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
/* Of ASCII letters, in place. Returns `text`. */
char *text_lower(char *text);
/* Copies as much as fits, always with a NUL. Returns whether all of it did. */
bool text_copy(char *out, size_t size, const char *text);
/* A whole decimal integer and nothing else. */
bool text_to_int(const char *text, int64_t *out);
/* From 1 to 65535. */
bool text_to_port(const char *text, uint16_t *out);
/* true, false, yes, no, on, off, 1 or 0, in any case. */
bool text_to_bool(const char *text, bool *out);

/* The length of the well-formed UTF-8 character at the start, else 0. */
size_t utf8_char_len(const void *data, size_t len);
bool utf8_is_valid(const void *data, size_t len);
/* Appends `data` with U+FFFD for each byte that is not UTF-8. */
void utf8_repair(struct buffer *out, const void *data, size_t len);
/* `len`, less the first bytes of a character that `data` ends in the middle of. */
size_t utf8_whole_len(const void *data, size_t len);
