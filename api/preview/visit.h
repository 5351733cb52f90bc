/*
 * A client connection's way to one port. It is kept from one request to the next, so that these
 * need neither the database nor a new stream; a revocation or the sandbox's end breaks it.
 */
#pragma once

#include "http/request.h"
#include "preview/upstream.h"

/* A slug, or else a sandbox and port. */
struct destination {
    const char *slug;
    const char *sandbox_id;
    uint16_t port;
    bool is_on_api_origin; /* named by headers rather than by Host */
};

struct visit {
    struct arena arena;
    const char *key;
    const char *tokens[2];
    const char *masked_host;   /* or NULL */
    struct upstream *upstream; /* NULL once it is of no more use */
    bool is_reused;
};

/* False if the request is for no preview. */
bool destination_of(struct request *req, struct destination *out);

/*
 * Checks the request's token, then wakes the sandbox and connects if need be. The visit belongs to
 * the client's connection. NULL on failure.
 */
struct visit *visit_begin(struct request *req, const struct destination *destination,
                          struct error *err);
void visit_drop_upstream(struct visit *visit);
