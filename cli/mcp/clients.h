/* How each MCP client is told about a server. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

#define KEY_VARIABLE "PADDOCK_API_KEY"

enum route {
    BY_KEY,   /* straight to the API, with a key */
    BY_OAUTH, /* straight to the API, signing in with a browser */
    BY_LOCAL, /* through `paddock mcp`, which the client starts */
};

/* All text is UTF-8. */
struct setup {
    struct arena *arena;
    enum route route;
    const char *url;
    const char *key;            /* or its reference; only BY_KEY */
    const char *sandbox;        /* optional */
    const char *const *command; /* only BY_LOCAL; ended by NULL */
};

struct mcp_client {
    const char *name, *alias;
    const char *place; /* where the set-up goes */
    /* How the client reads KEY_VARIABLE into a header. NULL: it needs the key itself. */
    const char *key_reference;
    unsigned routes; /* bits; the lowest is the default */
    bool connects_from_afar;
    void (*write)(struct buffer *out, const struct setup *setup);
};

/* Ended by a row without a name. */
extern const struct mcp_client mcp_clients[];
