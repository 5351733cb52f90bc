/* Reads one HTTP/1.1 request, since a client-only build has no server library. Blocks. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define MAX_HTTP_HEADERS 64

/* Set the first fields and zero the rest. Release `unread` and `body` at the end. */
struct http_request {
    struct arena *arena;
    int fd;
    int64_t deadline;

    const char *method, *path; /* without the query */
    struct {
        const char *name, *value;
    } headers[MAX_HTTP_HEADERS];
    size_t header_count;
    struct buffer unread, body;
};

int http_request_read_head(struct http_request *request, struct error *err);
int http_request_read_body(struct http_request *request, size_t max_len, struct error *err);
/* NULL if it was not sent. */
const char *http_request_header(const struct http_request *request, const char *name);
