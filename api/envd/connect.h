/* The Connect protocol with its JSON codec: unary calls and streams. */
#pragma once

#include "http/router.h"

#define ENVELOPE_HEADER_LEN 5

bool connect_is_call(const struct request *req);
/* Refuses binary protobuf and compression. */
int connect_check_codec(const struct request *req, struct error *err);
/* Connect-Timeout-Ms; 0 if there is none. */
int connect_timeout_ms(const struct request *req, int64_t *out, struct error *err);

/* Returns 1 and the first message of `input`, 0 if more must come, or -1. */
int envelope_find(struct bytes input, size_t max_len, struct bytes *message, struct error *err);
/* Decodes a message into `args`, and returns it or NULL. Both live in `arena`. */
const json_t *connect_decode(struct bytes message, const struct field *fields, struct arena *arena,
                             void *args, struct error *err);
/* Decodes the one message that opens a stream, from req->body into req->args. */
const json_t *connect_decode_opening(struct request *req, struct error *err);

/* A message is written between these two; the first returns what the second needs. */
size_t envelope_begin(struct buffer *out);
void envelope_end(struct buffer *out, size_t start);
void envelope_append(struct buffer *out, const char *json);

struct event_source {
    /* Appends messages, or none at the deadline. Returns 1 after the last, else 0, or -1. */
    int (*next)(void *context, int64_t deadline, struct buffer *out, struct error *err);
    void *context;
    const char *first;     /* the opening message */
    const char *keepalive; /* the message for a quiet stream */
    int64_t timeout_ms;    /* ends the stream; 0: never */
};

/* The reply `{}`, in the form that the request came in. */
int connect_reply_empty(struct request *req);
int connect_reply_stream(struct request *req, struct event_source source);
void connect_reply_error(struct request *req, const struct error *err);
