/* A handler makes exactly one reply, or fails. These return 0, so it can `return reply_json(…)`. */
#pragma once

#include "http/request.h"

#define REPLY_SIZE_UNKNOWN UINT64_MAX

/* Before or after the reply itself; error replies carry it too. Both texts are borrowed. */
void reply_header(struct request *req, const char *name, const char *value);

int reply_empty(struct request *req, unsigned status);
/* Borrows the body. */
int reply_bytes(struct request *req, unsigned status, const char *content_type, struct bytes body);
/* Takes the buffer's contents. */
int reply_buffer(struct request *req, unsigned status, const char *content_type,
                 struct buffer *body);
/* Takes the reference. */
int reply_json(struct request *req, unsigned status, json_t *body);
/* `content_type` may be NULL. */
int reply_stream(struct request *req, unsigned status, const char *content_type, uint64_t size,
                 struct download download);

/* Produces a reply in whole events. */
struct feed {
    /* Blocks, and appends any number of them. Returns 1 after the last, else 0; -1 aborts. */
    int (*next)(void *context, struct buffer *out, struct error *err);
    void *context;
};

/* A stream with status 200, which proxies are asked not to hold back. */
int reply_feed(struct request *req, const char *content_type, struct feed feed);
/* For the rare reply that the others cannot make. Takes the response. */
int reply_with(struct request *req, unsigned status, struct MHD_Response *response);

/* {"code": 404, "message": …, "error_code": "not_found"}, as the E2B SDKs read it. */
json_t *error_json(const struct error *err);
/* That body with its status, and the headers that tell a client whether to retry. */
void reply_error(struct request *req, const struct error *err);
/* The same with a body in another form. Takes the reference. */
void reply_error_as(struct request *req, const struct error *err, json_t *body);
