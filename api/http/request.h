/*
 * One HTTP request, on its connection's own thread, so handlers may block. All that it hands out
 * lives in its arena until the reply has been sent; use arena_defer to release anything else.
 */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"
#include "core/call.h"
#include "core/json.h"

struct request;

/* Takes a body piece by piece. After a failure the rest is drained and the error is the reply. */
struct upload {
    int (*write)(void *context, const char *data, size_t len, struct error *err);
    /* The body is complete: reply. Not called if the client gave up or `write` failed. */
    int (*finish)(void *context, struct request *req, struct error *err);
    void *context;
};

/* Produces a reply piece by piece. Each piece is sent at once. */
struct download {
    /* Blocks for at least one byte. 0 ends the reply; -1 aborts the connection. */
    ssize_t (*read)(void *context, char *data, size_t capacity, struct error *err);
    void *context;
};

struct request {
    struct arena arena;
    struct call call;
    struct MHD_Connection *connection;
    const char *method;
    const char *target; /* path and query as sent */
    const char *path;   /* still escaped */
    const struct front *front;
    const struct route *route;
    void *front_state;     /* the front's own */
    struct pairs captures; /* of the route's {names}, unescaped */
    struct pairs query;    /* unescaped */
    void *args;            /* of the route's action; NULL until the call is admitted */
    struct buffer body;    /* unless the route streams it */
    struct upload upload;  /* set by the handler of a route that streams its body */

    /* The rest is for http/ alone, but for `failure`: a reply that reports an error in its body
     * puts it there for the audit trail. */
    struct error failure;
    int64_t began_us;
    struct pairs reply_headers;
    struct MHD_Response *response;
    unsigned status;
    struct download download;
    size_t drained;
    int64_t drain_deadline;
};

/* NULL if absent. */
const char *request_header(const struct request *req, const char *name);
/* All of them, in order. */
struct pairs request_headers(struct request *req);
/* From X-API-Key, else a Bearer token; NULL if neither. */
const char *request_key(const struct request *req);

/* The client's address. */
const char *request_client(struct request *req);
bool request_is_secure(const struct request *req);
/* Whether a person is looking, through a browser. */
bool request_wants_page(const struct request *req);

/* An Authorization header, or NULL. Returns 1 and user and password, 0 unless it is Basic, or -1.
 */
int basic_parse(struct arena *arena, const char *header, struct pair *out);
/* Adds the parameters of a query or a form, which may be NULL, to `out`. One that holds a NUL is
 * an error, but the others are still added. */
int form_parse(struct arena *arena, const char *text, struct pairs *out, struct error *err);
/* Splits req->target into path and query. */
int request_parse_target(struct request *req, struct error *err);
/* Refuses a body whose length two parsers could read differently. */
int request_check_framing(struct request *req, struct error *err);
