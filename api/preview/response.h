/* Reads the HTTP reply of a server in a sandbox, which is not to be trusted. No I/O. */
#pragma once

#include <http_parser.h>

#include "base/error.h"
#include "base/pairs.h"

/* Set `arena` and `is_to_head`, and zero the rest. */
struct response {
    struct arena *arena;
    bool is_to_head; /* answers a HEAD request */

    unsigned status;
    struct pairs headers;
    uint64_t length; /* UINT64_MAX if it is not announced */
    bool is_complete;
    bool allows_another; /* request on this connection, once complete */

    http_parser parser;
    const char *name; /* of the header being read */
    char *body_end;
};

/* Returns the length of the head that `input` starts with, 0 if more is needed, or -1. */
ssize_t response_parse_head(struct response *response, struct bytes input, struct error *err);
/* Takes the framing out of what follows the head, in place. No bytes mean that the input ended. */
ssize_t response_parse_body(struct response *response, char *data, size_t len, struct error *err);
