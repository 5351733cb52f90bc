/* The one call that a node makes to the API. Blocks. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

struct join_request {
    const char *url, *ca_file;
    const char *token; /* or NULL */
    const char *id, *name, *credential, *certificate;
    const char *host; /* NULL: the address from which the API is reached */
    int port;         /* for control; streams use the next */
    bool is_hurried;  /* sandboxes may be waiting to be adopted */
};

/* Plain HTTP is refused unless the API is on loopback. */
int join_send(const struct join_request *request, struct error *err);
