/*
 * What both transports of the local MCP server share. It passes each message on to the API, and
 * adds what only this machine can do: hand-off and port forwards. Thread-safe.
 */
#pragma once

#include <pthread.h>

#include "base/id.h"
#include "client/client.h"
#include "client/json.h"
#include "mcp/toolset.h"

#define MCP_MAX_MESSAGE (16 * MIB)

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_REFUSED = -32000,
};

/* Set the first fields, then call bridge_init. It lasts until the program ends. */
struct bridge {
    const struct client *client;
    const char *program; /* this one, which runs hand-offs */
    const struct toolset *toolset;
    const char *sandbox, *default_type; /* optional */
    int64_t default_ttl_ms;             /* 0 leaves it to the API */

    struct id id; /* tells our request ids from those of others with the same key */
    pthread_mutex_t lock;
    struct connection *idle;
    struct mapping *mappings;
};

/* One message from the client. */
struct letter {
    const json_t *message;
    const char *protocol_version, *method_header, *name_header; /* optional */
    void (*notify)(void *context, const json_t *notification);
    bool (*is_abandoned)(void *context); /* asked about once a second */
    void *context;
};

struct answer {
    long http_status;
    json_t *body; /* the caller's to release; NULL if nothing is to be said */
};

void bridge_init(struct bridge *bridge);
/* Blocks until the message is answered or abandoned. A failure is a JSON-RPC error. */
struct answer bridge_deliver(struct bridge *bridge, const struct letter *letter);

/* The revision that a request of the era without a handshake names, else NULL. */
const char *mcp_modern_version(const json_t *message);
/* `id` may be NULL. */
json_t *mcp_error(const json_t *id, enum rpc_code code, const char *message);
/* A tool's result that tells the model of a failure. */
json_t *mcp_tool_failure(const char *message);
