/* The frames of a Connect stream: a flag byte, a big-endian length of four bytes, and JSON. */
#pragma once

#include "base/buffer.h"
#include "client/json.h"

void connect_frame(struct buffer *out, const json_t *message);

/* Zeroed, it is at the start of a stream. Release `pending` at the end. */
struct connect_reader {
    struct buffer pending; /* append what arrives */
    bool ended;            /* the last frame has come */
};

/* Returns 1 with a message to release, 0 if none is whole yet, or -1, as for an error frame. */
int connect_next(struct connect_reader *reader, json_t **message, struct error *err);
/* Consumes a whole stream whose messages do not matter, and fails unless it ended well. */
int connect_check_reply(struct buffer *reply, struct error *err);
