/* One HTTP exchange with a sandbox's interpreter. Nothing of the client's headers reaches it. */
#pragma once

#include "http/request.h"
#include "service/sandbox.h"

struct bridge_request {
    const char *path;    /* safe in a request line */
    json_t *body;        /* taken; may be NULL */
    const char *subject; /* for the audit trail; may be NULL */
    bool is_cell;        /* so the reply is lines of JSON, to which a failure can be added */
};

/* Sends it with the client's method, and makes the answer the reply. */
int bridge_relay(struct request *req, struct sandbox *sandbox, struct bridge_request request,
                 struct error *err);
