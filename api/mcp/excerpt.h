/* As much of a stream of output as a model should be shown, and a note of what is left out. */
#pragma once

#include "base/buffer.h"

#define auto_excerpt __attribute__((cleanup(excerpt_release)))

/* Set `budget`, `keeps_tail` and `start`, and zero the rest. */
struct excerpt {
    size_t budget;   /* in bytes of JSON, which control characters use up six at a time */
    bool keeps_tail; /* shows both ends of long output; otherwise one page from the start */
    uint64_t start;  /* the offset of `head` */
    uint64_t lost;   /* bytes before `start` that were asked for, but are no longer kept */
    struct buffer head, tail;
    uint64_t end; /* the offset after the last byte taken, once there is one */
};

void excerpt_release(struct excerpt *excerpt);
/* Offsets rise, and may skip. Returns false once a page can take no more. */
bool excerpt_take(struct excerpt *excerpt, uint64_t offset, struct bytes data);

struct shown {
    bool is_cut;
    uint64_t next; /* the first byte not shown, where another page would start */
};

/* Appends the text. Unless the stream `has_ended`, a last incomplete character is left for later.
 */
struct shown excerpt_show(const struct excerpt *excerpt, bool has_ended, struct buffer *out);

/* How many of the first bytes fit in a budget as JSON. Never splits a character. */
size_t excerpt_fit(struct bytes text, size_t budget);
